//! Which of a schedule's tasks are due. It goes by the clock, so a stop or a late start loses nothing that still matters.

use std::{fmt::Display, time::Duration};

use lowtide_model::{Schedule, Time, Trigger};
use serde::{Deserialize, Serialize};

/// How far a new or changed schedule looks back for the state that it calls for.
const LOOK_BACK: Duration = Duration::from_hours(7 * 24);
/// A clock that is set back by less than this repeats no run.
const CLOCK_SLACK: Duration = Duration::from_hours(24);
const MOST_REPEATS: usize = 100;

/// What becomes of runs that were not made at their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CatchUp {
    /// The task sets a state, so its latest run holds, even one from before the task was declared.
    State,
    /// Each is made, since each builds on the last.
    Each,
    /// The latest is made, unless it is later than this.
    Within(Duration),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The tasks and the zone that the rest is about.
    followed: String,
    done_until: Time,
    next: Option<Time>,
}

pub struct Run<'a, T> {
    pub at: Time,
    pub trigger: &'a Trigger,
    pub task: &'a T,
    /// Its time has passed for good, and it is only to be reported.
    pub missed: bool,
}

pub struct Due<'a, T> {
    /// The schedule is not the one of the last look, so what that one had set no longer holds.
    pub changed: bool,
    /// By time, and then as they are listed.
    pub runs: Vec<Run<'a, T>>,
}

impl Cursor {
    pub fn next(&self) -> Option<Time> {
        self.next
    }

    pub fn advance<'a, T: Display>(
        &mut self,
        schedule: &'a Schedule<T>,
        catch_up: impl Fn(&T) -> CatchUp,
        now: Time,
    ) -> Due<'a, T> {
        let Schedule { tasks, time_zone: zone } = schedule;
        let name = zone.iana_name().unwrap_or_default();
        let followed: String =
            tasks.iter().map(|(trigger, task)| format!("{task} {trigger} {name};")).collect();
        let changed = followed != self.followed || self.done_until > now + CLOCK_SLACK;
        let mut runs = Vec::new();
        if !changed && self.next.is_none_or(|next| now < next) {
            return Due { changed, runs };
        }
        for (trigger, task) in tasks {
            let rule = catch_up(task);
            let after = match rule {
                _ if !changed => self.done_until,
                CatchUp::State => now - LOOK_BACK,
                _ if self.followed.contains(&format!("{task} {trigger} {name};")) => {
                    self.done_until
                }
                _ => now,
            };
            let count = if rule == CatchUp::Each { MOST_REPEATS } else { 1 };
            let times = trigger.runs_until(now, zone).take(count).take_while(|at| *at > after);
            runs.extend(times.map(|at| {
                let missed = matches!(rule, CatchUp::Within(limit) if now.since(at) > limit);
                Run { at, trigger, task, missed }
            }));
        }
        runs.sort_by_key(|run| run.at);
        let next = tasks.iter().filter_map(|(trigger, _)| trigger.next_after(now, zone)).min();
        *self = Self { followed, done_until: now, next };
        Due { changed, runs }
    }
}
