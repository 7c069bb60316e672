//! Errors and notes about resources, in a form that crosses the API.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Checking stops after this many errors, and a file shows no more errors and notes than this.
pub const MAX_DIAGNOSTICS: usize = 1_000;

/// Whether a diagnostic stops a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The resource is refused.
    Error,
    /// The resource is accepted, but a part of it may not do what its author expects.
    Note,
}

/// The part of a resource's text that a diagnostic points at.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Anchor {
    /// The value at the path.
    #[default]
    Value,
    /// The name of the property at the path.
    Key,
    /// The resource's type token.
    Type,
    /// This text, inside the string at the path.
    Text(String),
}

/// One thing that is wrong with a resource, or worth knowing about it. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    /// Whether it stops the change.
    pub severity: Severity,
    /// The resource's name in its stack, when several resources were checked together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The property, such as `https[0].routings[1].sourcePort`. Empty for the whole resource.
    #[serde(default)]
    pub path: String,
    /// What is the matter.
    pub message: String,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<Box<str>>,
    /// What to underline in a file.
    #[serde(default)]
    pub anchor: Anchor,
}

impl Diagnostic {
    /// An error about the property at `path`.
    pub fn error(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            resource: None,
            path: path.into(),
            message: message.into(),
            help: None,
            anchor: Anchor::Value,
        }
    }

    /// A note about the property at `path`.
    pub fn note(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(path, message) }
    }

    /// Names the resource.
    pub fn in_resource(self, name: impl Into<String>) -> Self {
        Self { resource: Some(name.into()), ..self }
    }

    /// Adds advice.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into().into()), ..self }
    }

    /// Whether it stops the change.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The resource and the path together, such as `web.tags[0].key`.
    pub fn place(&self) -> String {
        match (self.resource.as_deref(), self.path.as_str()) {
            (None, path) => path.to_owned(),
            (Some(resource), "") => excerpt(resource),
            (Some(resource), path) => format!("{}.{path}", excerpt(resource)),
        }
    }

    pub(crate) fn at(self, anchor: Anchor) -> Self {
        Self { anchor, ..self }
    }

    /// Adds "did you mean" if one of `known` is spelt much like `given`.
    pub(crate) fn suggest<S: AsRef<str>>(
        self,
        given: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        match closest(given, known) {
            Some(name) => self.with_help(format!("did you mean `{}`?", excerpt(name.as_ref()))),
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place().as_str() {
            "" => write!(f, "{}", self.message)?,
            place => write!(f, "{place}: {}", self.message)?,
        }
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

impl std::error::Error for Diagnostic {}

const LONGEST_EXCERPT: usize = 80;

/// A user's text made fit for a message: short, and without control characters.
pub(crate) fn excerpt(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let mut excerpt: String = chars.by_ref().take(LONGEST_EXCERPT).collect();
    excerpt.extend(chars.next().map(|_| '…'));
    excerpt
}

/// `a`, `b` or `c`.
pub(crate) fn alternatives(words: &[&str]) -> String {
    match words {
        [most @ .., last] if !most.is_empty() => format!("`{}` or `{last}`", most.join("`, `")),
        _ => format!("`{}`", words.concat()),
    }
}

/// A word without what people vary freely: letter case and separators.
pub(crate) fn folded(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

/// The one of `known` that is spelt most like `given`, if any comes near.
pub fn closest<S: AsRef<str>>(given: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    if given.len() > LONGEST_EXCERPT {
        return None;
    }
    let given: String = folded(given).collect();
    let allowed = given.len().div_ceil(3);
    let near = known.into_iter().filter_map(|candidate| {
        let name: String = folded(candidate.as_ref()).collect();
        let comparable = name.len().abs_diff(given.len()) <= allowed;
        let distance = comparable.then(|| strsim::osa_distance(&given, &name))?;
        (distance <= allowed).then_some((distance, candidate))
    });
    near.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}
