//! What changes between two versions of a resource's properties.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::path;
use crate::schema::{Object, Property, Type, is_secret};
use crate::value::{MASK, has_unknown, is_unknown, masked};

/// What happens to a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// It was absent.
    Add,
    /// It gets another value.
    Update,
    /// It becomes absent.
    Delete,
}

/// One difference. Its values are safe to show: secrets are masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// The property, such as `tags[1].value`.
    pub path: String,
    /// What happens to it.
    pub operation: Operation,
    /// Whether the resource must be replaced for it.
    pub replaces: bool,
    /// The value before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<Value>,
    /// The value after, which may be or contain an unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new: Option<Value>,
}

/// Compares properties that are in canonical form.
pub(crate) fn between(schema: &Object, old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    entries(Some(schema), &Place::default(), old, new, &mut changes);
    changes
}

#[derive(Default)]
struct Place<'a> {
    path: String,
    ty: Option<&'a Type>,
    default: Option<&'a Value>,
    replaces: bool,
    secret: bool,
}

fn entries(schema: Option<&Object>, at: &Place, old: &Value, new: &Value, out: &mut Vec<Change>) {
    let sides = [old, new].into_iter().filter_map(Value::as_object);
    for key in sides.flat_map(|side| side.keys()).collect::<BTreeSet<_>>() {
        let property = schema.and_then(|schema| schema.get(key));
        let hides = |side: &Value| is_secret(key, side.get(key).and_then(Value::as_str));
        let place = Place {
            path: path::child(&at.path, key),
            ty: property.map(|property| &property.ty),
            default: property.and_then(|property| property.default.as_ref()),
            replaces: at.replaces || property.is_some_and(|property| property.replaces),
            secret: at.secret || hides(old) || hides(new),
        };
        compare(&place, old.get(key), new.get(key), out);
    }
}

fn compare(at: &Place, old: Option<&Value>, new: Option<&Value>, out: &mut Vec<Change>) {
    let schema = at.ty.and_then(Type::object);
    match (old, new) {
        (Some(old @ Value::Object(_)), Some(new @ Value::Object(_))) if !at.secret => {
            entries(schema, at, old, new, out);
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if !at.secret => {
            for index in 0..old.len().max(new.len()) {
                let place = Place { path: path::item(&at.path, index), default: None, ..*at };
                compare(&place, old.get(index), new.get(index), out);
            }
        }
        _ if meaning(at, old) == meaning(at, new) && !new.is_some_and(has_unknown) => {}
        _ => {
            let shown = |value: &Value| match at.secret && !is_unknown(value) {
                true => MASK.into(),
                false => masked(value),
            };
            let operation = match (old, new) {
                (None, _) => Operation::Add,
                (_, None) => Operation::Delete,
                _ => Operation::Update,
            };
            let replacing = |(_, property): &(String, &Property)| property.replaces;
            out.push(Change {
                path: at.path.clone(),
                operation,
                replaces: at.replaces || schema.is_some_and(|s| s.walk().iter().any(replacing)),
                old: old.map(shown),
                new: new.map(shown),
            });
        }
    }
}

/// An absent value means its default, and an empty list means the same as none.
fn meaning<'a>(at: &Place<'a>, value: Option<&'a Value>) -> Option<&'a Value> {
    let is_list = matches!(at.ty, Some(Type::List(_)));
    value.filter(|value| !(is_list && value.as_array().is_some_and(Vec::is_empty))).or(at.default)
}
