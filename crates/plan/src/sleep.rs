//! Decides when a rule's target sleeps and wakes.

use lowtide_model::{Activity, Event, EventKind, Gate, Rule, Slumber, Span, Time};
use serde::{Deserialize, Serialize};

use crate::fleet::Demand;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub state: Slumber,
    /// When the state began; unset until the first step.
    pub since: Option<Time>,
    /// A dry run has reported the present idle spell.
    would_sleep: bool,
    pub last_move: Option<Event>,
}

impl Memory {
    pub fn gate(&self) -> Gate {
        match self.state {
            Slumber::Waking | Slumber::Awake => Gate::Open,
            Slumber::Dozing | Slumber::Asleep => Gate::Shut,
        }
    }

    /// What the rule asks of its fleet.
    pub fn demand(&self, rule: &Rule) -> Demand {
        Demand::Ruled { capacity: rule.capacity, asleep: self.state == Slumber::Asleep }
    }
}

pub struct Input<'a> {
    pub rule: &'a Rule,
    /// Read after the gate of the last step was applied.
    pub activity: &'a Activity,
    /// The fleet, asked to be awake, has all its capacity serving.
    pub target_ready: bool,
    /// Sleep would cut a roll short, and so hide a bad one.
    pub target_rolling: bool,
    pub now: Time,
}

#[derive(Debug, Default)]
pub struct Step {
    pub events: Vec<Event>,
    pub waiting_on: String,
    /// Step again by then, and also whenever a request is held or the fleet changes.
    pub next_wake: Option<Time>,
}

pub fn step(input: &Input, memory: &mut Memory) -> Step {
    let Input { rule, activity, now, .. } = *input;
    let since = *memory.since.get_or_insert(now);
    let in_use = activity.in_flight > 0 || activity.held > 0 || input.target_rolling;
    // The idle time counts from readiness, or else a slow start would be put back to sleep before it served.
    let usable_from = match memory.state {
        Slumber::Waking if !input.target_ready => since + rule.wake_deadline,
        Slumber::Waking => now,
        Slumber::Awake => since,
        Slumber::Dozing | Slumber::Asleep => Time::EPOCH,
    };
    let idle_at = if in_use { now } else { activity.last_use.max(usable_from) } + rule.idle;
    let idle = !in_use && now >= idle_at;

    let (state, news) = match memory.state {
        Slumber::Asleep if activity.held > 0 => {
            let request = activity.last_held.as_deref().unwrap_or("a request");
            (Slumber::Waking, Some((EventKind::Waking, format!("waking for {request}"))))
        }
        Slumber::Asleep if rule.dry_run => {
            (Slumber::Waking, Some((EventKind::Waking, "waking for a dry run".into())))
        }
        Slumber::Waking if input.target_ready => (
            Slumber::Awake,
            Some((EventKind::Awake, format!("awake after {}", Span(now.since(since))))),
        ),
        Slumber::Waking | Slumber::Awake if idle && rule.dry_run => {
            let message = format!(
                "would sleep after {} without traffic, but this is a dry run",
                Span(rule.idle)
            );
            (memory.state, (!memory.would_sleep).then_some((EventKind::WouldSleep, message)))
        }
        Slumber::Waking | Slumber::Awake if idle => (Slumber::Dozing, None),
        Slumber::Dozing if !idle || rule.dry_run => (Slumber::Awake, None),
        Slumber::Dozing if activity.gate == Gate::Shut => (
            Slumber::Asleep,
            Some((EventKind::Asleep, format!("asleep after {} without traffic", Span(rule.idle)))),
        ),
        state => (state, None),
    };
    memory.would_sleep = idle && rule.dry_run;
    if state != memory.state {
        (memory.state, memory.since) = (state, Some(now));
    }
    let event = news.map(|(kind, message)| Event { at: now, kind, member: None, message });
    if event.is_some() {
        memory.last_move.clone_from(&event);
    }

    let (waiting_on, next_wake) = match state {
        Slumber::Asleep => ("a request, to wake".into(), None),
        Slumber::Dozing => ("the proxy to shut its gate".into(), Some(now)),
        _ if memory.would_sleep => {
            ("nothing: it is idle, and a dry run stops nothing".into(), Some(now + rule.idle))
        }
        Slumber::Waking => ("the fleet's machines to be healthy".into(), Some(idle_at.max(now))),
        Slumber::Awake if input.target_rolling => ("the fleet's roll to end".into(), Some(idle_at)),
        Slumber::Awake => {
            (format!("{} without traffic, to sleep", Span(rule.idle)), Some(idle_at.max(now)))
        }
    };
    Step { events: event.into_iter().collect(), waiting_on, next_wake }
}
