//! Sends launches and terminations, and takes in how they ended.

use std::time::Duration;

use lowtide_model::{EventKind, Machine, Phase, Refusal, RefusalKind};

use super::{Action, Pass, Reply, member::Call};
use crate::backoff::Backoff;

const TERMINATE_RETRY: Duration = Duration::from_secs(5);
/// A machine still listed as alive this long after its termination was accepted is terminated again.
const TERMINATE_PATIENCE: Duration = Duration::from_mins(2);

impl Pass<'_> {
    pub(super) fn take_outcomes(&mut self) {
        for outcome in self.input.outcomes {
            let awaited =
                |member: &super::Member| member.id == outcome.member && member.call == Call::Sent;
            let Some(index) = self.memory.members.iter().rposition(awaited) else { continue };
            let member = &mut self.memory.members[index];
            member.call = Call::Done;
            match (&outcome.reply, member.phase) {
                (Reply::Launched(machine), Phase::Launching) => self.confirm_launch(index, machine),
                // Unlike a lack of room, these say nothing of an earlier call, so the token is kept for one more look.
                (
                    Reply::Refused(Refusal {
                        kind: RefusalKind::Throttled | RefusalKind::Rejected,
                        ..
                    }),
                    Phase::Launching,
                ) if member.in_doubt => {
                    (member.call, member.in_doubt) = (Call::Unsure(self.now), false)
                }
                (Reply::Refused(refusal), Phase::Launching) => self.refuse_launch(index, refusal),
                (Reply::Unknown, Phase::Launching) => member.lose_outcome(self.now),
                (Reply::Terminated, _) => {
                    member.terminate_at = self.now + TERMINATE_PATIENCE;
                    let news = format!("terminated: {}", member.reason);
                    self.report(index, EventKind::Terminated, news);
                }
                (Reply::Refused(refusal), _) => {
                    (member.call, member.terminate_at) = (Call::Due, self.now + TERMINATE_RETRY);
                    self.step.status.trouble =
                        Some(format!("the cloud refused a termination: {refusal}"));
                }
                (Reply::Unknown | Reply::Launched(_), _) => member.call = Call::Unsure(self.now),
            }
        }
    }

    pub(super) fn confirm_launch(&mut self, index: usize, machine: &Machine) {
        let pace = &self.input.market.pace;
        let member = &mut self.memory.members[index];
        member.machine = Some(machine.id.clone());
        (member.phase, member.call, member.known_since) = (Phase::Warming, Call::Done, self.now);
        self.memory.history.launched(&member.pool, member.lifecycle, self.now, pace);
        (self.memory.rejections, self.memory.last_launch) = (None, Some(self.now));
        self.memory.over_quota = None;
        let news = format!("launched as {}: {}", machine.id, member.reason);
        self.report(index, EventKind::Launched, news);
        self.update_from(index, machine);
    }

    fn refuse_launch(&mut self, index: usize, refusal: &Refusal) {
        let pace = &self.input.market.pace;
        let member = &self.memory.members[index];
        if refusal.kind == RefusalKind::Quota {
            Backoff::record(
                &mut self.memory.over_quota,
                member.launched_at,
                self.now,
                refusal.to_string(),
            );
        }
        let is_news = match refusal.kind {
            RefusalKind::NoCapacity | RefusalKind::Quota => self.memory.history.refused(
                &member.pool,
                member.lifecycle,
                refusal.kind,
                self.now,
                pace,
            ),
            RefusalKind::Throttled | RefusalKind::Rejected => {
                let cause = format!("the cloud refuses to launch: {refusal}");
                let is_news = self.memory.rejections.as_ref().is_none_or(|run| run.cause != cause);
                Backoff::record(&mut self.memory.rejections, member.launched_at, self.now, cause);
                is_news
            }
        };
        if is_news {
            self.report(index, EventKind::Refused, format_args!("was refused: {refusal}"));
        }
        self.memory.members.remove(index);
    }

    pub(super) fn make_calls(&mut self) {
        let mut index = 0;
        while let Some(member) = self.memory.members.get(index) {
            match (member.phase, member.call) {
                (Phase::Launching, Call::Unsure(since)) if !self.has_listing_of(since) => {
                    self.want_listing_of(since)
                }
                // A listing has shown that the lost call did nothing. Should it land after all, the same token
                // makes the two calls one.
                (Phase::Launching, Call::Due | Call::Unsure(_)) => {
                    let sent = self.send_launch(index);
                    if !sent {
                        self.memory.members.remove(index);
                        self.step.next_wake = Some(self.now);
                        continue;
                    }
                }
                (Phase::Draining | Phase::Terminating, _) => self.terminate_when_due(index),
                _ => {}
            }
            index += 1;
        }
    }

    /// Returns false if the launch is no longer wanted.
    fn send_launch(&mut self, index: usize) -> bool {
        let member = &mut self.memory.members[index];
        let wanted = self.goal.target > 0 && member.leaving.is_none();
        let Some(launch) = self.memory.revisions.launch(member.revision).filter(|_| wanted) else {
            return false;
        };
        (member.call, member.launched_at) = (Call::Sent, self.now);
        member.signals = launch.signals;
        self.step.actions.push(Action::Launch {
            member: member.id.clone(),
            pool: member.pool.clone(),
            lifecycle: member.lifecycle,
            launch: lowtide_model::Launch {
                inheritance: self.memory.seats.inheritance(&member.id),
                ..launch.clone()
            },
        });
        true
    }

    fn terminate_when_due(&mut self, index: usize) {
        if self.memory.members[index].phase == Phase::Draining && !self.see_off(index) {
            return;
        }
        let member = &self.memory.members[index];
        let due = match (member.phase, member.call) {
            (Phase::Draining, _) => self.now,
            (_, Call::Due) => member.terminate_at,
            (_, Call::Unsure(since)) => {
                self.want_listing_of(since);
                since + TERMINATE_RETRY
            }
            (_, Call::Done) => {
                let (known_since, patience_ends) = (member.known_since, member.terminate_at);
                self.want_listing_of(known_since);
                if !(self.reached(patience_ends) && self.has_listing_of(patience_ends)) {
                    return;
                }
                patience_ends
            }
            (_, Call::Sent) => return,
        };
        if self.reached(due) {
            let member = &mut self.memory.members[index];
            (member.phase, member.call) = (Phase::Terminating, Call::Sent);
            let terminate = |machine| Action::Terminate { member: member.id.clone(), machine };
            self.step.actions.extend(member.machine.clone().map(terminate));
        }
    }
}
