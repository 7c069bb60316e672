//! A preview as a coloured diff.

use anstyle::Style;
use lowtide_api::{Action, Change, Preview, PropertyChange, REDACTED};
use lowtide_model::Rate;
use serde_json::Value;

use super::{price_sources, short_type};
use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, clean, paint};

const ACTIONS: [Action; 5] =
    [Action::Create, Action::Update, Action::Replace, Action::Delete, Action::Same];

pub fn preview(preview: &Preview) -> String {
    let mut lines = vec![paint(BOLD, format!("Stack {}", preview.stack))];
    let changed = preview.changes.iter().filter(|change| change.action != Action::Same);
    lines.extend(changed.flat_map(change));
    lines.extend([String::new(), summary(preview)]);
    lines.extend(cost(preview));
    lines.join("\n")
}

/// A property's value on one line.
pub fn shown(value: &Value) -> String {
    match value.as_str() {
        Some(REDACTED) => REDACTED.into(),
        _ => value
            .to_string()
            .replace(&format!("\"{}\"", lowtide_spec::UNKNOWN), "[known after apply]"),
    }
}

fn looks(action: Action) -> (Style, &'static str, &'static str) {
    match action {
        Action::Create => (GOOD, "+", "to create"),
        Action::Update => (WARN, "~", "to update"),
        Action::Replace => (BAD, "±", "to replace"),
        Action::Delete => (BAD, "-", "to delete"),
        Action::Same => (PLAIN, " ", "unchanged"),
    }
}

fn change(change: &Change) -> Vec<String> {
    let (style, sign, _) = looks(change.action);
    let title = paint(style.bold(), format!("{sign} {}", change.name));
    let mut lines =
        vec![String::new(), format!("{title}  {}", paint(DIM, short_type(&change.kind)))];
    lines.extend(change.properties.iter().map(property));
    lines.extend(change.effects.iter().map(|effect| paint(BOLD, format!("    ! {effect}"))));
    lines
}

fn property(PropertyChange { path, before, after }: &PropertyChange) -> String {
    let (action, values) = match (before.as_ref().map(shown), after.as_ref().map(shown)) {
        (Some(before), Some(after)) => (Action::Update, format!("{before} → {after}")),
        (None, after) => (Action::Create, after.unwrap_or_default()),
        (Some(before), None) => (Action::Delete, before),
    };
    let (style, sign, _) = looks(action);
    format!("    {} {}", paint(style, format!("{sign} {path}:")), clean(values))
}

fn summary(preview: &Preview) -> String {
    if !preview.changes_anything() {
        return "No changes.".into();
    }
    let counts = ACTIONS.into_iter().filter_map(|action| {
        let count = preview.changes.iter().filter(|change| change.action == action).count();
        let (style, _, words) = looks(action);
        (count > 0).then(|| paint(style, format!("{count} {words}")))
    });
    Vec::from_iter(counts).join(", ")
}

fn cost(preview: &Preview) -> Option<String> {
    let costs = preview.changes.iter().flat_map(|change| [&change.cost_before, &change.cost_after]);
    let sources = Some(price_sources(costs.flatten())).filter(|sources| !sources.is_empty())?;
    let (before, after) = preview.per_hour();
    let figures = match after - before {
        Rate::ZERO => format!("{after}, unchanged"),
        less if less < Rate::ZERO => format!("{before} → {after} ({})", paint(GOOD, less)),
        more => format!("{before} → {after} ({})", paint(WARN, format!("+{more}"))),
    };
    Some(format!("Cost while awake: {figures}\n{}", paint(DIM, format!("Prices: {sources}"))))
}
