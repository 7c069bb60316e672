//! How the planners that come before this one move a fleet's target and its bounds.

use lowtide_model::{Capacity, Fleet};
use serde::{Deserialize, Serialize};

use super::{Demand, Goal, Memory};

/// The least and the most capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Steering {
    /// For the next step: a target, and who set it.
    pub order: Option<(u32, String)>,
    /// Bounds that stand in for the declared ones, until those change.
    moved: Option<Moved>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Moved {
    from: Bounds,
    to: Bounds,
}

impl From<&Capacity> for Bounds {
    fn from(capacity: &Capacity) -> Self {
        Self { min: capacity.min, max: capacity.max }
    }
}

impl Steering {
    pub fn follow(&mut self, fleet: &Fleet) {
        self.moved.take_if(|moved| moved.from != Bounds::from(&fleet.capacity));
    }
}

impl Memory {
    pub fn bounds(&self, fleet: &Fleet) -> Bounds {
        let declared = Bounds::from(&fleet.capacity);
        self.steering.moved.filter(|moved| moved.from == declared).map_or(declared, |it| it.to)
    }

    pub(crate) fn move_bounds(&mut self, fleet: &Fleet, to: Bounds) {
        let from = Bounds::from(&fleet.capacity);
        self.steering.moved = (from != to).then_some(Moved { from, to });
    }

    /// The target of the last step, whether or not the fleet sleeps.
    pub(crate) fn last_target(&self) -> u32 {
        self.target.awake
    }

    /// The target that the next step will have while awake, if it is asked for `wanted` or else as things stand.
    pub(crate) fn next_target(&self, fleet: &Fleet, demand: Demand, wanted: Option<u32>) -> u32 {
        let wanted = wanted.unwrap_or_else(|| self.wish(fleet, demand).0);
        Goal::new(fleet, self.bounds(fleet), demand.rule(), wanted).target
    }

    pub(crate) fn steer(&mut self, target: u32, cause: String) {
        self.steering.order = Some((target, cause));
    }
}
