//! Finds the mix of machines with the lowest sum of price and expected outage.
//!
//! An outage comes when a loss takes more than the spare capacity. So a fleet with no spare does best in one steady
//! pool, and a fleet with spares does best with no more than the spare in any one. Both are tried, for several spares.

use lowtide_model::{Lifecycle, Orientation, Zone};

use super::board::{Board, Slot};

/// The most that a new machine may cost extra for being in a zone of its own.
const SPREAD_PREMIUM: f64 = 0.15;
/// Makes the steadier pool win where a spare covers either.
const COVERED_RISK: f64 = 0.02;

/// How many machines to have in each of a board's slots.
pub(super) type Counts = Vec<u32>;

/// One way to fill a shortfall.
#[derive(Clone, Copy)]
struct Recipe {
    spare: u32,
    /// Put no more than the spare in any spot pool.
    covered: bool,
}

impl Board<'_> {
    pub fn best_portfolio(&self) -> Counts {
        let position = self.position;
        if position.strategy.orientation == Orientation::EqualZones {
            return self.equal_zones();
        }
        let mut base = self.pinned();
        self.fill_floor(&mut base, position.on_demand_floor, |_| true);
        let held: Counts = self.slots.iter().map(|slot| slot.held).collect();
        let plain = Recipe { spare: 0, covered: false };
        let mut candidates = vec![self.complete(&base, plain, |_| true)];
        if self.units(&candidates[0]) > position.target {
            // The cheapest units need not add up to the target, where those of one weight do.
            let mut weights: Vec<u32> = self.slots.iter().map(|slot| slot.weight).collect();
            weights.sort_unstable();
            weights.dedup();
            let only =
                |weight| self.complete(&base, plain, |slot| slot.weight == weight || slot.held > 0);
            candidates.extend(weights.into_iter().map(only));
        }
        for spare in self.spares() {
            let recipes = [false, true].map(|covered| Recipe { spare, covered });
            candidates.extend(recipes.map(|recipe| self.complete(&base, recipe, |_| true)));
        }
        // What is held comes first, and so wins a tie.
        let ranked = [held]
            .into_iter()
            .chain(candidates)
            .map(|counts| (self.flaws(&counts), self.value(&counts), counts));
        ranked.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map_or(base, |best| best.2)
    }

    pub fn units(&self, counts: &[u32]) -> u32 {
        self.units_where(counts, |_| true)
    }

    pub fn units_where(&self, counts: &[u32], picks: impl Fn(&Slot) -> bool) -> u32 {
        let picked = self.slots.iter().zip(counts).filter(|(slot, _)| picks(slot));
        picked.fold(0, |sum, (slot, &count)| sum.saturating_add(slot.units(count)))
    }

    /// The price of a portfolio with its expected outages.
    pub fn value(&self, counts: &[u32]) -> f64 {
        let spare = self.units(counts).saturating_sub(self.position.target);
        let used = || self.slots.iter().zip(counts).filter(|(_, count)| **count > 0);
        let mut value: f64 = used()
            .map(|(slot, &count)| self.cost(slot, count) + self.risk(slot, count, spare))
            .sum();
        if self.outage_cost > 0.0 {
            let covered =
                || used().filter(|(slot, count)| slot.hazard > 0.0 && slot.units(**count) <= spare);
            for (index, (a, &in_a)) in covered().enumerate() {
                for (b, &in_b) in covered().skip(index + 1) {
                    if a.units(in_a).saturating_add(b.units(in_b)) > spare {
                        value += self.outage_cost
                            * self.outlook.shared(a.pool, b.pool)
                            * a.hazard.min(b.hazard);
                    }
                }
            }
        }
        value
    }

    /// The expected cost of the outages that one pool causes alone.
    fn risk(&self, slot: &Slot, count: u32, spare: u32) -> f64 {
        let units = slot.units(count);
        if units <= spare {
            return 0.0;
        }
        // The chance that a loss takes more than the spare, were its depth a power law with the mean seen so far.
        let uncovered = 1.0 - f64::from(spare) / f64::from(units);
        self.outage_cost * slot.hazard * uncovered.powf(1.0 / self.outlook.depth() - 1.0)
    }

    /// The rules that a portfolio breaks, the gravest first.
    fn flaws(&self, counts: &[u32]) -> [u32; 4] {
        let position = self.position;
        let (units, on_demand) =
            (self.units(counts), self.units_where(counts, |slot| !slot.is_spot()));
        let unwanted = if self.may_fall_back() {
            0
        } else {
            on_demand.saturating_sub(position.on_demand_floor)
        };
        [
            position.target.saturating_sub(units),
            position.on_demand_floor.saturating_sub(on_demand),
            units.saturating_sub(position.ceiling),
            unwanted,
        ]
    }

    /// The amounts of spare capacity that are worth weighing.
    fn spares(&self) -> Vec<u32> {
        let position = self.position;
        if self.outage_cost == 0.0 || !self.outlook.has_seen_loss() || !position.may_act_on_hints {
            return Vec::new();
        }
        let machine = self.slots.iter().map(|slot| slot.weight).min().unwrap_or(1);
        let (target, room) = (position.target, position.ceiling.saturating_sub(position.target));
        let few = [1, 2, 3].map(|count| machine.saturating_mul(count));
        let shares = [16, 8, 4, 3, 2, 1].map(|parts| target.div_ceil(parts));
        let mut spares: Vec<u32> =
            few.into_iter().chain(shares).map(|spare| spare.min(room)).collect();
        spares.retain(|&spare| spare >= machine && spare <= target.max(machine));
        spares.sort_unstable();
        spares.dedup();
        spares
    }

    /// The machines that may not be exchanged now, as far as the target needs them.
    fn pinned(&self) -> Counts {
        let position = self.position;
        let mut counts = vec![0; self.slots.len()];
        // The floor has the first claim, whatever it displaces.
        let (mut left, mut spot_left) =
            (position.target, position.target - position.on_demand_floor);
        let pins = [
            (Lifecycle::OnDemand, !position.may_return_to_spot),
            (Lifecycle::Spot, !position.may_move_between_pools),
        ];
        for (lifecycle, _) in pins.into_iter().filter(|(_, pinned)| *pinned) {
            for &home in
                self.homes.iter().rev().filter(|&&home| self.slots[home].lifecycle == lifecycle)
            {
                let slot = &self.slots[home];
                let is_free =
                    slot.is_spot() && (spot_left == 0 || counts[home] + slot.hinted >= slot.held);
                if left > 0 && !is_free {
                    counts[home] += 1;
                    left = left.saturating_sub(slot.weight);
                    spot_left =
                        spot_left.saturating_sub(if slot.is_spot() { slot.weight } else { 0 });
                }
            }
        }
        counts
    }

    /// Gives each zone the same capacity, with the on-demand share of each worked out by itself.
    fn equal_zones(&self) -> Counts {
        let position = self.position;
        let held: Counts = self.slots.iter().map(|slot| slot.held).collect();
        let mut zones: Vec<&Zone> =
            position.choices.iter().map(|choice| &choice.pool.zone).collect();
        zones.dedup();
        // A remainder stays where it is.
        zones.sort_by_cached_key(|&zone| {
            std::cmp::Reverse(self.units_where(&held, |slot| slot.pool.zone == *zone))
        });
        let plain = Recipe { spare: 0, covered: false };
        let mut counts = self.pinned();
        for (index, &zone) in zones.iter().enumerate() {
            let part = |total: u32| total.saturating_sub(index as u32).div_ceil(zones.len() as u32);
            let in_zone = |slot: &Slot| slot.pool.zone == *zone;
            let elsewhere = self.units_where(&counts, |slot| !in_zone(slot));
            let share = part(position.target).min(position.target.saturating_sub(elsewhere));
            let floor = position
                .strategy
                .mix
                .on_demand_floor(share)
                .max(part(position.on_demand_floor).min(share));
            self.fill_floor(&mut counts, floor, in_zone);
            let missing = share.saturating_sub(self.units_where(&counts, in_zone));
            self.fill_by_rank(&mut counts, missing, plain, in_zone);
        }
        // The others make up for a zone that has nothing to sell.
        self.fill_floor(&mut counts, position.on_demand_floor, |_| true);
        self.complete(&counts, plain, |_| true)
    }

    fn fill_floor(&self, counts: &mut Counts, floor: u32, allows: impl Fn(&Slot) -> bool) {
        let allows = |slot: &Slot| !slot.is_spot() && allows(slot);
        let missing = floor.saturating_sub(self.units_where(counts, allows));
        self.fill(counts, missing, Recipe { spare: 0, covered: false }, |slot| {
            if allows(slot) { room(slot) } else { 0 }
        });
    }

    fn complete(&self, base: &Counts, recipe: Recipe, allows: impl Fn(&Slot) -> bool) -> Counts {
        let mut counts = base.clone();
        let missing =
            self.position.target.saturating_add(recipe.spare).saturating_sub(self.units(base));
        self.fill_by_rank(&mut counts, missing, recipe, allows);
        counts
    }

    /// On-demand competes with spot on equal terms only where the fleet may take it up and leave it again.
    fn fill_by_rank(
        &self,
        counts: &mut Counts,
        missing: u32,
        recipe: Recipe,
        allows: impl Fn(&Slot) -> bool,
    ) {
        let competes = self.on_demand_unit <= self.spot_unit
            || (self.may_fall_back() && self.position.may_return_to_spot);
        let first =
            |slot: &Slot| if allows(slot) && (competes || slot.is_spot()) { room(slot) } else { 0 };
        let missing = self.fill(counts, missing, recipe, first).saturating_sub(recipe.spare);
        let last_resort =
            |slot: &Slot| match (allows(slot) && !slot.is_spot(), self.may_fall_back()) {
                (true, true) => room(slot),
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
                    (self.burden(slot, have, recipe), self.zone_share(counts, slot));
                let step = have + (self.position.target / slot.weight / 16).max(1);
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
    fn zone_share(&self, counts: &[u32], slot: &Slot) -> Option<f64> {
        let spreads = (!slot.is_spot() || self.outage_cost == 0.0) && slot.preference == 0.0;
        spreads.then(|| {
            let units = self.units_where(counts, |other| other.pool.zone == slot.pool.zone);
            f64::from(units) / f64::from(self.position.target)
        })
    }
}

/// The most machines that a slot can have after this step.
fn room(slot: &Slot) -> u32 {
    if slot.source.is_some() { u32::MAX } else { slot.held }
}
