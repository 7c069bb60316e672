//! What each rule has saved, and how a schedule stands.

use lowtide_api::{RuleSavings, Status, Why};
use lowtide_model::{Time, Timetable};

use crate::state::State;

impl State {
    /// By stack and name.
    pub(super) fn rule_savings(&self, now: Time) -> Vec<RuleSavings> {
        let rules = self.catalog.live().filter_map(|entry| {
            let (rule, memory, _) = self.sleeper(entry.id()).filter(|it| it.0.id == *entry.id())?;
            let (memory, stored) = (memory?, &entry.stored);
            let (time, saved) =
                if rule.dry_run { &memory.forgone } else { &memory.slept }.totals(now);
            let cost = match rule.fleet() {
                Some(fleet) => self.cost(self.fleets.get(fleet)?),
                None => super::appliances::cost(self.switchboard.rules.get(&rule.id)?),
            };
            Some(RuleSavings {
                id: stored.id.clone(),
                stack: stored.stack.clone(),
                name: stored.name.clone(),
                since: stored.created_at,
                dry_run: rule.dry_run,
                asleep_seconds: time.as_secs(),
                saved: memory.awake_rate.map(|_| saved),
                now: cost,
            })
        });
        let mut rules: Vec<_> = rules.collect();
        rules.sort_by(|a, b| (&a.stack, &a.name).cmp(&(&b.stack, &b.name)));
        rules
    }
}

pub(super) fn timetable_status(timetable: &Timetable, now: Time) -> Status {
    let waiting_on = match (timetable.is_in_force(now), timetable.next_look(now)) {
        (true, _) => "its end: it is in force",
        (false, Some(_)) => "its next start",
        (false, None) => "nothing: it has ended",
    };
    let why = Why { waiting_on: vec![waiting_on.into()], ..Why::default() };
    Status { settled: true, why, ..Status::default() }
}
