//! The resource option `ignoreChanges`.

use std::collections::BTreeSet;

use lowtide_spec::path::{self, Step};
use serde_json::Value;
use tonic::Status;

const ANY: &str = "*";

/// Gives `new` the values that `old` has at `paths`, in which `*` stands for every key or index.
pub fn restore(new: &mut Value, old: &Value, paths: &[String]) -> Result<(), Status> {
    for text in paths {
        let steps = path::parse(&text.replace("[*]", r#"["*"]"#)).ok_or_else(|| {
            Status::invalid_argument(format!("{text:?} in `ignoreChanges` is not a property path"))
        })?;
        restore_at(new, old, &steps);
    }
    Ok(())
}

fn restore_at(new: &mut Value, old: &Value, steps: &[Step]) {
    let Some((step, rest)) = steps.split_first() else { return new.clone_from(old) };
    match (step, new) {
        (Step::Key(key), Value::Object(entries)) => {
            let keys: BTreeSet<String> = if key == ANY {
                let old_keys = old.as_object().into_iter().flat_map(|old| old.keys());
                entries.keys().chain(old_keys).cloned().collect()
            } else {
                [key.clone()].into()
            };
            for key in keys {
                let mut value = entries.remove(&key).unwrap_or_default();
                restore_at(&mut value, &old[&key], rest);
                entries.extend(Some((key, value)).filter(|(_, value)| !value.is_null()));
            }
        }
        (Step::Key(key), new @ Value::Array(_)) if key == ANY && rest.is_empty() => {
            new.clone_from(old);
        }
        (step, Value::Array(items)) => {
            let olds = old.as_array().into_iter().flatten();
            for (index, (item, old)) in items.iter_mut().zip(olds).enumerate() {
                if *step == Step::Index(index) || matches!(step, Step::Key(key) if key == ANY) {
                    restore_at(item, old, rest);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ignored_paths_keep_their_old_values() {
        let old = json!({"a": 1, "tags": [{"k": "x", "v": 1}], "m": {"x.y": 1}});
        let new = json!({"b": 2, "tags": [{"k": "y", "v": 2}, {"k": "z"}], "m": {"x.y": 2}});
        for (path, property, expected) in [
            ("a", "a", json!(1)),
            ("b", "b", json!(null)),
            ("tags[0].k", "tags", json!([{"k": "x", "v": 2}, {"k": "z"}])),
            ("tags[*].v", "tags", json!([{"k": "y", "v": 1}, {"k": "z"}])),
            ("tags[*]", "tags", old["tags"].clone()),
            ("tags[7].k", "tags", new["tags"].clone()),
            (r#"m["x.y"]"#, "m", json!({"x.y": 1})),
            ("m.*", "m", json!({"x.y": 1})),
        ] {
            let mut restored = new.clone();
            restore(&mut restored, &old, &[path.into()]).unwrap();
            assert_eq!(restored[property], expected, "{path}");
        }
        let mut all = new.clone();
        restore(&mut all, &old, &["*".into()]).unwrap();
        assert_eq!(all, old);
        assert!(restore(&mut all, &old, &["tags[".into()]).is_err());
    }
}
