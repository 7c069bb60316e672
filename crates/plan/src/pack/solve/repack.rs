//! Local search: empties a few bins, packs their items again, and keeps the result unless it costs more.

use std::collections::BTreeMap;

use rand::RngExt;

use super::{Bin, Contents, Solver, worth};

const MOST_BINS: usize = 5;
const WORK_FOR_EACH_ATTEMPT: f64 = 20_000.0;
/// The search gives up after this many fruitless attempts in a row for each item in a bin.
const PATIENCE: usize = 30;

impl Solver<'_> {
    /// Stops once the bins cost no more than `goal`, or the work done reaches `until`.
    pub(super) fn repack(&mut self, bins: &mut Vec<Bin>, values: &[f64], goal: f64, until: f64) {
        let mut price = self.price(bins);
        let mut shaken = values.to_vec();
        let patience = PATIENCE * bins.iter().map(|bin| bin.items.len()).sum::<usize>();
        let mut fruitless = 0;
        while price > goal && self.filler.work < until && fruitless < patience {
            let mut emptied = Vec::new();
            for drawn in 0..self.random.random_range(1..=MOST_BINS).min(bins.len()) {
                let at = self.wasteful(bins, values, if drawn == 0 { 8 } else { 2 });
                emptied.push(bins.swap_remove(at));
            }
            let mut demand = BTreeMap::new();
            for &(item, count) in emptied.iter().flat_map(|bin| &bin.items) {
                *demand.entry(item).or_default() += count;
            }
            let demand: Contents = demand.into_iter().collect();
            let noise: f64 = self.random.random_range(0.0..0.2);
            for &(item, _) in &demand {
                shaken[item] = values[item] * (1.0 + noise * self.random.random_range(-1.0..1.0));
            }

            let packed = self.in_sequence(&demand, &shaken, WORK_FOR_EACH_ATTEMPT);
            let saving = self.price(&emptied) - self.price(&packed);
            fruitless = if saving > 0.0 { 0 } else { fruitless + 1 };
            price -= saving.max(0.0);
            bins.extend(if saving >= 0.0 { packed } else { emptied });
            self.filler.work += 100.0;
        }
    }

    /// The most wasteful of a few bins drawn at random.
    fn wasteful(&mut self, bins: &[Bin], values: &[f64], draws: usize) -> usize {
        let kinds = self.kinds;
        let waste = |at: usize| kinds[bins[at].kind].price - worth(&bins[at].items, values);
        let drawn = (0..draws).map(|_| self.random.random_range(0..bins.len()));
        drawn.max_by(|&a, &b| waste(a).total_cmp(&waste(b))).unwrap_or(0)
    }
}
