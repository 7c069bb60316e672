//! Events, one to a line.

use anstyle::Style;
use lowtide_api::EventRecord;
use lowtide_model::EventKind;

use crate::output::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARN, clean, paint};

/// With the date and the member.
pub fn full(record: &EventRecord) -> String {
    let member = record.event.member.iter().map(|member| paint(DIM, format!("  [{member}]")));
    format!("{}  {}{}", paint(DIM, record.event.at), brief(record), String::from_iter(member))
}

pub fn brief(record: &EventRecord) -> String {
    let kind = serde_json::to_value(record.event.kind).unwrap_or_default();
    let kind = format!("{:<13}", kind.as_str().unwrap_or_default());
    let (label, message) = (paint(BOLD, &record.label), clean(&record.event.message));
    format!("{} {label}  {message}", paint(style(record.event.kind), kind))
}

pub fn style(kind: EventKind) -> Style {
    use EventKind::*;
    match kind {
        Serving | Awake | RollFinished => GOOD,
        Refused | Unhealthy | Notice | Lost | AtMaximum | Skipped => WARN,
        RollHalted | Trouble => BAD,
        Waking | Asleep | WouldSleep => ACCENT,
        _ => PLAIN,
    }
}
