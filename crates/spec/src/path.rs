//! Property paths in Pulumi's notation: `https[0].routings[1].path`, `labels["a.b"]`.

use serde_json::Value;

use crate::diagnostic::excerpt;

/// No property or label has a longer name. Every path below it would repeat it, so it is cut short.
const LONGEST_KEY: usize = 512;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Into an object.
    Key(String),
    /// Into a list.
    Index(usize),
}

/// The path of `key` in the object at `parent`. The root is the empty path.
pub fn child(parent: &str, key: &str) -> String {
    let bare = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if key.len() > LONGEST_KEY {
        child(parent, &excerpt(key))
    } else if key.is_empty() || !key.chars().all(bare) {
        format!("{parent}[{}]", Value::from(key))
    } else if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// The path of an element of the list at `parent`.
pub fn item(parent: &str, index: usize) -> String {
    format!("{parent}[{index}]")
}

/// Splits a path into its steps, unless it is malformed.
pub fn parse(mut path: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        if let Some(inside) = path.strip_prefix('[') {
            let length = if inside.starts_with('"') {
                let mut strings = serde_json::Deserializer::from_str(inside).into_iter();
                steps.push(Step::Key(strings.next()?.ok()?));
                strings.byte_offset()
            } else {
                let digits = inside.find(']')?;
                steps.push(Step::Index(inside[..digits].parse().ok()?));
                digits
            };
            path = inside[length..].strip_prefix(']')?;
        } else {
            let rest = if steps.is_empty() { path } else { path.strip_prefix('.')? };
            let length = rest.find(['.', '[']).unwrap_or(rest.len());
            if length == 0 {
                return None;
            }
            steps.push(Step::Key(rest[..length].to_owned()));
            path = &rest[length..];
        }
    }
    Some(steps)
}

/// The value that `steps` lead to.
pub fn get<'a>(value: &'a Value, steps: &[Step]) -> Option<&'a Value> {
    steps.iter().try_fold(value, |value, step| match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.get(index),
    })
}

/// The path itself and each path that contains it, the root included.
pub(crate) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let inner = path.match_indices(['.', '[']).map(|(at, _)| &path[..at]);
    [path, ""].into_iter().chain(inner)
}
