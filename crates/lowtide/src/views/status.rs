//! A resource's status in words.

use anstyle::Style;
use lowtide_api::{Resource, RollState, RollStatus, SeatState, SleepStatus, Status};
use lowtide_model::{Slumber, Span, Time};

use super::count;
use crate::output::{ACCENT, BAD, GOOD, WARN};

/// The one word that says most.
pub fn state(status: &Status) -> (Style, &'static str) {
    let is_paused = status.fleet.as_ref().is_some_and(|fleet| {
        fleet.machines.is_empty() && fleet.stateful.iter().any(|it| it.state == SeatState::Paused)
    });
    let roll = status.fleet.as_ref().and_then(|fleet| Some(fleet.roll.as_ref()?.state));
    match (roll, status.sleep.as_ref().map(|sleep| sleep.state)) {
        _ if status.deleting => (WARN, "deleting"),
        _ if status.trouble.is_some() => (BAD, "trouble"),
        (_, Some(Slumber::Asleep)) => (ACCENT, "asleep"),
        (_, Some(Slumber::Waking)) => (WARN, "waking"),
        (Some(RollState::Rolling | RollState::Undoing), _) => (WARN, "rolling"),
        _ if status.reverted => (WARN, "reverted"),
        _ if status.settled && is_paused => (ACCENT, "paused"),
        _ if status.settled => (GOOD, "ready"),
        _ => (WARN, "changing"),
    }
}

/// What a resource that has not settled is waiting for.
pub fn waiting(resource: &Resource) -> String {
    let status = &resource.status;
    let capacity = status.fleet.iter().map(|fleet| match status.deleting {
        true => format!("{} left", count(fleet.machines.len(), "machine")),
        false => format!("{} of {} serving", fleet.serving, fleet.target),
    });
    let reasons = status.trouble.iter().chain(&status.why.waiting_on).cloned();
    let parts: Vec<_> = capacity.chain(reasons).collect();
    if parts.is_empty() { state(status).1.into() } else { parts.join("; ") }
}

/// The two ways on for a fleet that has reverted.
pub fn reverted(resource: &Resource) -> Option<String> {
    resource.status.reverted.then(|| {
        format!(
            "it runs its earlier launch settings; declare those again, or try the declared ones with `lowtide roll {}`",
            resource.id
        )
    })
}

pub fn roll(roll: &RollStatus) -> String {
    let state = match roll.state {
        RollState::Rolling => "under way",
        RollState::Halted => "halted",
        RollState::Undoing => "being undone",
        RollState::Finished => "finished",
        RollState::Undone => "undone",
    };
    match (roll.state, &roll.reason) {
        (RollState::Undone, Some(reason)) => format!("{state}, because {reason}"),
        (RollState::Undone, None) => state.into(),
        _ => format!("{state}, {} of {} replaced", roll.replaced, roll.total),
    }
}

pub fn sleep(sleep: &SleepStatus, now: Time) -> String {
    let since = sleep.since.map(|since| format!(" for {}", age(since, now))).unwrap_or_default();
    let last_use = sleep.last_use.map(|at| format!("; last used {} ago", age(at, now)));
    let requests = match (sleep.in_flight, sleep.held) {
        (0, 0) => last_use.unwrap_or_default(),
        (in_flight, held) => format!("; {in_flight} in flight, {held} held"),
    };
    format!("{}{since}{requests}", sleep.state)
}

/// In whole seconds.
pub fn age(from: Time, to: Time) -> Span {
    Span(std::time::Duration::from_secs(to.since(from).as_secs()))
}
