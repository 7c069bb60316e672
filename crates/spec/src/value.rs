//! Unknown values, secrets and the casting of scalars.

use serde_json::Value;

use crate::diagnostic::folded;
use crate::schema::{Type, is_secret};

/// Stands for a value of any type that is not known yet. It is Pulumi's marker for a string.
pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/// Pulumi's markers for a number, boolean, list, object, asset and archive.
const OTHER_UNKNOWNS: [&str; 6] = [
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

/// What is shown in place of a secret.
pub const MASK: &str = "[secret]";

/// Whether the value is [`UNKNOWN`] or another of Pulumi's markers for an unknown.
pub fn is_unknown(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text == UNKNOWN || OTHER_UNKNOWNS.contains(&text))
}

/// Whether the value is or contains an unknown.
pub fn has_unknown(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(entries) => entries.values().any(has_unknown),
        scalar => is_unknown(scalar),
    }
}

/// A copy of some properties with [`MASK`] in place of each secret.
pub fn masked(value: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        (key.clone(), if is_secret(key, value.as_str()) { MASK.into() } else { masked(value) })
    };
    match value {
        Value::Array(items) => items.iter().map(masked).collect(),
        Value::Object(entries) => entries.iter().map(entry).collect(),
        scalar => scalar.clone(),
    }
}

/// A scalar in the one form that its type has, if it can be read as that type.
pub(crate) fn cast(value: &Value, ty: &Type) -> Option<Value> {
    match ty {
        Type::String => text(value).map(Value::from),
        Type::Choice(words) => {
            let given = value.as_str()?;
            words.iter().find(|word| folded(word).eq(folded(given))).map(|word| (*word).into())
        }
        Type::Integer => number(value).filter(|n| n.fract() == 0.0).map(canonical),
        Type::Number => number(value).map(canonical),
        Type::Boolean => match text(value)?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true.into()),
            "false" | "no" | "off" => Some(false.into()),
            _ => None,
        },
        Type::List(_) | Type::Map | Type::Object(_) => None,
    }
}

/// A scalar as text.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|n| n.to_string()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn number(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str().map(str::trim) else { return value.as_f64() };
    // YAML readers disagree on whether 010 is eight or ten.
    let octal = matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..]);
    text.parse().ok().filter(|n: &f64| n.is_finite() && !octal)
}

/// Whole numbers become JSON integers, so that `3.0` equals `3`.
pub(crate) fn canonical(number: f64) -> Value {
    let whole = number as i64;
    if whole as f64 == number { whole.into() } else { number.into() }
}
