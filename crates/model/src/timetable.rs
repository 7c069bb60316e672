//! Times at which a rule's target is kept awake or asleep, whatever its traffic.

use std::fmt;

use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Calendar, Time, TimeZone};

/// Asleep comes second, so that among equals the choice that keeps a service up wins.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Posture {
    Awake,
    Asleep,
}

impl fmt::Display for Posture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Awake => "awake",
            Self::Asleep => "asleep",
        })
    }
}

/// What a person has asked of a rule. It goes before every timetable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    pub posture: Posture,
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timetable {
    pub name: String,
    pub posture: Posture,
    /// 1 is the strongest, and none the weakest.
    pub priority: Option<u32>,
    /// Without windows it is in force all the time between `from` and `until`.
    pub calendar: Calendar,
    pub from: Option<Time>,
    pub until: Option<Time>,
}

impl Timetable {
    /// Reads a date, or a date and a time, on a zone's wall clock. A time that the clock skips moves on by the gap, and
    /// one that it shows twice is the first. An offset is refused, since it could contradict the zone.
    pub fn local_time(text: &str, zone: &TimeZone) -> Option<Time> {
        let has_offset = text.get(10..).is_some_and(|clock| clock.contains(['+', '-', '[']));
        let local: DateTime = text.parse().ok().filter(|_| !has_offset)?;
        zone.to_timestamp(local).ok().map(Time::from)
    }

    pub fn is_in_force(&self, now: Time) -> bool {
        self.from.is_none_or(|from| from <= now)
            && self.until.is_none_or(|until| now < until)
            && (self.calendar.windows.is_empty() || self.calendar.is_open(now))
    }

    /// When to ask [`Self::is_in_force`] again, if the answer can still change.
    pub fn next_look(&self, now: Time) -> Option<Time> {
        if self.until.is_some_and(|until| until <= now) {
            return None;
        }
        self.from.filter(|from| now < *from).or_else(|| {
            let edge = (!self.calendar.windows.is_empty()).then(|| self.calendar.next_look(now));
            edge.into_iter().chain(self.until).min()
        })
    }

    /// The strongest of those that are in force.
    pub fn prevailing(timetables: &[Self], now: Time) -> Option<&Self> {
        let in_force = timetables.iter().filter(|it| it.is_in_force(now));
        in_force.min_by_key(|it| (it.priority.unwrap_or(u32::MAX), it.posture))
    }
}
