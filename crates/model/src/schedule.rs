//! Things that are done at set times, on a local clock.

use std::{fmt, iter, str::FromStr, sync::Arc, time::Duration};

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::{Timestamp, civil::DateTime};

use crate::{Resize, Span, Time, TimeZone};

const MAX_CRON_LENGTH: usize = 512;

/// Tasks of any kind, on one zone's wall clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule<T> {
    pub tasks: Vec<(Trigger, T)>,
    pub time_zone: TimeZone,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        Self { tasks: Vec::new(), time_zone: TimeZone::UTC }
    }
}

/// What a fleet does at a set time.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    Resize(Resize),
    /// What is unset is as in the fleet's roll policy.
    Roll {
        batch_percent: Option<u8>,
        grace: Option<Duration>,
    },
    /// Makes an image of one machine.
    BackUp,
    /// Pauses, resumes or recycles all of a stateful fleet's seats.
    Seats(crate::SeatVerb),
}

/// A time that a clock change skips comes at the end of the gap, and one that it repeats comes once.
/// Patterns with a wildcard or a step in the hour or minute just follow the clock.
#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Once(Moment),
    Cron {
        cron: Cron,
        start: Option<Moment>,
    },
    /// On the minute, hour and weekday of `start`, or else of midnight on a Sunday.
    Every {
        frequency: Frequency,
        start: Option<Moment>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frequency {
    Hour,
    Day,
    Week,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Instant(Time),
    /// Written with no offset, and so read on the schedule's clock.
    Local(DateTime),
}

/// The five fields of Unix cron.
#[derive(Clone, Debug, PartialEq)]
pub struct Cron(Arc<croner::Cron>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TriggerError {
    #[error("a cron expression has five fields: minute, hour, day of month, month and weekday")]
    Fields,
    #[error("a cron expression may be {MAX_CRON_LENGTH} bytes long at most")]
    TooLong,
    #[error("not a cron expression: {0}")]
    Pattern(String),
    #[error("no date matches this cron expression")]
    Never,
    #[error("expected a time such as `2030-05-01T08:00:00Z`")]
    Moment,
}

impl FromStr for Cron {
    type Err = TriggerError;

    fn from_str(text: &str) -> Result<Self, TriggerError> {
        if text.len() > MAX_CRON_LENGTH {
            return Err(TriggerError::TooLong);
        } else if text.split_whitespace().count() != 5 && !text.trim().starts_with('@') {
            return Err(TriggerError::Fields);
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard);
        let cron = parser.build().parse(text.trim());
        let cron = cron.map_err(|error| TriggerError::Pattern(error.to_string()))?;
        // Close to the end of croner's search, which keeps a vain one short. Every calendar recurs within 40 years.
        let late = DateTime::constant(croner::YEAR_UPPER_LIMIT as i16 - 41, 1, 1, 0, 0, 0, 0);
        cron.find_next_occurrence(&late, true).map_err(|_| TriggerError::Never)?;
        Ok(Self(Arc::new(cron)))
    }
}

impl FromStr for Moment {
    type Err = TriggerError;

    fn from_str(text: &str) -> Result<Self, TriggerError> {
        let instant = text.trim().parse::<Timestamp>().map(|it| Self::Instant(it.into()));
        instant.or_else(|_| text.trim().parse().map(Self::Local)).map_err(|_| TriggerError::Moment)
    }
}

impl Moment {
    fn on(self, zone: &TimeZone) -> Option<Time> {
        match self {
            Self::Instant(time) => Some(time),
            Self::Local(local) => zone.to_timestamp(local).ok().map(Time::from),
        }
    }
}

impl Trigger {
    /// The first run that is later than `time`.
    pub fn next_after(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        let start = self.start(zone);
        let Some(cron) = self.cron(zone) else { return start.filter(|start| *start > time) };
        let time = start.map_or(time, |start| time.max(start - Duration::from_millis(1)));
        let next = cron.0.find_next_occurrence(&whole_minute(time, zone), false).ok()?;
        Some(Time::from(next.timestamp())).filter(|next| *next > time)
    }

    /// The runs up to and including `time`, newest first.
    pub fn runs_until<'a>(
        &self,
        time: Time,
        zone: &'a TimeZone,
    ) -> impl Iterator<Item = Time> + 'a {
        let (start, cron) = (self.start(zone), self.cron(zone));
        let latest = move |time: Time| {
            let run = match &cron {
                None => start?,
                Some(Cron(cron)) => {
                    let run = cron.find_previous_occurrence(&whole_minute(time, zone), true);
                    run.ok()?.timestamp().into()
                }
            };
            (run <= time && start.is_none_or(|start| start <= run)).then_some(run)
        };
        iter::successors(latest(time), move |run| latest(*run - Duration::from_millis(1)))
    }

    fn start(&self, zone: &TimeZone) -> Option<Time> {
        match self {
            Self::Once(start) => start.on(zone),
            Self::Cron { start, .. } => start.as_ref()?.on(zone),
            Self::Every { start, .. } => {
                Some(whole_minute(start.as_ref()?.on(zone)?, zone).timestamp().into())
            }
        }
    }

    fn cron(&self, zone: &TimeZone) -> Option<Cron> {
        let frequency = match self {
            Self::Once(_) => return None,
            Self::Cron { cron, .. } => return Some(cron.clone()),
            Self::Every { frequency, .. } => frequency,
        };
        let (minute, hour, day) = self.start(zone).map_or((0, 0, 0), |start| {
            let local = zone.to_datetime(start.into());
            (local.minute(), local.hour(), local.weekday().to_sunday_zero_offset())
        });
        let pattern = match frequency {
            Frequency::Hour => format!("{minute} * * * *"),
            Frequency::Day => format!("{minute} {hour} * * *"),
            Frequency::Week => format!("{minute} {hour} * * {day}"),
        };
        pattern.parse().ok()
    }
}

fn whole_minute(time: Time, zone: &TimeZone) -> jiff::ZonedDateTime {
    jiff::ZonedDateTime::new(time.floor(Duration::from_mins(1)).into(), zone.clone())
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once(moment) => return write!(f, "at {moment}"),
            Self::Cron { cron, .. } => write!(f, "at `{}`", cron.0.as_str())?,
            Self::Every { frequency: Frequency::Hour, .. } => f.write_str("every hour")?,
            Self::Every { frequency: Frequency::Day, .. } => f.write_str("every day")?,
            Self::Every { frequency: Frequency::Week, .. } => f.write_str("every week")?,
        }
        match self {
            Self::Cron { start: Some(start), .. } | Self::Every { start: Some(start), .. } => {
                write!(f, " from {start}")
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instant(time) => time.fmt(f),
            Self::Local(local) => local.fmt(f),
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resize(resize) => resize.fmt(f),
            Self::Roll { batch_percent, grace } => {
                f.write_str("roll")?;
                batch_percent.iter().try_for_each(|it| write!(f, " in batches of {it}%"))?;
                grace.iter().try_for_each(|it| write!(f, " with {} of grace", Span(*it)))
            }
            Self::Seats(verb) => verb.fmt(f),
            Self::BackUp => f.write_str("make a backup image"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn at(text: &str) -> Time {
        text.parse::<Timestamp>().unwrap().into()
    }

    fn cron(text: &str) -> Trigger {
        Trigger::Cron { cron: text.parse().unwrap(), start: None }
    }

    fn runs(trigger: &Trigger, from: &str) -> Vec<String> {
        let zone = TimeZone::get("America/New_York").unwrap();
        let all = iter::successors(Some(at(from)), |time| trigger.next_after(*time, &zone));
        all.skip(1).take(3).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_skipped_time_comes_at_the_end_of_the_gap_and_a_repeated_one_once() {
        assert_eq!(
            runs(&cron("30 2 * * *"), "2027-03-13T00:00:00Z"),
            ["2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
        );
        assert_eq!(
            runs(&cron("30 1 * * *"), "2027-11-06T00:00:00Z"),
            ["2027-11-06T05:30:00Z", "2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"]
        );
    }

    #[test]
    fn a_start_time_is_the_only_run_the_first_or_the_earliest() {
        let (start, from) = ("2027-03-06T09:15:20".parse().ok(), "2027-01-01T00:00:00Z");
        assert_eq!(runs(&Trigger::Once(start.unwrap()), from), ["2027-03-06T14:15:20Z"]);
        assert_eq!(
            runs(&Trigger::Every { frequency: Frequency::Week, start }, from),
            ["2027-03-06T14:15:00Z", "2027-03-13T14:15:00Z", "2027-03-20T13:15:00Z"]
        );
        let bounded = Trigger::Cron { cron: "0 9 * * *".parse().unwrap(), start };
        assert_eq!(runs(&bounded, from)[0], "2027-03-07T14:00:00Z");
        let hourly = Trigger::Every { frequency: Frequency::Hour, start: None };
        assert_eq!(runs(&hourly, from)[1], "2027-01-01T02:00:00Z");
    }

    #[test]
    fn a_bad_pattern_names_its_fault() {
        let fault = |text: &str| text.parse::<Cron>().unwrap_err();
        assert_eq!(fault("0 0 8 * * ?"), TriggerError::Fields);
        assert_eq!(fault("0 0 30 2 *"), TriggerError::Never);
        assert!(matches!(fault("61 * * * *"), TriggerError::Pattern(_)));
        for fine in ["0 0 29 2 *", " 0/15  8-17 ? * mon-FRI\r\n", "@daily"] {
            fine.parse::<Cron>().unwrap();
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

        #[test]
        fn looking_back_finds_the_runs_that_looking_ahead_does(
            pattern in r"(0|30|0,30|\*/20) (1|2|3|1-3|\*) \* \* \*",
            millis in 0u64..6 * 3_600_000,
        ) {
            let (trigger, zone) = (cron(&pattern), TimeZone::get("America/New_York").unwrap());
            for night_of_change in ["2027-03-14T04:00:00Z", "2027-11-07T03:00:00Z"] {
                let now = at(night_of_change) + Duration::from_millis(millis);
                let next = trigger.next_after(now, &zone).unwrap();
                let back: Vec<_> = trigger.runs_until(next, &zone).take(2).collect();
                prop_assert_eq!(back[0], next);
                prop_assert!(back[1] <= now && now < next);
            }
        }
    }
}
