//! Properties, one to a line.

use lowtide_api::REDACTED;
use lowtide_spec::path;
use serde_json::Value;

/// The scalars and the lists of scalars within a value, each with its path.
pub fn leaves(at: String, value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            entries.iter().flat_map(|(key, value)| leaves(path::child(&at, key), value)).collect()
        }
        Value::Array(items) if items.iter().any(Value::is_object) => (0..)
            .zip(items)
            .flat_map(|(index, item)| leaves(path::item(&at, index), item))
            .collect(),
        _ => vec![(at, value)],
    }
}

pub fn shown(value: &Value) -> String {
    if value == REDACTED { REDACTED.into() } else { value.to_string() }
}
