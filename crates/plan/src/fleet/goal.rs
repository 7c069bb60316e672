//! How much capacity a fleet should have now.

use lowtide_model::{EventKind, Fleet, RuleCapacity};
use serde::{Deserialize, Serialize};

use super::{Demand, Pass};

/// Capacities in the fleet's unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Goal {
    pub target: u32,
    pub on_demand_floor: u32,
    pub ceiling: u32,
}

impl Goal {
    /// A rule can narrow the fleet's bounds, and never widen them.
    pub(crate) fn new(fleet: &Fleet, rule: Option<RuleCapacity>, wanted: u32) -> Self {
        let bounded = |capacity: u32| capacity.max(fleet.capacity.min).min(fleet.capacity.max);
        let target = bounded(rule.map_or(wanted, |rule| wanted.max(rule.min).min(rule.max)));
        let rule_floor = rule.map_or(0, |rule| rule.on_demand.min(target));
        Self {
            target,
            on_demand_floor: fleet.strategy.mix.on_demand_floor(target).max(rule_floor),
            ceiling: bounded(rule.map_or(u32::MAX, |rule| rule.max)),
        }
    }
}

/// The target while awake, with the declared values that it last followed: each applies only when it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    pub awake: u32,
    fleet_desired: Option<u32>,
    rule_desired: Option<u32>,
    asleep: bool,
}

impl Pass<'_> {
    pub(super) fn set_goal(&mut self) {
        let fleet = self.input.fleet;
        let (rule, asleep) = match self.input.demand {
            Demand::Deleted => return self.memory.target.awake = 0,
            Demand::Declared => (None, false),
            Demand::Ruled { capacity, asleep } => (Some(capacity), asleep),
        };
        let was = &self.memory.target;
        let (fleet_desired, rule_desired) = (fleet.capacity.desired, rule.map(|rule| rule.desired));
        let (wanted, cause) = match (rule_desired, fleet_desired) {
            (Some(desired), _) if rule_desired != was.rule_desired || asleep || was.asleep => {
                (desired, "its sleep rule")
            }
            (_, Some(desired)) if fleet_desired != was.fleet_desired => {
                (desired, "its desired capacity")
            }
            (None, Some(desired)) if was.rule_desired.is_some() => {
                (desired, "its desired capacity")
            }
            _ => (was.awake, "its minimum and maximum"),
        };
        let goal = Goal::new(fleet, rule, wanted);
        if goal.target != was.awake {
            self.announce(
                EventKind::Scaled,
                format!("target goes from {} to {}, set by {cause}", was.awake, goal.target),
            );
        }
        self.memory.target = Target { awake: goal.target, fleet_desired, rule_desired, asleep };
        if !asleep {
            self.goal = goal;
        }
    }
}
