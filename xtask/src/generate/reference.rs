//! The reference of kinds and properties.

use lowtide_spec::schema::{Object, Property, Support, Type};
use lowtide_spec::{Function, IdStyle, Kind, Package};

const INTRODUCTION: &str = "\
# Kinds and properties

<!-- Written by `cargo xtask generate`. Edit crates/spec/src/kinds instead. -->

These are the resources that lowtide has, under the names that [resource files](resource-files.md), the API and Pulumi YAML use.
`[]` marks a list. A property inside an object is required, or takes its default, only where that object is given.
`lowtide compat` also lists the vendors' other kinds, which are refused.";

pub fn page() -> String {
    let mut blocks = vec![INTRODUCTION.to_owned()];
    for kind in Kind::all() {
        let id = match kind.id_style {
            IdStyle::Prefixed(prefix) => format!("start with `{prefix}-`"),
            IdStyle::Decimal => "are decimal numbers".to_owned(),
        };
        let outputs = kind.output_properties().iter();
        let outputs: String = outputs
            .map(|each| format!(" Output `{}`: {}", each.name, each.description()))
            .collect();
        blocks.push(format!("## {}", kind.short_token()));
        blocks.push(format!("{}\nIts ids {id}.{outputs}", kind.description()));
        blocks.extend(tables("Property", kind.inputs()));
    }
    for function in Function::all() {
        blocks.push(format!("## {}", function.short_token()));
        blocks.push(format!("A function for Pulumi programs. {}", function.description()));
        blocks.extend(tables("Argument", function.inputs()));
        blocks.extend(tables("Result", function.result()));
    }
    for package in Package::all() {
        blocks.push(format!("## Settings of the {} provider", package.name()));
        blocks.extend(tables("Setting", package.settings()));
    }
    blocks.join("\n\n") + "\n"
}

/// A table of what is honoured, then one each of what is noted and refused, by reason.
fn tables(heading: &str, object: &Object) -> Vec<String> {
    let mut honoured = Vec::new();
    let (mut noted, mut refused) = (Vec::new(), Vec::new());
    let mut skipped = String::new();
    for (path, property) in object.walk() {
        let (groups, reason): (&mut Vec<(&str, Vec<String>)>, _) = match property.support {
            _ if !skipped.is_empty() && path.starts_with(&skipped) => continue,
            Support::Honoured => {
                honoured.push(row(&path, property));
                continue;
            }
            Support::Noted(reason) => (&mut noted, reason),
            Support::Refused(reason) => (&mut refused, reason),
        };
        skipped = format!("{path}.");
        match groups.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, paths)) => paths.push(path),
            None => groups.push((reason, vec![path])),
        }
    }
    let by_reason = |groups: Vec<(&str, Vec<String>)>| {
        groups
            .iter()
            .map(|(reason, paths)| format!("`{}` | {reason}", paths.join("`, `")))
            .collect()
    };
    [
        table(&[heading, "Type", "Default", "Meaning"], honoured),
        table(&["Accepted without effect", "Because"], by_reason(noted)),
        table(&["Refused", "Because"], by_reason(refused)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn table(headings: &[&str], rows: Vec<String>) -> Option<String> {
    let (top, rule) = (headings.join(" | "), "---|".repeat(headings.len()));
    (!rows.is_empty()).then(|| format!("| {top} |\n|{rule}\n| {} |", rows.join(" |\n| ")))
}

fn row(path: &str, property: &Property) -> String {
    let default = match &property.default {
        Some(value) => format!("`{}`", value.to_string().trim_matches('"')),
        None if property.required => "required".to_owned(),
        None => String::new(),
    };
    let remarks = [
        (property.is_secret(), " It is secret."),
        (property.replaces, " A change replaces the resource."),
    ];
    let remarks: String =
        remarks.iter().filter(|(holds, _)| *holds).map(|(_, text)| *text).collect();
    format!(
        "`{path}` | {} | {default} | {}{remarks}",
        type_name(&property.ty, property),
        property.description()
    )
}

fn type_name(ty: &Type, property: &Property) -> String {
    let range =
        property.range.iter().map(|range| format!(", {} to {}", range.start(), range.end()));
    match ty {
        Type::String if property.refers => "id".to_owned(),
        Type::String => "text".to_owned(),
        Type::Choice(words) => format!("`{}`", words.join("`, `")),
        Type::Integer => format!("integer{}", range.collect::<String>()),
        Type::Number => format!("number{}", range.collect::<String>()),
        Type::Boolean => "boolean".to_owned(),
        Type::List(element) => type_name(element, property),
        Type::Map => "map of text".to_owned(),
        Type::Object(_) => "object".to_owned(),
    }
}
