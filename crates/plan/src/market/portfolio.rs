//! Finds the mix of machines with the lowest sum of price and expected outage.
//!
//! An outage comes when a loss takes more than the spare capacity. So a fleet with no spare does best in one steady
//! pool, and a fleet with spares does best with no more than the spare in any one. Both are tried, for several spares.

use lowtide_model::{Lifecycle, Orientation, Zone};

use super::{
    board::{Board, Slot},
    fill::Recipe,
};

/// The share of the bill that is worth paying to be in one pool fewer, while nothing has been lost to go by.
const UNTESTED_RISK: f64 = 0.03;

/// How many machines to have in each of a board's slots.
pub(super) type Counts = Vec<u32>;

struct Ranked {
    flaws: [u32; 4],
    value: f64,
    counts: Counts,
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
        let mut candidates = vec![self.complete(&base, Recipe::PLAIN, |_| true)];
        if self.units(&candidates[0]) > position.target {
            // The cheapest units need not add up to the target, where those of one weight do.
            let mut weights: Vec<u32> = self.slots.iter().map(|slot| slot.weight).collect();
            weights.sort_unstable();
            weights.dedup();
            let only = |weight| {
                self.complete(&base, Recipe::PLAIN, |slot| slot.weight == weight || slot.held > 0)
            };
            candidates.extend(weights.into_iter().map(only));
        }
        // What is held comes first, and so wins a tie.
        let mut best =
            candidates.into_iter().fold(self.rank(held), |best, counts| self.better(best, counts));
        let unit_cost = |slot: &Slot| slot.keep_cost.min(slot.buy_cost) / f64::from(slot.weight);
        let cheapest_unit = self.slots.iter().map(unit_cost).fold(f64::INFINITY, f64::min);
        for spare in self.spares() {
            if cheapest_unit * (f64::from(position.target) + f64::from(spare)) >= best.value {
                break;
            }
            for covered in [false, true] {
                best = self.better(best, self.complete(&base, Recipe { spare, covered }, |_| true));
            }
        }
        best.counts
    }

    fn rank(&self, counts: Counts) -> Ranked {
        Ranked { flaws: self.flaws(&counts), value: self.value(&counts), counts }
    }

    fn better(&self, best: Ranked, counts: Counts) -> Ranked {
        let rival = self.rank(counts);
        if (rival.flaws, rival.value) < (best.flaws, best.value) { rival } else { best }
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
    pub fn risk(&self, slot: &Slot, count: u32, spare: u32) -> f64 {
        let units = slot.units(count);
        if units <= spare || !slot.is_spot() || self.outage_cost == 0.0 {
            return 0.0;
        }
        if !self.outlook.has_seen_loss() {
            return UNTESTED_RISK * self.spot_unit * f64::from(self.position.target);
        }
        // The chance that a loss takes more than the spare, were its depth a power law with the mean seen so far.
        let beyond_the_first = (f64::from(spare / slot.weight) - 0.5).max(0.0);
        let uncovered = 1.0 - beyond_the_first / f64::from((count - 1).max(1));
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
            self.fill_by_rank(&mut counts, missing, Recipe::PLAIN, in_zone);
        }
        // The others make up for a zone that has nothing to sell.
        self.fill_floor(&mut counts, position.on_demand_floor, |_| true);
        self.complete(&counts, Recipe::PLAIN, |_| true)
    }
}
