//! The server's answers, laid out for people.

pub mod diff;
pub mod event;
pub mod resource;
pub mod status;
mod value;

use std::fmt::Display;

/// A value, or a dash in its place.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// `1 machine`, `2 machines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The share of `baseline` that was not spent.
pub fn saved_percent(spent: i64, baseline: i64) -> Option<String> {
    (baseline > 0).then(|| format!("{:.0}%", 100.0 * (1.0 - spent as f64 / baseline as f64)))
}

/// Names each source of prices once.
pub fn price_sources<'a>(costs: impl IntoIterator<Item = &'a lowtide_api::Cost>) -> String {
    let named = |cost: &lowtide_api::Cost| match cost.notional {
        true if !cost.price_source.contains("notional") => {
            format!("{}, notional", cost.price_source)
        }
        _ => cost.price_source.clone(),
    };
    let sources: std::collections::BTreeSet<_> = costs.into_iter().map(named).collect();
    Vec::from_iter(sources).join("; ")
}

/// The spelling of a type that people write.
pub fn short_type(token: &str) -> String {
    lowtide_spec::Kind::find(token).map_or_else(|_| token.to_owned(), |kind| kind.short_token())
}
