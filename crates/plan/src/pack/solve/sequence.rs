//! Packs one bin after another, each built around the most valuable item left.

use rand::RngExt;

use super::{Bin, Contents, Solver, worth};

/// With more distinct items than this left, a bin chooses among a sample.
const SAMPLE: usize = 64;
const FAVOURITES: usize = 12;
const LESSONS: usize = 6;

impl Solver<'_> {
    /// Packs several times. After each, the items of wasteful bins gain value, so that they are placed with more care.
    pub(super) fn by_learning(&mut self, values: &mut [f64], work: f64) -> Vec<Bin> {
        let until = self.filler.work + work;
        let mut best: Option<(Vec<Bin>, Vec<f64>)> = None;
        let mut taught = values.to_vec();
        while best.is_none() || self.filler.work < until {
            let bins = self.in_sequence(&self.everything(), &taught, work / LESSONS as f64);
            let used = taught.clone();
            for bin in &bins {
                let markup = self.kinds[bin.kind].price / worth(&bin.items, &used);
                for &(item, count) in &bin.items {
                    let share = f64::from(count) / f64::from(self.items[item].count);
                    taught[item] += 0.5 * share * used[item] * (markup - 1.0);
                }
            }
            if best.as_ref().is_none_or(|(best, _)| self.price(&bins) < self.price(best)) {
                best = Some((bins, used));
            }
        }
        let (bins, used) = best.unwrap_or_default();
        values.copy_from_slice(&used);
        bins
    }

    /// Packs `demand`, spreading about `work` over its bins. All values must be above zero.
    pub(super) fn in_sequence(
        &mut self,
        demand: &[(usize, u32)],
        values: &[f64],
        work: f64,
    ) -> Vec<Bin> {
        demand.iter().for_each(|&(item, count)| self.filler.left[item] = count);
        let mut active: Vec<usize> = demand.iter().map(|&(item, _)| item).collect();
        let mut anchors = active.clone();
        anchors.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        let mut value_left = worth(demand, values);
        let work_for_value = work / value_left;
        let dearest = self.kinds[self.kinds.len() - 1].price;
        let mut distinct_left = active.len();

        let (mut bins, mut price) = (Vec::new(), 0.0);
        // The cheapest way seen to end early: its price, the bins before it, and one bin for all the rest.
        let mut ending: Option<(f64, usize, Bin)> = None;
        for anchor in anchors {
            while self.filler.left[anchor] > 0 {
                if active.len() <= 8 * SAMPLE || active.len() > distinct_left + distinct_left / 4 {
                    active.retain(|&item| self.filler.left[item] > 0);
                }
                if active.len() <= 8 * SAMPLE && value_left < 2.0 * dearest {
                    let rest: Contents =
                        active.iter().map(|&id| (id, self.filler.left[id])).collect();
                    if let Some(last) = self.filler.all_in_one(rest) {
                        let total = price + self.kinds[last.kind].price;
                        if ending.as_ref().is_none_or(|(least, ..)| total < *least) {
                            ending = Some((total, bins.len(), last));
                        }
                    }
                }

                let bin = self.best_bin(anchor, &mut active, values, work_for_value);
                let times =
                    bin.items.iter().map(|&(item, count)| self.filler.left[item] / count).min();
                let times = times.unwrap_or(1);
                for &(item, count) in &bin.items {
                    self.filler.left[item] -= count * times;
                    distinct_left -= usize::from(self.filler.left[item] == 0);
                }
                value_left -= worth(&bin.items, values) * f64::from(times);
                price += self.kinds[bin.kind].price * f64::from(times);
                self.filler.work += f64::from(times);
                bins.extend(std::iter::repeat_n(bin, times as usize));
            }
        }
        if let Some((_, before, last)) = ending.filter(|(total, ..)| *total <= price) {
            bins.truncate(before);
            bins.push(last);
        }
        bins
    }

    /// Tries kinds for as long as the bin's share of the work lasts.
    fn best_bin(
        &mut self,
        anchor: usize,
        active: &mut [usize],
        values: &[f64],
        work_for_value: f64,
    ) -> Bin {
        let (kinds, item) = (self.kinds, &self.items[anchor]);
        let start = self.filler.work;
        let candidates = self.sample(active);
        let mut untried: Vec<usize> =
            (0..kinds.len()).filter(|&id| kinds[id].holds(item)).collect();
        self.filler.work += kinds.len() as f64 / 4.0;
        let favourites = self.favourites.iter().rev().copied();
        let mut favourites: Vec<usize> = favourites.filter(|&id| kinds[id].holds(item)).collect();

        let seed = [(anchor, 1)];
        let merit = |bin: &Bin| worth(&bin.items, values) / kinds[bin.kind].price;
        let mut best = self.filler.fill(untried.remove(0), &seed, candidates, values);
        for attempt in 0.. {
            let allowed = work_for_value * worth(&best.items, values);
            if untried.is_empty() || (attempt >= 3 && self.filler.work - start > allowed) {
                break;
            }
            let favourite = if attempt % 3 == 2 { None } else { favourites.pop() };
            let at =
                favourite.and_then(|id| untried.binary_search(&id).ok()).unwrap_or_else(|| {
                    // Small kinds are quick to try, so they are tried more.
                    let draw: f64 = self.random.random();
                    (draw * draw * untried.len() as f64) as usize
                });
            let bin = self.filler.fill(untried.remove(at), &seed, candidates, values);
            if merit(&bin) > merit(&best) {
                best = bin;
            }
        }

        let mut best = self.filler.polish(best, Some(anchor), candidates, values);
        if let Some(kind) = self.filler.cheapest_for(&best.items) {
            best = self.filler.fill(kind, &best.items, candidates, values);
        }
        self.favourites.retain(|&kind| kind != best.kind);
        self.favourites.insert(0, best.kind);
        self.favourites.truncate(FAVOURITES);
        best
    }

    fn sample<'s>(&mut self, active: &'s mut [usize]) -> &'s [usize] {
        if active.len() <= 2 * SAMPLE {
            return active;
        }
        for at in 0..SAMPLE {
            active.swap(at, self.random.random_range(at..active.len()));
        }
        self.filler.work += SAMPLE as f64;
        &active[..SAMPLE]
    }
}
