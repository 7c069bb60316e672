//! Strings with `${name.property}` in them.

use crate::diagnostic::{Anchor, Diagnostic, excerpt};
use crate::path::{self, Step};

/// As in `${NAME:-default}`. No property has one in its name.
const SHELL_OPERATORS: [char; 4] = [':', '=', '?', '+'];

/// A piece of a string.
pub(super) enum Part<'a> {
    Text(&'a str),
    /// A `$$` that escapes nothing. It stays as it is, since a shell means its process id by it.
    ProcessId,
    Reference(Reference<'a>),
}

pub(super) struct Reference<'a> {
    /// From the `$` to the `}`.
    pub(super) source: &'a str,
    pub(super) resource: String,
    pub(super) steps: Vec<Step>,
}

impl Reference<'_> {
    /// An error that points at the reference.
    pub(super) fn error(&self, path: &str, message: String) -> Diagnostic {
        Diagnostic::error(path, message).at(Anchor::Text(self.source.to_owned()))
    }

    /// The error for a name that no resource has, which in a script is mostly a shell variable.
    pub(super) fn dangling(&self, path: &str) -> Diagnostic {
        // What follows a variable's name, as in ${PASSWORD:-default}, may be a secret.
        let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
        let name = self.resource.split(|c| !is_name(c)).next().unwrap_or_default();
        let is_whole = self.source.len() == name.len() + "${}".len();
        let (shown, rest) =
            if is_whole { (self.source.to_owned(), "") } else { (format!("${{{name}"), "…}") };
        let error = Diagnostic::error(path, format!("no resource is named `{}`", excerpt(name)));
        let help = format!("if a shell is to read this, write `${}{rest}`", excerpt(&shown));
        error.at(Anchor::Text(shown)).with_help(help)
    }
}

/// Splits a string into text and references. A `${` that is never closed is an error.
pub(super) fn parse<'a>(mut text: &'a str, path: &str) -> Result<Vec<Part<'a>>, Diagnostic> {
    let mut parts = Vec::new();
    while let Some(start) = text.find('$') {
        parts.extend((start > 0).then(|| Part::Text(&text[..start])));
        text = &text[start..];
        let dollars = text.len() - text.trim_start_matches('$').len();
        let (run, after) = text.split_at(dollars);
        if dollars == 2 && !after.starts_with(begins_expansion) {
            parts.push(Part::ProcessId);
            text = after;
        } else if dollars % 2 == 1 && after.starts_with('{') {
            parts.extend((dollars > 1).then(|| Part::Text(&run[..dollars / 2])));
            let end = after.find('}').ok_or_else(|| unclosed(path))?;
            let (source, rest) = text[dollars - 1..].split_at(end + 2);
            parts.push(Part::Reference(reference(source)));
            text = rest;
        } else {
            parts.push(Part::Text(&run[..dollars.div_ceil(2)]));
            text = after;
        }
    }
    parts.extend((!text.is_empty()).then_some(Part::Text(text)));
    Ok(parts)
}

fn begins_expansion(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_{(?!#@*".contains(c)
}

fn reference(source: &str) -> Reference<'_> {
    let inside = &source[2..source.len() - 1];
    match path::parse(inside).as_deref() {
        Some([Step::Key(resource), steps @ ..])
            if inside.contains('"') || !inside.contains(SHELL_OPERATORS) =>
        {
            Reference { source, resource: resource.clone(), steps: steps.to_vec() }
        }
        _ => Reference { source, resource: inside.to_owned(), steps: Vec::new() },
    }
}

fn unclosed(path: &str) -> Diagnostic {
    Diagnostic::error(path, "a `${` is never closed").with_help("for the text itself, write `$${`")
}
