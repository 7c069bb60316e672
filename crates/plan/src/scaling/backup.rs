//! Sees a scheduled backup image through, across failures and restarts.

use std::time::Duration;

use lowtide_model::{EventKind, MachineId, Span, Task, Time};
use serde::{Deserialize, Serialize};

use super::Pass;

/// Longer than any call, so two are never under way.
const RETRY: Duration = Duration::from_mins(6);
const PATIENCE: Duration = Duration::from_hours(1);

/// Asking again for the same run makes no second image.
#[derive(Clone, Debug, PartialEq)]
pub struct BackUp {
    pub run: Time,
    pub machine: MachineId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BackupOutcome {
    pub request: BackUp,
    /// The image, or why there is none.
    pub image: Result<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pending {
    run: Time,
    next_try: Time,
    give_up_at: Time,
}

impl Pass<'_> {
    pub(super) fn begin_backup(&mut self, run: Time) {
        let now = self.input.now;
        self.memory.backup = Some(Pending { run, next_try: now, give_up_at: now + PATIENCE });
    }

    pub(super) fn back_up(&mut self) {
        let failure = self.input.backup.and_then(|outcome| outcome.image.as_ref().err());
        let is_wanted = self.input.fleet.schedule.tasks.iter().any(|(_, it)| *it == Task::BackUp);
        if !is_wanted {
            return self.memory.backup = None;
        }
        self.step.trouble = failure.map(|cause| format!("its last backup image failed: {cause}"));
        let Some(mut pending) = self.memory.backup.take() else { return };
        let (now, run) = (self.input.now, pending.run);
        if let Some(BackupOutcome { request, image: Ok(image) }) = self.input.backup
            && request.run == run
        {
            let message = format!("image {image} is being made of {}", request.machine);
            return self.announce(EventKind::BackedUp, message);
        }
        if now >= pending.next_try {
            let oldest = self.serving().find_map(|member| member.machine.clone());
            if now >= pending.give_up_at {
                let cause = failure.map_or("no machine was serving", String::as_str);
                let message = format!(
                    "no backup image was made for {run} within {}: {cause}",
                    Span(PATIENCE)
                );
                return self.announce(EventKind::Skipped, message);
            } else if let Some(machine) = oldest {
                self.step.backup = Some(BackUp { run, machine });
                pending.next_try = now + RETRY;
            }
        }
        self.wake_by(if pending.next_try > now { pending.next_try } else { pending.give_up_at });
        self.memory.backup = Some(pending);
    }
}
