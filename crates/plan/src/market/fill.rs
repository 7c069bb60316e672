//! Builds one portfolio greedily, a batch of machines at a time.

use super::{
    board::{Board, Slot},
    portfolio::Counts,
};

/// The most that a new machine may cost extra for being in a zone of its own.
const SPREAD_PREMIUM: f64 = 0.15;
/// Makes the steadier pool win where a spare covers either.
const COVERED_RISK: f64 = 0.02;

/// One way to fill a shortfall.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub spare: u32,
    /// Put no more than the spare in any spot pool.
    pub covered: bool,
}

impl Recipe {
    pub const PLAIN: Self = Self { spare: 0, covered: false };
}

impl Board<'_> {
    pub fn fill_floor(&self, counts: &mut Counts, floor: u32, allows: impl Fn(&Slot) -> bool) {
        let allows = |slot: &Slot| !slot.is_spot() && allows(slot);
        let missing = floor.saturating_sub(self.units_where(counts, allows));
        self.fill(
            counts,
            missing,
            Recipe::PLAIN,
            |slot| {
                if allows(slot) { slot.room() } else { 0 }
            },
        );
    }

    pub fn complete(
        &self,
        base: &Counts,
        recipe: Recipe,
        allows: impl Fn(&Slot) -> bool,
    ) -> Counts {
        let mut counts = base.clone();
        let missing =
            self.position.target.saturating_add(recipe.spare).saturating_sub(self.units(base));
        self.fill_by_rank(&mut counts, missing, recipe, allows);
        counts
    }

    /// On-demand competes with spot on equal terms only where the fleet may take it up and leave it again.
    pub fn fill_by_rank(
        &self,
        counts: &mut Counts,
        missing: u32,
        recipe: Recipe,
        allows: impl Fn(&Slot) -> bool,
    ) {
        let competes = self.on_demand_unit <= self.spot_unit
            || (self.may_fall_back() && self.position.may_return_to_spot);
        let first = |slot: &Slot| {
            if allows(slot) && (competes || slot.is_spot()) { slot.room() } else { 0 }
        };
        let missing = self.fill(counts, missing, recipe, first).saturating_sub(recipe.spare);
        let last_resort =
            |slot: &Slot| match (allows(slot) && !slot.is_spot(), self.may_fall_back()) {
                (true, true) => slot.room(),
                (true, false) => slot.held,
                (false, _) => 0,
            };
        self.fill(counts, missing, recipe, last_resort);
    }

    /// Adds the batch with the lowest cost for each missing unit, until none is missing. Returns what still is.
    fn fill(
        &self,
        counts: &mut Counts,
        mut missing: u32,
        recipe: Recipe,
        most: impl Fn(&Slot) -> u32,
    ) -> u32 {
        while missing > 0 {
            let headroom = self.position.ceiling.saturating_sub(self.units(counts));
            let mut best: Option<((bool, f64), usize, u32)> = None;
            for (index, slot) in self.slots.iter().enumerate() {
                let (have, covered) = (counts[index], recipe.spare / slot.weight);
                let mut top = most(slot).min(have.saturating_add(missing.div_ceil(slot.weight)));
                if recipe.covered && slot.is_spot() {
                    top = top.min(covered);
                }
                if top <= have {
                    continue;
                }
                let (before, crowding) =
                    (self.burden(slot, have, recipe), self.zone_share(counts, slot, recipe));
                // Zones take turns in small batches.
                let step = crowding
                    .map_or(top, |_| have + (self.position.target / slot.weight / 8).max(1));
                let mut stops = [
                    slot.held - slot.hinted,
                    slot.held,
                    covered,
                    slot.fair_share,
                    step,
                    have + missing / slot.weight,
                    top,
                ];
                stops = stops.map(|stop| stop.min(top));
                for (nth, &count) in stops.iter().enumerate() {
                    if count <= have || stops[..nth].contains(&count) {
                        continue;
                    }
                    let added = slot.units(count - have);
                    let bought = f64::from(count.saturating_sub(slot.held.max(have)));
                    let premium = crowding.map_or(0.0, |share| {
                        let share = share
                            + f64::from(added - slot.weight)
                                / f64::from(self.position.target)
                                / 2.0;
                        SPREAD_PREMIUM * share * bought * slot.buy_cost
                    });
                    let cost = (self.burden(slot, count, recipe) - before + premium)
                        / f64::from(added.min(missing));
                    if best.is_none_or(|((over, lowest), ..)| {
                        (added > headroom, cost) < (over, lowest * (1.0 - 1e-9))
                    }) {
                        best = Some(((added > headroom, cost), index, count));
                    }
                }
            }
            let Some((_, index, count)) = best else { break };
            missing = missing.saturating_sub(self.slots[index].units(count - counts[index]));
            counts[index] = count;
        }
        missing
    }

    fn burden(&self, slot: &Slot, count: u32, recipe: Recipe) -> f64 {
        let covered = if count > 0 { COVERED_RISK * self.outage_cost * slot.hazard } else { 0.0 };
        self.cost(slot, count) + self.risk(slot, count, recipe.spare).max(covered)
    }

    /// The share of the target in a slot's zone, where spreading over zones adds no outages.
    fn zone_share(&self, counts: &[u32], slot: &Slot, recipe: Recipe) -> Option<f64> {
        let spreads = (!slot.is_spot() || self.outage_cost == 0.0)
            && slot.preference == 0.0
            && recipe.spare == 0;
        spreads.then(|| {
            let units = self.units_where(counts, |other| other.pool.zone == slot.pool.zone);
            f64::from(units) / f64::from(self.position.target)
        })
    }
}
