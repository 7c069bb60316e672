//! Bin packing with several resources and bins of many sizes and prices.
//!
//! Every item gets a value: what it adds to the cost of a good packing. Bins are then filled to hold the most value for
//! their price. With few distinct items the values are the dual prices of a linear program over bin patterns, whose
//! solution also gives most of the bins (`columns`). With many, they are learned from one packing to the next
//! (`sequence`). Last, a few bins at a time are emptied and packed again (`repack`).

mod columns;
mod filler;
mod repack;
mod sequence;
mod simplex;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use self::{
    filler::Filler,
    simplex::{Column, Simplex},
};
use super::index::{Amounts, add_to, fits};

/// The search's budget, in looks at an item or a kind: so many for each pair of them, within these bounds.
const WORK_FOR_EACH_PAIR: f64 = 3_000.0;
const MOST_WORK: f64 = 40e6;
const LEAST_WORK_FOR_EACH_ITEM: f64 = 1_000.0;
/// The linear program's work grows with the cube of this.
const MOST_ITEMS_FOR_COLUMNS: usize = 150;
/// The search ends this close to the linear program's cost.
const CLOSE_ENOUGH: f64 = 1.002;

/// For some counters: the counter, what the item adds to it, and the most that a bin with the item may reach.
pub type Quotas = Vec<(usize, u32, u32)>;
/// Items, and how many of each.
type Contents = Vec<(usize, u32)>;

/// Some kind must hold one.
pub struct Item {
    pub needs: Amounts,
    pub count: u32,
    /// It goes only in kinds of this set.
    pub set: usize,
    pub quotas: Quotas,
}

#[derive(Clone)]
pub struct Kind {
    pub room: Amounts,
    pub price: f64,
    pub in_set: Vec<bool>,
}

impl Kind {
    fn holds(&self, item: &Item) -> bool {
        self.in_set[item.set] && fits(&item.needs, &self.room)
    }
}

#[derive(Clone)]
pub struct Bin {
    pub kind: usize,
    pub items: Contents,
}

struct Solver<'a> {
    items: &'a [Item],
    /// Cheapest first.
    kinds: &'a [Kind],
    filler: Filler<'a>,
    random: ChaCha8Rng,
    /// The kinds that did best of late, the latest first.
    favourites: Vec<usize>,
}

/// Packs every item. `effort` scales the search, and is usually 1.
pub fn solve(items: &[Item], kinds: &[Kind], effort: f64) -> Vec<Bin> {
    if items.is_empty() {
        return Vec::new();
    }
    let mut total = vec![0.0; items[0].needs.len()];
    items.iter().for_each(|item| add_to(&mut total, &item.needs, item.count.into()));
    let (ids, kinds) = worthwhile(items, kinds, &total);
    let count: f64 = items.iter().map(|item| f64::from(item.count)).sum();
    let work = (count * kinds.len() as f64 * WORK_FOR_EACH_PAIR)
        .min(MOST_WORK)
        .max(items.len() as f64 * LEAST_WORK_FOR_EACH_ITEM)
        * effort;

    let mut solver = Solver {
        items,
        kinds: &kinds,
        filler: Filler::new(items, &kinds),
        random: ChaCha8Rng::seed_from_u64(0),
        favourites: Vec::new(),
    };
    let (mut values, mut floor) = fluid_values(items, &kinds, &total);
    let mut bins = if items.len() <= MOST_ITEMS_FOR_COLUMNS {
        // The more rows the program has, the more it needs a good start.
        let share = 0.5 * items.len() as f64 / MOST_ITEMS_FOR_COLUMNS as f64;
        let start = solver.by_learning(&mut values, work * share * 0.75);
        solver.by_columns(&mut values, &mut floor, start, work * (0.85 - share * 0.5))
    } else {
        solver.by_learning(&mut values, work * 0.75)
    };
    let until = work.max(solver.filler.work + work * 0.1);
    solver.repack(&mut bins, &values, floor * CLOSE_ENOUGH, until);
    bins.iter_mut().for_each(|bin| bin.kind = ids[bin.kind]);
    bins
}

impl Solver<'_> {
    fn price(&self, bins: &[Bin]) -> f64 {
        bins.iter().map(|bin| self.kinds[bin.kind].price).sum()
    }

    fn everything(&self) -> Contents {
        self.items.iter().map(|item| item.count).enumerate().collect()
    }
}

fn worth(contents: &[(usize, u32)], values: &[f64]) -> f64 {
    contents.iter().map(|&(item, count)| values[item] * f64::from(count)).sum()
}

/// The kinds that no cheaper one can replace, with their indexes.
fn worthwhile(items: &[Item], kinds: &[Kind], total: &[f64]) -> (Vec<usize>, Vec<Kind>) {
    let mut used = vec![false; kinds[0].in_set.len()];
    items.iter().for_each(|item| used[item.set] = true);
    let mut by_price: Vec<usize> = (0..kinds.len()).collect();
    by_price.sort_by(|&a, &b| kinds[a].price.total_cmp(&kinds[b].price));
    let mut kept: (Vec<usize>, Vec<Kind>) = Default::default();
    for id in by_price {
        let mut kind = kinds[id].clone();
        kind.in_set.iter_mut().zip(&used).for_each(|(member, used)| *member &= used);
        let usable: Amounts =
            kind.room.iter().zip(total).map(|(room, all)| room.min(*all)).collect();
        let replaces = |other: &Kind| {
            fits(&usable, &other.room) && kind.in_set.iter().zip(&other.in_set).all(|(a, b)| a <= b)
        };
        if !kept.1.iter().any(replaces) && items.iter().any(|item| kind.holds(item)) {
            kept.0.push(id);
            kept.1.push(kind);
        }
    }
    kept
}

/// Each item's cost, and the cost of them all, if items could be poured like a liquid.
fn fluid_values(items: &[Item], kinds: &[Kind], total: &[f64]) -> (Vec<f64>, f64) {
    let wanted: Vec<usize> = (0..total.len()).filter(|&resource| total[resource] > 0.0).collect();
    let share = |amounts: &[f64], row: usize| (amounts[wanted[row]] / total[wanted[row]]).min(1.0);
    let rows = 0..wanted.len();
    let columns = kinds.iter().map(|kind| Column {
        price: kind.price,
        rows: rows.clone().map(|row| (row, share(&kind.room, row))).collect(),
    });
    let alone = |row: usize| {
        let prices = kinds.iter().map(|kind| kind.price / share(&kind.room, row));
        (prices.fold(f64::INFINITY, f64::min), 1.0)
    };
    let mut program = Simplex::new(&vec![1.0; wanted.len()], rows.clone().map(alone).collect());
    program.columns.extend(columns);
    program.optimise(&mut 0.0, f64::INFINITY);

    // A resource in surplus is free to the program, but a little value keeps it from being squandered.
    let token = program.cost() * 0.02;
    let value = |item: &Item| {
        rows.clone()
            .map(|row| (program.duals[row].max(0.0) + token) * share(&item.needs, row))
            .sum()
    };
    (items.iter().map(value).collect(), program.cost())
}
