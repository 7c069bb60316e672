//! Which parts of a value are secret.

use std::{borrow::Cow, collections::BTreeMap};

use lowtide_spec::{
    MASK,
    path::{self, Step},
    schema::{is_secret, is_secret_name},
};
use serde_json::Value;

use crate::protocol::{secret, secret_content};

/// A tree in the shape of a value. An element of a list is found under its index, written out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets {
    whole: bool,
    inside: BTreeMap<String, Self>,
}

impl Secrets {
    /// What is wrapped as a secret in a value from the engine.
    pub fn wrapped_in(value: &Value) -> Self {
        if secret_content(value).is_some() {
            return Self { whole: true, ..Self::default() };
        }
        let inside = children(value).map(|(key, child)| (key, Self::wrapped_in(child)));
        Self { whole: false, inside: inside.filter(|(_, child)| child.any()).collect() }
    }

    /// Whether anything is secret.
    pub fn any(&self) -> bool {
        self.whole || !self.inside.is_empty()
    }

    /// Adds what is secret in `other`.
    pub fn extend(&mut self, other: Self) {
        self.whole |= other.whole;
        for (key, child) in other.inside {
            self.inside.entry(key).or_default().extend(child);
        }
    }

    /// Only what is secret in one top-level property.
    pub fn of_property(mut self, property: &str) -> Self {
        self.inside.retain(|key, _| key == property);
        self
    }

    /// Makes all of a property secret if any of it is, for when its parts may have moved.
    pub fn widen(&mut self, property: &str) {
        if let Some(child) = self.inside.get_mut(property) {
            child.whole = true;
        }
    }

    /// Wraps what is secret here, and what is secret by its name.
    pub fn wrap(&self, value: Value) -> Value {
        let none = Self::default();
        let at = |key: &str| self.inside.get(key).unwrap_or(&none);
        match value {
            value if self.whole => secret(value),
            Value::Object(entries) => {
                let entry = |(key, value): (String, Value)| {
                    let is_secret = is_secret(&key, value.as_str());
                    let value = if is_secret { secret(value) } else { at(&key).wrap(value) };
                    (key, value)
                };
                entries.into_iter().map(entry).collect()
            }
            Value::Array(items) => items
                .into_iter()
                .enumerate()
                .map(|(i, item)| at(&i.to_string()).wrap(item))
                .collect(),
            scalar if self.any() => secret(scalar),
            scalar => scalar,
        }
    }

    /// The top-level properties with a secret that `stored` has in clear.
    pub fn exposed_in<'a>(&'a self, stored: &'a Self) -> impl Iterator<Item = &'a str> {
        let exposed = self.inside.iter().filter(|(key, child)| !stored.covers_child(key, child));
        exposed.map(|(key, _)| key.as_str())
    }

    fn covers_child(&self, key: &str, other: &Self) -> bool {
        let covers =
            |own: &Self| own.whole || !other.whole && other.exposed_in(own).next().is_none();
        self.whole || self.inside.get(key).is_some_and(covers)
    }

    /// Cuts a path where it enters a secret, since the keys of a secret map are secret too.
    pub fn visible_part<'a>(&self, full: &'a str) -> Cow<'a, str> {
        let (mut at, mut visible) = (self, String::new());
        for step in path::parse(full).unwrap_or_default() {
            if at.whole {
                return visible.into();
            }
            let key;
            (visible, key) = match step {
                Step::Key(key) => (path::child(&visible, &key), key),
                Step::Index(index) => (path::item(&visible, index), index.to_string()),
            };
            let Some(child) = at.inside.get(&key) else { break };
            at = child;
        }
        full.into()
    }

    /// Masks what a message says of the secrets in `value`.
    ///
    /// Validation quotes text in backticks, whole or in part, and writes numbers bare. It never
    /// quotes what is secret by its name, but it cannot know what a program has marked.
    pub fn redact(&self, value: &Value, message: &str) -> String {
        let mut hidden = Vec::new();
        self.collect(value, &mut hidden);
        let mask_quote = |quote: &str| {
            let quote = quote.trim_end_matches('…').to_lowercase();
            let pieces = || quote.split('\u{fffd}');
            let shows = |text: &String| quote.contains(text) || pieces().all(|p| text.contains(p));
            hidden.iter().any(shows)
        };
        let mask_words = |prose: &str| -> String {
            let word = |word: &str| {
                let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
                let shows = hidden.contains(&bare.to_lowercase());
                if shows { word.replace(bare, MASK) } else { word.to_owned() }
            };
            prose.split_inclusive(' ').map(word).collect()
        };
        let parts = message.split('`').enumerate().map(|(index, part)| match index % 2 {
            1 if mask_quote(part) => MASK.to_owned(),
            _ => mask_words(part),
        });
        parts.collect::<Vec<_>>().join("`")
    }

    fn collect(&self, value: &Value, hidden: &mut Vec<String>) {
        for (key, child) in children(value).filter(|(key, _)| !is_secret_name(key)) {
            if let Some(inner) = if self.whole { Some(self) } else { self.inside.get(&key) } {
                inner.collect(child, hidden);
            }
        }
        let text = match value {
            Value::String(text) => text.trim().to_lowercase(),
            Value::Number(number) => number.to_string(),
            _ => return,
        };
        hidden.extend(Some(text).filter(|text| !text.is_empty()));
    }
}

fn children(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let entries = value.as_object().into_iter().flatten().map(|(key, child)| (key.clone(), child));
    let items = value.as_array().into_iter().flatten().enumerate();
    entries.chain(items.map(|(index, child)| (index.to_string(), child)))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;
    use crate::protocol::{from_json, plain, to_json};

    fn values() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            ".{0,6}".prop_map(Value::from),
        ];
        scalar.prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map("[a-c0.]{0,2}", inner.clone(), 0..4)
                    .prop_map(Value::from_iter),
                inner.prop_map(|value| secret(plain(&value))),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_secret_is_wrapped_again_where_it_was(value in values()) {
            let sent = json!({"property": value});
            let received = to_json(from_json(sent.clone()));
            let secrets = Secrets::wrapped_in(&received);
            prop_assert_eq!(secrets.exposed_in(&secrets).count(), 0);
            prop_assert_eq!(secrets.wrap(plain(&received)), sent);
        }
    }

    #[test]
    fn credentials_are_secret_unasked_at_any_depth() {
        let wrapped = Secrets::default().wrap(json!({"logins": [{"user": "a", "password": "b"}]}));
        assert_eq!(wrapped, json!({"logins": [{"user": "a", "password": secret("b".into())}]}));
    }

    #[test]
    fn a_url_that_may_hold_a_credential_is_secret_unasked() {
        let is_secret =
            |url| Secrets::default().wrap(json!({"endpoint": url}))["endpoint"].is_object();
        let hidden = ["https://chat.test/hooks/T0/k", "https://a.test?k=1", "https://u:p@a.test"];
        assert_eq!(hidden.map(is_secret), [true; 3]);
        assert_eq!(["http://127.0.0.1:7433/", "ops@a.test"].map(is_secret), [false; 2]);
    }

    #[test]
    fn a_path_stops_at_a_secret() {
        let secrets = Secrets::wrapped_in(&json!({"a": [1, secret(json!({"key": 1}))]}));
        let visible = ["a[1].key", "a[0].key", "b.c"].map(|path| secrets.visible_part(path));
        assert_eq!(visible, ["a[1]", "a[0].key", "b.c"]);
    }

    #[test]
    fn messages_lose_secrets_and_keep_the_rest() {
        let given = json!({
            "region": secret("Hunter2\nand more".into()),
            "minSize": secret(41.into()),
            "userData": secret("echo small".into()),
        });
        let redact = |message| Secrets::wrapped_in(&given).redact(&plain(&given), message);
        assert_eq!(redact("`Hunter2\u{fffd}and…` is not `local`"), "`[secret]` is not `local`");
        assert_eq!(redact("41, not 410, for `small`"), "[secret], not 410, for `small`");
    }
}
