//! Which events a subscriber is told of, in which words, and when a failed delivery is tried again.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lowtide_model::{Event, EventKind, Lifecycle, MemberId, Sighting, Subscription, Time, Topic};
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;

/// A message that has failed is given up once its event is this old.
pub const PATIENCE: Duration = Duration::from_hours(24);

/// How far one reader of the event log has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The sequence number of the last event that it is done with.
    pub cursor: u64,
    /// Members whose end has been told in advance.
    draining: BTreeSet<MemberId>,
    failures: Option<Backoff>,
}

impl Progress {
    pub fn starting_at(cursor: u64) -> Self {
        Self { cursor, ..Self::default() }
    }

    pub fn is_about(&self, topic: Topic, event: &Event, machine: Option<&Sighting>) -> bool {
        let ended = matches!(event.kind, EventKind::Terminated | EventKind::Lost);
        match topic {
            Topic::Launched => event.kind == EventKind::Launched,
            Topic::Ending => {
                (ended || event.kind == EventKind::Draining)
                    && event.member.as_ref().is_none_or(|it| !self.draining.contains(it))
            }
            Topic::Ended => ended,
            Topic::Unhealthy | Topic::NeverReady => {
                event.kind == EventKind::Unhealthy
                    && machine.is_some_and(|it| it.silent) == (topic == Topic::NeverReady)
            }
            Topic::OnDemandRefused => {
                event.kind == EventKind::Refused
                    && machine.is_some_and(|it| it.lifecycle == Lifecycle::OnDemand)
            }
            Topic::RollHalted => event.kind == EventKind::RollHalted,
            Topic::RollFinished => event.kind == EventKind::RollFinished,
            Topic::AtMaximum => event.kind == EventKind::AtMaximum,
            Topic::Updated => event.kind == EventKind::Updated,
        }
    }

    /// Is done with an event, whether it was sent, given up or of no interest.
    pub fn pass(&mut self, seq: u64, event: &Event) {
        self.cursor = seq;
        match (event.kind, &event.member) {
            (EventKind::Draining, Some(member)) => self.draining.insert(member.clone()),
            (EventKind::Terminated | EventKind::Lost, Some(member)) => self.draining.remove(member),
            _ => false,
        };
    }

    /// Nothing is left to send up to this sequence number.
    pub fn catch_up_to(&mut self, seq: u64) {
        (self.cursor, self.failures) = (self.cursor.max(seq), None);
    }

    pub fn forget_failures(&mut self) {
        self.failures = None;
    }

    pub fn fail(&mut self, cause: String, now: Time) {
        Backoff::record(&mut self.failures, now, now, cause);
    }

    /// When to try again, and why the last try failed.
    pub fn retry(&self) -> Option<(Time, &str)> {
        self.failures.as_ref().map(|run| (run.until(0), run.cause.as_str()))
    }

    pub fn gives_up_on(&self, event: &Event, now: Time) -> bool {
        self.failures.is_some() && now.since(event.at) > PATIENCE
    }
}

/// The fields of the message for an event. What takes a placeholder's place is not searched for more.
pub fn fields(
    subscription: &Subscription,
    fleet_name: &str,
    event: &Event,
    machine: Option<&Sighting>,
) -> BTreeMap<String, String> {
    let of_machine =
        |part: fn(&Sighting) -> Option<String>| machine.and_then(part).unwrap_or_default();
    let lookup = |name: &str| {
        Some(match name {
            "event" => subscription.topic_name.clone(),
            "resource-id" => subscription.fleet.to_string(),
            "resource-name" => fleet_name.into(),
            "reason" => event.message.clone(),
            "time" => event.at.to_string(),
            "instance-id" => of_machine(|it| Some(it.id.as_ref()?.to_string())),
            "instance-type" => of_machine(|it| Some(it.pool.instance_type.to_string())),
            "availability-zone" => of_machine(|it| Some(it.pool.zone.to_string())),
            "private-ip" => of_machine(|it| Some(it.address?.to_string())),
            "subnet-id" | "launchspec-id" => String::new(),
            _ => return None,
        })
    };
    let fill = |template: &str| {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('%') {
            let known = after.split_once('%').and_then(|(name, more)| Some((lookup(name)?, more)));
            let (value, more) = known.unwrap_or_else(|| ("%".into(), after));
            text.extend([before, &value]);
            rest = more;
        }
        text + rest
    };
    subscription.template.iter().map(|(key, template)| (key.clone(), fill(template))).collect()
}

#[cfg(test)]
mod tests {
    use lowtide_model::Pool;

    use super::*;

    #[test]
    fn a_machine_that_never_signalled_is_told_apart_from_one_that_fell_ill() {
        let event = Event {
            at: Time::EPOCH,
            kind: EventKind::Unhealthy,
            member: None,
            message: String::new(),
        };
        let told = |silent| {
            let machine = Sighting {
                id: None,
                pool: Pool::new("a", "small"),
                lifecycle: Lifecycle::Spot,
                address: None,
                silent,
            };
            [Topic::Unhealthy, Topic::NeverReady]
                .map(|it| Progress::default().is_about(it, &event, Some(&machine)))
        };
        assert_eq!((told(false), told(true)), ([true, false], [false, true]));
    }
}
