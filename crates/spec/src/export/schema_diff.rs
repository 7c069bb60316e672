//! What changed between two Pulumi package schemas, ours or anyone's.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

/// What a change means to programs written for the old schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Impact {
    /// Some may no longer work.
    Breaking,
    /// They still work.
    Compatible,
    /// Only words for people differ.
    Documentation,
}

/// One difference between two package schemas.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SchemaChange {
    /// What it means to existing programs.
    pub impact: Impact,
    /// Such as `resource spotinst:aws/elastigroup:Elastigroup input minSize`.
    pub place: String,
    /// Such as `retyped from integer to string`.
    pub change: String,
}

/// Whether a value has what every package schema has.
pub fn is_package_schema(schema: &Value) -> bool {
    let is_section = |name| schema[name].is_object() || schema[name].is_null();
    schema["name"].is_string()
        && schema["runtime"].is_null()
        && ["resources", "functions", "types"].into_iter().all(is_section)
}

/// Every difference, the breaking ones first.
pub fn schema_diff(old: &Value, new: &Value) -> Vec<SchemaChange> {
    let mut diff = Diff { changes: Vec::new() };
    if old["name"] != new["name"] {
        diff.add(
            Impact::Breaking,
            "package",
            format!("renamed from {} to {}", old["name"], new["name"]),
        );
    }
    diff.attributes("package", old, new);
    diff.fields(
        "config",
        Use::IN,
        Fields::of(&old["config"], CONFIG),
        Fields::of(&new["config"], CONFIG),
    );
    diff.resource("provider", &old["provider"], &new["provider"]);
    diff.section("resource", &old["resources"], &new["resources"], Diff::resource);
    diff.section("function", &old["functions"], &new["functions"], Diff::function);
    let (taken, given) = (reachable(old, Use::IN), reachable(old, Use::OUT));
    diff.section("type", &old["types"], &new["types"], |diff, place, old, new| {
        let token = place.trim_start_matches("type ");
        let (input, output) = (taken.contains(token), given.contains(token));
        // A type that nothing reaches may be used either way by another package.
        diff.named_type(place, Use { input: input || !output, output: output || !input }, old, new);
    });
    diff.changes.sort();
    diff.changes
}

/// Whether programs write a set of properties, read it, or both.
#[derive(Clone, Copy)]
struct Use {
    input: bool,
    output: bool,
}

impl Use {
    const IN: Self = Self { input: true, output: false };
    const OUT: Self = Self { input: false, output: true };
}

/// The keys of a set of properties and of its list of required ones.
type Keys = [&'static str; 2];
const PLAIN: Keys = ["properties", "required"];
const INPUTS: Keys = ["inputProperties", "requiredInputs"];
const CONFIG: Keys = ["variables", "defaults"];

struct Fields<'a> {
    properties: &'a Value,
    required: BTreeSet<&'a str>,
}

impl<'a> Fields<'a> {
    fn of(holder: &'a Value, [properties, required]: Keys) -> Self {
        let required = holder[required].as_array().into_iter().flatten();
        Self {
            properties: &holder[properties],
            required: required.filter_map(Value::as_str).collect(),
        }
    }
}

struct Diff {
    changes: Vec<SchemaChange>,
}

fn impact(breaks: bool) -> Impact {
    if breaks { Impact::Breaking } else { Impact::Compatible }
}

impl Diff {
    fn add(&mut self, impact: Impact, place: &str, change: impl Into<String>) {
        self.changes.push(SchemaChange { impact, place: place.to_owned(), change: change.into() });
    }

    fn section(
        &mut self,
        what: &str,
        old: &Value,
        new: &Value,
        both: impl Fn(&mut Self, &str, &Value, &Value),
    ) {
        for (token, old, new) in pairs(old, new) {
            let place = format!("{what} {token}");
            match (old, new) {
                (Some(old), Some(new)) => both(self, &place, old, new),
                (Some(_), None) => self.add(Impact::Breaking, &place, "removed"),
                (None, _) => self.add(Impact::Compatible, &place, "added"),
            }
        }
    }

    fn resource(&mut self, place: &str, old: &Value, new: &Value) {
        self.attributes(place, old, new);
        self.fields(
            &format!("{place} input"),
            Use::IN,
            Fields::of(old, INPUTS),
            Fields::of(new, INPUTS),
        );
        self.fields(
            &format!("{place} output"),
            Use::OUT,
            Fields::of(old, PLAIN),
            Fields::of(new, PLAIN),
        );
    }

    fn function(&mut self, place: &str, old: &Value, new: &Value) {
        self.attributes(place, old, new);
        let inputs =
            |function| Fields::of(Value::get(function, "inputs").unwrap_or(&Value::Null), PLAIN);
        self.fields(&format!("{place} input"), Use::IN, inputs(old), inputs(new));
        self.named_type(&format!("{place} output"), Use::OUT, result(old), result(new));
    }

    fn named_type(&mut self, place: &str, used: Use, old: &Value, new: &Value) {
        self.retyping(place, old, new);
        self.attributes(place, old, new);
        self.fields(place, used, Fields::of(old, PLAIN), Fields::of(new, PLAIN));
        let by_value = |ty: &Value| -> Value {
            let cases = ty["enum"].as_array().into_iter().flatten();
            cases.map(|case| (case["value"].to_string(), case.clone())).collect()
        };
        self.section(&format!("{place} value"), &by_value(old), &by_value(new), Self::attributes);
    }

    fn fields(&mut self, parent: &str, used: Use, old: Fields, new: Fields) {
        for (name, before, after) in pairs(old.properties, new.properties) {
            let place = format!("{parent} {name}");
            let (was_required, is_required) =
                (old.required.contains(name), new.required.contains(name));
            match (before, after) {
                (Some(before), Some(after)) => {
                    self.retyping(&place, before, after);
                    self.attributes(&place, before, after);
                    match (was_required, is_required) {
                        (false, true) => self.add(impact(used.input), &place, "newly required"),
                        (true, false) => self.add(impact(used.output), &place, "now optional"),
                        _ => {}
                    }
                }
                (Some(_), None) => self.add(Impact::Breaking, &place, "removed"),
                (None, _) if is_required => {
                    self.add(impact(used.input), &place, "added as required")
                }
                (None, _) => self.add(Impact::Compatible, &place, "added"),
            }
        }
    }

    fn retyping(&mut self, place: &str, old: &Value, new: &Value) {
        let (old, new) = (type_name(old), type_name(new));
        if old != new {
            self.add(Impact::Breaking, place, format!("retyped from {old} to {new}"));
        }
    }

    fn attributes(&mut self, place: &str, old: &Value, new: &Value) {
        for key in ["description", "deprecationMessage"] {
            if old[key] != new[key] {
                self.add(Impact::Documentation, place, format!("{key} changed"));
            }
        }
        for key in ["secret", "replaceOnChanges", "willReplaceOnChanges"] {
            match (old[key] == true, new[key] == true) {
                (false, true) => self.add(Impact::Compatible, place, format!("{key} set")),
                (true, false) => self.add(Impact::Compatible, place, format!("{key} unset")),
                _ => {}
            }
        }
        for key in ["default", "const"].into_iter().filter(|key| old[key] != new[key]) {
            let change = format!("{key} changed from {} to {}", old[key], new[key]);
            self.add(impact(key == "const"), place, change);
        }
    }
}

/// Each key of either object, with its value on each side.
fn pairs<'a>(
    old: &'a Value,
    new: &'a Value,
) -> impl Iterator<Item = (&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys());
    keys.collect::<BTreeSet<_>>().into_iter().map(|key| (key.as_str(), old.get(key), new.get(key)))
}

/// Older schemas call a function's result `outputs`.
fn result(function: &Value) -> &Value {
    function.get("returnType").unwrap_or(&function["outputs"])
}

fn reference(ty: &Value) -> Option<String> {
    Some(ty["$ref"].as_str()?.trim_start_matches("#/types/").replace("%2F", "/"))
}

fn type_name(ty: &Value) -> String {
    if let Some(choices) = ty["oneOf"].as_array() {
        let names: BTreeSet<_> = choices.iter().map(type_name).collect();
        return Vec::from_iter(names).join(" or ");
    }
    reference(ty).unwrap_or_else(|| match (ty["type"].as_str(), ty.get("additionalProperties")) {
        (Some("array"), _) => format!("list<{}>", type_name(&ty["items"])),
        (_, Some(values)) => format!("map<{}>", type_name(values)),
        (name, None) => name.unwrap_or("object").to_owned(),
    })
}

/// The named types that inputs, or outputs, lead to.
fn reachable(schema: &Value, side: Use) -> BTreeSet<String> {
    let all =
        |section| schema[section].as_object().into_iter().flat_map(|entries| entries.values());
    let resources = all("resources").chain([&schema["provider"]]);
    let mut pending: Vec<&Value> = if side.input {
        let arguments = all("functions").map(|function| &function["inputs"]);
        resources.map(|each| &each[INPUTS[0]]).chain(arguments).chain([&schema["config"]]).collect()
    } else {
        resources.map(|each| &each[PLAIN[0]]).chain(all("functions").map(result)).collect()
    };
    let mut found = BTreeSet::new();
    while let Some(value) = pending.pop() {
        if let Some(token) = reference(value).filter(|token| !found.contains(token)) {
            pending.push(&schema["types"][&token]);
            found.insert(token);
        }
        pending.extend(value.as_object().into_iter().flat_map(|entries| entries.values()));
        pending.extend(value.as_array().into_iter().flatten());
    }
    found
}
