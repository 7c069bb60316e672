//! What a fleet has learned of its pools.

use std::time::Duration;

use lowtide_model::{Lifecycle, Pool, RefusalKind, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    setbacks: Vec<(Pool, Lifecycle, Time)>,
    pub(super) boot: Option<Duration>,
}

impl History {
    pub(crate) fn launched(&mut self, pool: &Pool, lifecycle: Lifecycle, _now: Time) {
        self.setbacks.retain(|(other, kind, _)| (other, *kind) != (pool, lifecycle));
    }

    /// Returns whether this is news, so that a pool that stays full is reported once.
    pub(crate) fn refused(
        &mut self,
        pool: &Pool,
        lifecycle: Lifecycle,
        _kind: RefusalKind,
        now: Time,
    ) -> bool {
        let news = self.last_setback(pool, lifecycle).is_none();
        self.launched(pool, lifecycle, now);
        self.setbacks.push((pool.clone(), lifecycle, now));
        news
    }

    /// The cloud took a spot machine back, or gave notice that it will. Called once for each machine.
    pub(crate) fn interrupted(&mut self, pool: &Pool, _launched_at: Time, now: Time) {
        self.refused(pool, Lifecycle::Spot, RefusalKind::NoCapacity, now);
    }

    pub(crate) fn hinted(&mut self, pool: &Pool, launched_at: Time, now: Time) {
        self.interrupted(pool, launched_at, now);
    }

    pub(crate) fn booted(&mut self, took: Duration) {
        self.boot = Some(took);
    }

    pub(super) fn last_setback(&self, pool: &Pool, lifecycle: Lifecycle) -> Option<Time> {
        self.setbacks
            .iter()
            .find(|(other, kind, _)| (other, *kind) == (pool, lifecycle))
            .map(|(.., at)| *at)
    }
}
