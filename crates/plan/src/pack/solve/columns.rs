//! Column generation: a linear program chooses how often to use each bin pattern, and its dual prices suggest better
//! patterns. Whole bins are taken from its solution, and it is solved again for the rest.

use rand::RngExt;

use super::{
    Bin, CLOSE_ENOUGH, Contents, Solver,
    simplex::{Column, Simplex},
    worth,
};

/// A pattern is added when its items are worth this many times its price.
const WORTHWHILE: f64 = 1.0002;
/// The search for patterns ends after so many rounds in a row that gain next to nothing.
const STALE_ROUNDS: u32 = 12;
/// Each such round makes the next try harder, up to this many times.
const MOST_ZEAL: u32 = 4;
const SEARCH_STEPS: u32 = 400;

struct Relaxation {
    /// Each pattern in use, and how often.
    bins: Vec<(Bin, f64)>,
    cost: f64,
    duals: Vec<f64>,
}

impl Solver<'_> {
    /// Improves on `start`. Also corrects `values`, and raises `floor` to the program's cost.
    pub(super) fn by_columns(
        &mut self,
        values: &mut [f64],
        floor: &mut f64,
        start: Vec<Bin>,
        work: f64,
    ) -> Vec<Bin> {
        let until = self.filler.work + work;
        let mut demand = self.everything();
        let mut best = start;
        let mut patterns = best.clone();
        patterns.dedup_by(|a, b| a.kind == b.kind && a.items == b.items);
        let mut fixed: Vec<Bin> = Vec::new();

        while !demand.is_empty() && self.filler.work < until {
            let share = if fixed.is_empty() { 0.5 } else { 0.12 };
            let deadline = self.filler.work + (until - self.filler.work) * share;
            let relaxed = self.relax(&demand, &mut patterns, deadline);
            if fixed.is_empty() {
                // A program that was cut short says nothing of what is possible.
                if self.filler.work < deadline {
                    *floor = relaxed.cost.max(*floor);
                }
                for (value, dual) in values.iter_mut().zip(&relaxed.duals) {
                    *value = 0.1 * *value + 0.9 * dual;
                }
            }
            let before = fixed.len();
            self.take_whole_bins(relaxed.bins, &mut fixed);
            if fixed.len() == before {
                break;
            }

            demand.iter_mut().for_each(|(item, count)| *count = self.filler.left[*item]);
            demand.retain(|&(_, count)| count > 0);
            let rest = self.in_sequence(&demand, values, work / 100.0);
            if self.price(&fixed) + self.price(&rest) < self.price(&best) {
                best = fixed.iter().chain(&rest).cloned().collect();
            }
            patterns.extend(rest);
            if self.price(&best) <= *floor * CLOSE_ENOUGH {
                break;
            }
        }
        best
    }

    /// Takes every whole use of a pattern or, where there is none, the one nearest to whole.
    fn take_whole_bins(&mut self, mut bins: Vec<(Bin, f64)>, fixed: &mut Vec<Bin>) {
        bins.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (rank, (pattern, amount)) in bins.iter().enumerate() {
            for _ in 0..((amount + 0.02) as usize).max(usize::from(rank == 0)) {
                let items = self.still_wanted(pattern);
                let Some(kind) = self.filler.cheapest_for(&items).filter(|_| !items.is_empty())
                else {
                    break;
                };
                items.iter().for_each(|&(item, count)| self.filler.left[item] -= count);
                fixed.push(Bin { kind, items });
            }
        }
    }

    fn still_wanted(&self, pattern: &Bin) -> Contents {
        let capped = pattern.items.iter().map(|&(id, count)| (id, count.min(self.filler.left[id])));
        capped.filter(|&(_, count)| count > 0).collect()
    }

    /// Solves the program for `demand`, starting from `patterns`, and leaves there those worth keeping.
    fn relax(
        &mut self,
        demand: &[(usize, u32)],
        patterns: &mut Vec<Bin>,
        until: f64,
    ) -> Relaxation {
        self.filler.left.fill(0);
        let mut row_of = vec![0; self.items.len()];
        for (row, &(item, count)) in demand.iter().enumerate() {
            (self.filler.left[item], row_of[item]) = (count, row);
        }
        let active: Vec<usize> = demand.iter().map(|&(item, _)| item).collect();
        let kinds = self.kinds;
        let column = |bin: &Bin| Column {
            price: kinds[bin.kind].price,
            rows: bin.items.iter().map(|&(item, count)| (row_of[item], count.into())).collect(),
        };

        // One entry for each of the program's columns; a surplus has no pattern.
        let mut known: Vec<Option<Bin>> =
            active.iter().map(|&item| self.best_alone(item)).collect();
        let alone =
            known.iter().flatten().map(|bin| (kinds[bin.kind].price, bin.items[0].1.into()));
        let counts: Vec<f64> = demand.iter().map(|&(_, count)| count.into()).collect();
        let mut program = Simplex::new(&counts, alone.collect());
        known.resize(program.columns.len(), None);

        let mut fresh: Vec<Bin> = (patterns.drain(..))
            .map(|bin| Bin { kind: bin.kind, items: self.still_wanted(&bin) })
            .filter(|bin| !bin.items.is_empty())
            .collect();
        let mut duals = vec![0.0; self.items.len()];
        let mut merits = vec![f64::INFINITY; kinds.len()];
        let (mut last_cost, mut stale) = (f64::INFINITY, 0);
        for round in 0.. {
            program.columns.extend(fresh.iter().map(column));
            known.extend(fresh.into_iter().map(Some));
            program.optimise(&mut self.filler.work, if round == 0 { f64::INFINITY } else { until });
            active.iter().for_each(|&item| duals[item] = program.duals[row_of[item]].max(0.0));
            stale = if program.cost() > last_cost * 0.9999 { stale + 1 } else { 0 };
            last_cost = program.cost();
            if stale >= STALE_ROUNDS || self.filler.work >= until {
                break;
            }
            fresh = self.better_patterns(&active, &duals, &mut merits, stale.min(MOST_ZEAL));
            if fresh.is_empty() && stale >= MOST_ZEAL {
                break;
            }
        }

        let in_use = program.solution().filter(|&(_, amount)| amount > 1e-4);
        let bins = in_use.filter_map(|(id, amount)| Some((known[id].clone()?, amount))).collect();
        let merit = |bin: &Bin| worth(&bin.items, &duals) / kinds[bin.kind].price;
        let mut ranked: Vec<(f64, Bin)> =
            known.into_iter().flatten().map(|bin| (merit(&bin), bin)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        patterns.extend(ranked.into_iter().take(6 * active.len()).map(|(_, bin)| bin));
        Relaxation { bins, cost: program.cost(), duals }
    }

    fn best_alone(&mut self, item: usize) -> Option<Bin> {
        let kinds = self.kinds;
        let copies =
            (0..kinds.len()).map(|kind| (kind, self.filler.copies_beside(kind, &[], item)));
        let each = |&(kind, copies): &(usize, u32)| kinds[kind].price / f64::from(copies);
        let (kind, copies) = copies.min_by(|a, b| each(a).total_cmp(&each(b)))?;
        Some(Bin { kind, items: vec![(item, copies)] })
    }

    /// `merits` remembers each kind's value for its price, so that hopeless kinds are tried only now and then.
    fn better_patterns(
        &mut self,
        active: &[usize],
        duals: &[f64],
        merits: &mut [f64],
        zeal: u32,
    ) -> Vec<Bin> {
        let mut found = Vec::new();
        for (kind, merit) in merits.iter_mut().enumerate() {
            if *merit < 0.93 && zeal == 0 {
                *merit += 0.01;
                continue;
            }
            let price = self.kinds[kind].price;
            let before = found.len();
            *merit = 0.0;
            for attempt in 0..2 * 3_u32.pow(zeal) {
                let seed = if attempt == 0 { Vec::new() } else { self.random_start(kind, active) };
                let mut bin = self.filler.fill(kind, &seed, active, duals);
                if (0.95 * price..WORTHWHILE * price).contains(&worth(&bin.items, duals)) {
                    bin = self.filler.polish(bin, None, active, duals);
                }
                let value = worth(&bin.items, duals) / price;
                *merit = merit.max(value);
                found.extend((value > WORTHWHILE).then_some(bin));
                // The more a kind has been tried, the closer it must have come.
                if found.len() >= before + 2 || *merit < 1.0 - 0.4 / f64::from(attempt + 2).sqrt() {
                    break;
                }
            }
            if zeal > 0 && (0.8..=WORTHWHILE).contains(merit) {
                let steps = SEARCH_STEPS << zeal;
                let better = self.filler.search(kind, active, duals, price * WORTHWHILE, steps);
                *merit = if better.is_some() { 1.0 } else { *merit };
                found.extend(better);
            }
        }
        found
    }

    /// Some copies of up to two items.
    fn random_start(&mut self, kind: usize, active: &[usize]) -> Contents {
        let mut seed = Contents::new();
        for _ in 0..self.random.random_range(1..=2) {
            let item = active[self.random.random_range(0..active.len())];
            let room = self.filler.copies_beside(kind, &seed, item);
            seed.push((item, self.random.random_range(room.min(1)..=room)));
        }
        seed
    }
}
