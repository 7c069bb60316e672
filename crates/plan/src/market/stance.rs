//! What a fleet is willing to pay for.

use std::time::Duration;

use lowtide_model::{Lifecycle, Orientation};

use super::{Choice, Position, outlook::Outlook};

#[derive(Clone, Copy, Debug)]
pub(super) struct Stance {
    /// A second below the target is as bad as paying for this many seconds of the whole fleet on-demand.
    pub outage: f64,
    /// Losing a machine is as bad as paying for this many boots on-demand, even if nobody notices.
    pub churn: f64,
    /// The share of its price that a running spot machine may be dearer by, before it is swapped for its price alone.
    pub loyalty: f64,
}

impl Stance {
    pub fn of(orientation: Orientation) -> Self {
        let (outage, churn, loyalty) = match orientation {
            Orientation::Cheapest => (1.0, 0.0, 0.0),
            Orientation::Cost => (10.0, 0.5, 0.0),
            Orientation::Balanced => (28.0, 0.5, 1.0 / 3.0),
            Orientation::Availability => (70.0, 3.0, 1.0),
            // Every zone's pool can cause an outage, so the same weight would buy far more on-demand.
            Orientation::EqualZones => (3.0, 0.5, 1.0 / 3.0),
        };
        Self { outage, churn, loyalty }
    }
}

/// A stance applied to one fleet at one moment.
pub(super) struct Terms {
    /// The fleet cannot reach its target without asking pools that it would rather leave alone.
    pub urgent: bool,
    pub loyalty: f64,
    /// Seconds of on-demand that one loss in a pool costs for each machine there.
    pub churn: f64,
    /// The surcharge on a new machine: a swap pays for two machines during a boot and a drain, and must earn that back.
    pub switching: f64,
    pub has_several_spot_pools: bool,
    prefers_zones: bool,
    prefers_types: bool,
}

impl Terms {
    pub fn new(position: &Position, outlook: &Outlook, boot: Duration, urgent: bool) -> Self {
        let stance = Stance::of(position.strategy.orientation);
        let choices = position.choices;
        let overlap = boot + position.drain + outlook.tempo.beats(1);
        let payback = outlook.tempo.beats(90).max(overlap * 8);
        Self {
            urgent,
            loyalty: stance.loyalty,
            churn: stance.churn * outlook.depth() * boot.as_secs_f64(),
            switching: overlap.div_duration_f64(payback),
            has_several_spot_pools: choices.iter().filter(|c| c.spot.is_some()).nth(1).is_some(),
            prefers_zones: tells_apart(choices, |choice| choice.preferred_zone),
            prefers_types: tells_apart(choices, |choice| choice.preferred_spot_type),
        }
    }

    /// The share of the fleet's preferences that a pool meets.
    pub fn preference(&self, choice: &Choice, lifecycle: Lifecycle) -> f64 {
        let is_spot = lifecycle == Lifecycle::Spot;
        if is_spot && choice.on_demand.is_some() && choice.on_demand <= choice.spot {
            return 0.0;
        }
        let prefers_types = self.prefers_types && is_spot;
        let met = u8::from(self.prefers_zones && choice.preferred_zone)
            + u8::from(prefers_types && choice.preferred_spot_type);
        f64::from(met) / f64::from((u8::from(self.prefers_zones) + u8::from(prefers_types)).max(1))
    }
}

fn tells_apart(choices: &[Choice], is_preferred: fn(&Choice) -> bool) -> bool {
    choices.iter().any(is_preferred) && !choices.iter().all(is_preferred)
}
