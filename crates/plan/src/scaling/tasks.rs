//! Runs a fleet's scheduled tasks.

use std::time::Duration;

use lowtide_model::{EventKind, Process, Resize, SeatVerb, Task};

use super::{Pass, resize::Wish};
use crate::{
    fleet::{Roll, RollState},
    schedule::{CatchUp, Run},
};

/// A roll is set for a quiet hour, and is not made in another.
const ROLL_LATENESS: Duration = Duration::from_hours(1);

fn catch_up(task: &Task) -> CatchUp {
    match task {
        Task::Resize(Resize::By(..) | Resize::ByPercent(..)) => CatchUp::Each,
        Task::Resize(_) => CatchUp::State,
        Task::Roll { .. } | Task::Seats(SeatVerb::Recycle) => CatchUp::Within(ROLL_LATENESS),
        Task::Seats(_) => CatchUp::State,
        Task::BackUp => CatchUp::Within(Duration::MAX),
    }
}

impl Pass<'_> {
    pub(super) fn run_tasks(&mut self) {
        let fleet = self.input.fleet;
        if fleet.suspended.contains(&Process::Scheduling) {
            return;
        }
        let due = self.memory.cursor.advance(&fleet.schedule, catch_up, self.input.now);
        if due.changed {
            self.fleet.move_bounds(fleet, (&fleet.capacity).into());
        }
        for run in due.runs {
            self.run(&run);
        }
        if let Some(next) = self.memory.cursor.next() {
            self.wake_by(next);
            self.step.waiting_on.push(format!("its next scheduled task, at {next}"));
        }
    }

    fn run(&mut self, Run { at, trigger, task, missed }: &Run<Task>) {
        let cause = format!("the task to {task} {trigger}");
        let obstacle = match task {
            _ if *missed => Some("its time has passed".into()),
            Task::Resize(resize) => {
                let Some(mut wish) = self.work_out(resize, None) else { return };
                if self.memory.moved_at.is_some_and(|moved_at| moved_at > *at) {
                    wish = Wish { target: self.target(), ..wish };
                }
                if self.grant(wish, &cause) {
                    self.memory.moved_at = self.memory.moved_at.max(Some(*at));
                }
                if let Some(message) = self.shortfall(wish.target, &cause) {
                    self.announce(EventKind::AtMaximum, message);
                }
                None
            }
            Task::Roll { batch_percent, grace } => self.roll(*batch_percent, *grace).err(),
            Task::Seats(verb) => return self.fleet.seats.scheduled.push(*verb),
            Task::BackUp => return self.begin_backup(*at),
        };
        if let Some(obstacle) = obstacle {
            self.announce(EventKind::Skipped, format!("{cause} was not run for {at}: {obstacle}"));
        }
    }

    fn roll(&mut self, batch_percent: Option<u8>, grace: Option<Duration>) -> Result<(), String> {
        match self.fleet.roll() {
            _ if self.fleet.members.is_empty() => return Err("the fleet has no machines".into()),
            // It would spread the very settings that failed or were taken back.
            Some(Roll { state: RollState::Halted(_), .. } | Roll { undoing: true, .. }) => {
                return Err("the last roll halted or was undone".into());
            }
            _ => {}
        }
        self.fleet.request_roll(self.input.now).map_err(|_| "a roll is under way")?;
        self.fleet.set_roll_batch(batch_percent);
        self.fleet.set_roll_grace(grace);
        Ok(())
    }
}
