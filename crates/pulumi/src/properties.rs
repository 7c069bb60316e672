//! Properties from the engine, in clear, with a record of which were secret.

use lowtide_spec::Diagnostic;
use prost_types::Struct;
use serde_json::Value;

use crate::{
    protocol::{self, CheckFailure},
    secrets::Secrets,
};

#[derive(Clone)]
pub struct Properties {
    /// Always an object.
    pub values: Value,
    pub secrets: Secrets,
}

impl From<Option<Struct>> for Properties {
    fn from(object: Option<Struct>) -> Self {
        let received = protocol::to_json(object);
        let values = Some(protocol::plain(&received)).filter(Value::is_object);
        Self {
            values: values.unwrap_or_else(|| serde_json::Map::new().into()),
            secrets: Secrets::wrapped_in(&received),
        }
    }
}

impl Properties {
    pub fn is_empty(&self) -> bool {
        self.values.as_object().is_none_or(serde_json::Map::is_empty)
    }

    pub fn entries(&self) -> serde_json::Map<String, Value> {
        self.values.as_object().cloned().unwrap_or_default()
    }

    /// For the engine, with the secrets wrapped.
    pub fn encode(&self) -> Option<Struct> {
        self.encode_derived(self.values.clone())
    }

    /// For the engine, values that were made from these and are secret in the same places.
    pub fn encode_derived(&self, values: Value) -> Option<Struct> {
        protocol::from_json(self.secrets.wrap(values))
    }

    /// Takes another value for a top-level property. Null removes it.
    pub fn adopt(&mut self, property: &str, value: Value) {
        let Some(entries) = self.values.as_object_mut() else { return };
        self.secrets.widen(property);
        match value {
            Value::Null => entries.remove(property),
            value => entries.insert(property.to_owned(), value),
        };
    }

    /// A message about these properties, made safe to show.
    pub fn redact(&self, message: impl ToString) -> String {
        self.secrets.redact(&self.values, &message.to_string())
    }

    /// The errors among some diagnostics, for the engine.
    pub fn failures(&self, diagnostics: &[Diagnostic]) -> Vec<CheckFailure> {
        // Given a property, the engine would print its value beside the reason.
        let failure =
            |error| CheckFailure { property: String::new(), reason: self.describe(error) };
        diagnostics.iter().filter(|each| each.is_error()).map(failure).collect()
    }

    pub fn describe(&self, diagnostic: &Diagnostic) -> String {
        let path = self.secrets.visible_part(&diagnostic.path).into_owned();
        self.redact(Diagnostic { path, ..diagnostic.clone() })
    }
}
