//! Instants as plain values, so that planners can be handed any clock.

use std::{
    borrow::Cow,
    fmt,
    ops::{Add, Sub},
    time::Duration,
};

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// An instant, to the millisecond. Written as RFC 3339 in UTC.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(from = "Timestamp", into = "Timestamp")]
pub struct Time(i64);

impl Time {
    pub const EPOCH: Self = Self(0);

    /// The wall clock. Planners never call this.
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1000))
    }

    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// The latest whole multiple of `step` since the epoch.
    pub fn floor(self, step: Duration) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(millis(step).max(1))))
    }

    /// The time elapsed from `earlier`, or zero if the clock has gone back past it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self::from_millisecond(time.0).unwrap_or(if time.0 < 0 { Self::MIN } else { Self::MAX })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", Timestamp::from(*self))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// Shows a duration in its two largest units, as in `2m 5s`.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let secs = self.0.as_secs();
        let (major, major_unit, minor, minor_unit) = match secs {
            0 if self.0.is_zero() => (0, "s", 0, ""),
            0 => (self.0.subsec_millis().into(), "ms", 0, ""),
            1..60 => (secs, "s", 0, ""),
            60..3600 => (secs / 60, "m", secs % 60, "s"),
            3600..86_400 => (secs / 3600, "h", secs / 60 % 60, "m"),
            _ => (secs / 86_400, "d", secs / 3600 % 24, "h"),
        };
        write!(f, "{major}{major_unit}")?;
        if minor > 0 { write!(f, " {minor}{minor_unit}") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_keeps_its_milliseconds_in_json() {
        let time = Time::from_millis(1_798_895_515_250);
        let json = serde_json::to_string(&time).unwrap();
        assert_eq!(json, r#""2027-01-02T13:11:55.25Z""#);
        assert_eq!(serde_json::from_str::<Time>(&json).unwrap(), time);
    }

    #[test]
    fn a_clock_that_went_back_gives_no_elapsed_time() {
        assert_eq!(Time::from_secs(5).since(Time::from_secs(9)), Duration::ZERO);
    }

    #[test]
    fn spans_show_two_units() {
        let shown = [0, 250, 59_000, 125_000, 3_600_000, 90_000_000]
            .map(|ms| Span(Duration::from_millis(ms)).to_string());
        assert_eq!(shown, ["0s", "250ms", "59s", "2m 5s", "1h", "1d 1h"]);
    }
}
