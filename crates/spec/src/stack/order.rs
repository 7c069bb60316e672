//! Puts resources after those they refer to.

use std::collections::BTreeSet;

use serde_json::Value;

use super::template::{self, Part};

/// Calls `found` with the name in each reference.
pub(super) fn referenced_names(value: &Value, found: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => {
            for part in template::parse(text, "").unwrap_or_default() {
                if let Part::Reference(reference) = part {
                    found(&reference.resource);
                }
            }
        }
        Value::Array(items) => items.iter().for_each(|item| referenced_names(item, found)),
        Value::Object(entries) => entries.values().for_each(|item| referenced_names(item, found)),
        _ => {}
    }
}

/// Every index, after those it needs and otherwise in the given order. In a cycle, one resource
/// comes before what it needs, and resolving it reports that.
pub(super) fn dependencies_first(needs: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut order = Vec::with_capacity(needs.len());
    let mut seen = vec![false; needs.len()];
    for start in 0..needs.len() {
        if std::mem::replace(&mut seen[start], true) {
            continue;
        }
        let mut trail = vec![(start, needs[start].iter())];
        while let Some((index, rest)) = trail.last_mut() {
            if let Some(&next) = rest.find(|next| !seen[**next]) {
                seen[next] = true;
                trail.push((next, needs[next].iter()));
            } else {
                order.push(*index);
                trail.pop();
            }
        }
    }
    order
}
