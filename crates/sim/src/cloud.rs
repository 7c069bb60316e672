//! A cloud whose room follows a trace.
//!
//! When a pool shrinks, the newest machines go first. Each gets the whole notice, so a pool refuses a launch that it
//! could not warn in time.

use std::time::Duration;

use lowtide_model::{Lifecycle, Time};

use crate::{Run, Simulation};

/// One machine's life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rental {
    /// An index into the simulation's pools.
    pub(crate) pool: usize,
    pub lifecycle: Lifecycle,
    pub launched: Time,
    pub ended: Option<Time>,
    /// Set once the cloud has decided to take it back.
    pub reclaim_at: Option<Time>,
}

pub(crate) struct Cloud<'a> {
    simulation: &'a Simulation,
    notice: Duration,
    pub now: Time,
    pub run: Run,
    /// The rentals that have not ended, oldest first.
    pub live: Vec<usize>,
    /// The live spot rentals of each pool, oldest first.
    tenants: Vec<Vec<usize>>,
}

impl<'a> Cloud<'a> {
    pub fn new(simulation: &'a Simulation) -> Self {
        Self {
            simulation,
            notice: simulation.setting.useful_notice(),
            now: Time::EPOCH,
            run: Run::default(),
            live: Vec::new(),
            tenants: vec![Vec::new(); simulation.pools()],
        }
    }

    pub fn is_over(&self) -> bool {
        self.now >= self.simulation.trace.end
    }

    pub fn rental(&self, id: usize) -> &Rental {
        &self.run.rentals[id]
    }

    pub fn is_ready(&self, id: usize) -> bool {
        self.rental(id).launched + self.simulation.setting.boot <= self.now
    }

    /// Returns the new rental's index, unless the pool has no room.
    pub fn launch(&mut self, pool: usize, lifecycle: Lifecycle) -> Option<usize> {
        let id = self.run.rentals.len();
        if lifecycle == Lifecycle::Spot {
            if self
                .outlook(pool)
                .any(|(time, capacity)| self.staying(pool, time).count() >= capacity)
            {
                self.run.refusals += 1;
                return None;
            }
            self.tenants[pool].push(id);
            let units =
                self.simulation.weights[pool].saturating_mul(self.tenants[pool].len() as u32);
            self.run.most_in_one_pool = self.run.most_in_one_pool.max(units);
        }
        self.run.rentals.push(Rental {
            pool,
            lifecycle,
            launched: self.now,
            ended: None,
            reclaim_at: None,
        });
        self.live.push(id);
        Some(id)
    }

    pub fn terminate(&mut self, id: usize) {
        let rental = &mut self.run.rentals[id];
        rental.ended.get_or_insert(self.now);
        self.tenants[rental.pool].retain(|&other| other != id);
        self.live.retain(|&other| other != id);
    }

    /// Moves on to the next tick at which a machine boots, is warned or is lost, or else to `wake`. Returns the lost.
    pub fn advance(&mut self, wake: Option<Time>) -> Vec<usize> {
        let Simulation { trace, setting, .. } = self.simulation;
        let used = || (0..self.tenants.len()).filter(|&pool| !self.tenants[pool].is_empty());
        let warnings = used().filter_map(|pool| {
            let held = self.staying(pool, trace.end).count();
            let later = trace.series[pool].from(self.now + self.notice).iter().skip(1);
            let mut soon = later
                .take_while(|period| wake.is_none_or(|wake| period.start - self.notice <= wake));
            soon.find(|period| (period.capacity as usize) < held)
                .map(|period| period.start - self.notice)
        });
        let milestones = self.live.iter().flat_map(|&id| {
            let rental = self.rental(id);
            [
                Some(rental.launched + setting.boot).filter(|&ready| ready > self.now),
                rental.reclaim_at,
            ]
        });
        let next = warnings.chain(milestones.flatten()).chain(wake).min().unwrap_or(trace.end);
        self.now = setting.on_tick(next).max(self.now + setting.tick).min(trace.end);
        if self.is_over() {
            return Vec::new();
        }
        (0..self.tenants.len()).for_each(|pool| self.warn(pool));
        let is_due = |&id: &usize| self.rental(id).reclaim_at.is_some_and(|at| at <= self.now);
        let lost: Vec<usize> = self.live.iter().copied().filter(is_due).collect();
        lost.iter().for_each(|&id| self.terminate(id));
        lost
    }

    fn warn(&mut self, pool: usize) {
        if self.tenants[pool].is_empty() {
            return;
        }
        for (time, capacity) in self.outlook(pool) {
            for id in self.staying(pool, time).skip(capacity).collect::<Vec<_>>() {
                self.run.rentals[id].reclaim_at = Some(time);
            }
        }
    }

    /// A pool's capacity now, and after each change up to the end of a notice given now.
    fn outlook(&self, pool: usize) -> impl Iterator<Item = (Time, usize)> + use<'a> {
        let (now, horizon) = (self.now, self.now + self.notice);
        let periods = self.simulation.trace.series[pool].from(now).iter();
        periods
            .take_while(move |p| p.start <= horizon)
            .map(move |p| (p.start.max(now), p.capacity as usize))
    }

    /// The pool's machines that are not to be taken back by `time`.
    fn staying(&self, pool: usize, time: Time) -> impl Iterator<Item = usize> {
        self.tenants[pool]
            .iter()
            .copied()
            .filter(move |&id| self.rental(id).reclaim_at.is_none_or(|at| at > time))
    }
}
