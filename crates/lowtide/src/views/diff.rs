//! A preview as a coloured diff.

use anstyle::Style;
use lowtide_api::{Action, Change, Preview, PropertyChange};
use lowtide_model::Rate;

use super::{
    price_sources, short_type,
    value::{leaves, shown},
};
use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, clean, paint};

const ACTIONS: [Action; 5] =
    [Action::Create, Action::Update, Action::Replace, Action::Delete, Action::Same];

pub fn preview(preview: &Preview) -> String {
    let mut lines = vec![paint(BOLD, format!("Stack {}", preview.stack))];
    let is_news = |change: &&Change| change.action != Action::Same || !change.effects.is_empty();
    lines.extend(preview.changes.iter().filter(is_news).flat_map(change));
    lines.extend([String::new(), summary(preview)]);
    lines.extend(cost(preview));
    lines.join("\n")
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
    lines.extend(change.properties.iter().flat_map(property));
    lines.extend(change.effects.iter().map(|effect| paint(BOLD, format!("    ! {effect}"))));
    lines
}

fn property(PropertyChange { path, before, after }: &PropertyChange) -> Vec<String> {
    let line = |action, path: &str, values: String| {
        let (style, sign, _) = looks(action);
        format!("    {} {}", paint(style, format!("{sign} {path}:")), clean(values))
    };
    let each_leaf = |action, value| {
        let leaves = leaves(path.clone(), value).into_iter();
        leaves.map(|(path, value)| line(action, &path, shown(value))).collect()
    };
    match (before, after) {
        (Some(before), Some(after)) => {
            vec![line(Action::Update, path, format!("{} → {}", shown(before), shown(after)))]
        }
        (None, Some(after)) => each_leaf(Action::Create, after),
        (Some(before), None) => each_leaf(Action::Delete, before),
        (None, None) => Vec::new(),
    }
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
    Some(format!(
        "Estimated cost while awake: {figures}\n{}",
        paint(DIM, format!("Prices: {sources}"))
    ))
}
