//! Reading JSON strictly, with errors that name the place and never quote a value.

use std::{collections::HashSet, fmt};

use serde::de::{
    Deserialize, DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor,
};

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let bytes = if bytes.trim_ascii().is_empty() { b"{}" } else { bytes };
    serde_json::from_slice::<UniqueKeys>(bytes)
        .map_err(|error| format!("the body is not sound JSON: {error}"))?;
    let mut json = serde_json::Deserializer::from_slice(bytes);
    serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let place = match error.path().iter().next() {
            Some(_) => format!("`{}` in the body", error.path()),
            None => "the body".into(),
        };
        let cause = error.inner().to_string();
        // What was found, which may be a secret, comes before this.
        match cause.rsplit_once(", expected ").filter(|_| !cause.starts_with("unknown field")) {
            Some((_, expected)) => format!("{place} is wrong: expected {expected}"),
            None => format!("{place} is wrong: {cause}"),
        }
    })
}

/// Any JSON in which no object has a key twice. A map would silently keep the last.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(A::Error::custom(format_args!("the key {key:?} is given twice")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use lowtide_api::{Replacement, Roll};

    use super::*;

    fn fault(body: &str) -> String {
        parse::<Replacement>(body.as_bytes()).unwrap_err()
    }

    #[test]
    fn a_fault_names_its_place_and_keeps_the_value_out() {
        assert_eq!(
            fault(r#"{"properties": "hunter2, expected hunter2"}"#),
            "`properties` in the body is wrong: expected a map at line 1 column 42"
        );
        assert!(fault(r#"{"propertys": {}}"#).contains("unknown field `propertys`"));
        assert!(fault("{}").contains("missing field `properties`"));
        assert!(fault("{\n\"a\": hunter2}").ends_with("expected value at line 2 column 6"));
    }

    #[test]
    fn a_repeated_key_or_endless_nesting_is_refused() {
        assert!(
            fault(r#"{"properties": {"a": [{"b": 1, "b": 2}]}}"#).contains(r#""b" is given twice"#)
        );
        assert!(fault(&"[".repeat(100_000)).contains("recursion limit"));
    }

    #[test]
    fn a_byte_order_mark_or_no_body_is_accepted() {
        for body in ["\u{feff}{}\r\n", "", "\n"] {
            assert_eq!(parse(body.as_bytes()), Ok(Roll::default()));
        }
    }
}
