//! Fills one bin with as much value as it can find.

use super::{Amounts, Bin, Contents, Item, Kind, add_to, fits, worth};

pub struct Filler<'a> {
    items: &'a [Item],
    kinds: &'a [Kind],
    /// How many of each item are still to be packed.
    pub left: Vec<u32>,
    /// The work done by the whole search.
    pub work: f64,
    room: Amounts,
    taken: Vec<u32>,
    inside: Vec<usize>,
    /// For each counter, its count in the bin and the most that it may reach.
    quotas: Vec<(u32, u32)>,
    live: Vec<usize>,
    scarcity: Amounts,
}

struct Search<'v> {
    order: Vec<usize>,
    yields: Vec<Amounts>,
    values: &'v [f64],
    steps: u32,
    best: (f64, Option<Contents>),
}

impl<'a> Filler<'a> {
    pub fn new(items: &'a [Item], kinds: &'a [Kind]) -> Self {
        let counters = items.iter().flat_map(|item| &item.quotas).map(|quota| quota.0 + 1).max();
        Self {
            items,
            kinds,
            left: vec![0; items.len()],
            work: 0.0,
            room: kinds[0].room.clone(),
            taken: vec![0; items.len()],
            inside: Vec::new(),
            quotas: vec![(0, u32::MAX); counters.unwrap_or(0)],
            live: Vec::new(),
            scarcity: kinds[0].room.clone(),
        }
    }

    /// A bin that starts with `seed`, which must fit, and is topped up from `candidates`.
    pub fn fill(
        &mut self,
        kind: usize,
        seed: &[(usize, u32)],
        candidates: &[usize],
        values: &[f64],
    ) -> Bin {
        self.start(kind);
        seed.iter().for_each(|&(item, count)| self.add(item, count));
        let (items, in_set) = (self.items, &self.kinds[kind].in_set);
        let mut live = std::mem::take(&mut self.live);
        live.extend(candidates.iter().filter(|&&id| in_set[items[id].set] && values[id] > 0.0));
        while !live.is_empty() {
            self.work += live.len() as f64 + 4.0;
            // Weighing each resource by how little of it is left makes them all run out together.
            self.scarcity
                .iter_mut()
                .zip(&self.room)
                .for_each(|(it, room)| *it = 1.0 / room.max(0.5));
            let mut best = (0.0, 1.0, None);
            live.retain(|&id| {
                let (mut bulk, mut over) = (0.0, false);
                for ((need, room), scarcity) in
                    items[id].needs.iter().zip(&self.room).zip(&self.scarcity)
                {
                    over |= need > room;
                    bulk += need * scarcity;
                }
                if over || self.taken[id] >= self.left[id] {
                    return false;
                }
                if values[id] * best.1 > best.0 * bulk {
                    if self.quota_room(id) == 0 {
                        return false;
                    }
                    best = (values[id], bulk, Some(id));
                }
                true
            });
            let Some(id) = best.2 else { break };
            let copies = self.copies(id);
            self.add(id, if live.len() == 1 { copies } else { (copies / 3).max(1) });
        }
        live.clear();
        self.live = live;
        self.work += 8.0;
        Bin { kind, items: self.contents() }
    }

    /// Tries giving up one of each item in turn for others, but never the last `anchor`.
    pub fn polish(
        &mut self,
        mut bin: Bin,
        anchor: Option<usize>,
        candidates: &[usize],
        values: &[f64],
    ) -> Bin {
        for at in (0..bin.items.len()).rev().take(8) {
            let Some(&(item, count)) = bin.items.get(at) else { continue };
            if Some(item) == anchor && count == 1 {
                continue;
            }
            let mut seed: Contents = bin.items.clone();
            seed[at].1 -= 1;
            let left = std::mem::replace(&mut self.left[item], 0);
            let other = self.fill(bin.kind, &seed, candidates, values);
            self.left[item] = left;
            if worth(&other.items, values) > worth(&bin.items, values) {
                bin = other;
            }
        }
        bin
    }

    /// Looks through the ways to fill a bin, depth first, for one worth more than `least`. It stops after `steps`.
    pub fn search(
        &mut self,
        kind: usize,
        candidates: &[usize],
        values: &[f64],
        least: f64,
        steps: u32,
    ) -> Option<Bin> {
        let (items, shape) = (self.items, &self.kinds[kind]);
        let bulk = |id: usize| -> f64 {
            items[id]
                .needs
                .iter()
                .zip(&shape.room)
                .map(|(need, room)| need / room.max(0.5))
                .fold(0.0, f64::max)
        };
        let mut order: Vec<usize> = candidates
            .iter()
            .copied()
            .filter(|&id| values[id] > 0.0 && shape.holds(&items[id]))
            .collect();
        order.sort_by(|&a, &b| (values[b] / bulk(b)).total_cmp(&(values[a] / bulk(a))));
        // From each position on, the most value that a unit of each resource can bring.
        let mut yields = vec![vec![0.0_f64; shape.room.len()]; order.len() + 1];
        for (at, &id) in order.iter().enumerate().rev() {
            let each = items[id].needs.iter().zip(&yields[at + 1]);
            yields[at] = each.map(|(need, later)| later.max(values[id] / need.max(1e-9))).collect();
        }
        self.start(kind);
        let mut search = Search { order, yields, values, steps, best: (least, None) };
        self.descend(&mut search, 0, 0.0);
        self.work += f64::from(steps - search.steps) + 4.0 * candidates.len() as f64;
        search.best.1.map(|items| Bin { kind, items })
    }

    fn descend(&mut self, search: &mut Search, from: usize, value: f64) {
        if value > search.best.0 {
            search.best = (value, Some(self.contents()));
        }
        for at in from..search.order.len() {
            let reach =
                self.room.iter().zip(&search.yields[at]).map(|(room, each)| room.max(1e-9) * each);
            if search.steps == 0 || value + reach.fold(f64::INFINITY, f64::min) <= search.best.0 {
                return;
            }
            search.steps -= 1;
            let id = search.order[at];
            if !fits(&self.items[id].needs, &self.room) {
                continue;
            }
            let quotas = &self.items[id].quotas;
            let before: Vec<_> = quotas.iter().map(|quota| self.quotas[quota.0]).collect();
            for count in (1..=self.copies(id)).rev() {
                let Some(steps) = search.steps.checked_sub(1) else { return };
                search.steps = steps;
                self.add(id, count);
                self.descend(search, at + 1, value + search.values[id] * f64::from(count));
                self.inside.pop();
                self.taken[id] = 0;
                add_to(&mut self.room, &self.items[id].needs, count.into());
                quotas.iter().zip(&before).for_each(|(quota, old)| self.quotas[quota.0] = *old);
            }
        }
    }

    fn contents(&self) -> Contents {
        self.inside.iter().map(|&item| (item, self.taken[item])).collect()
    }

    /// The cheapest kind that has room for all of `contents`, their quotas aside.
    pub fn cheapest_for(&mut self, contents: &[(usize, u32)]) -> Option<usize> {
        let mut needs = vec![0.0; self.room.len()];
        contents
            .iter()
            .for_each(|&(id, count)| add_to(&mut needs, &self.items[id].needs, count.into()));
        let found = self.kinds.iter().position(|kind| {
            fits(&needs, &kind.room)
                && contents.iter().all(|&(id, _)| kind.in_set[self.items[id].set])
        });
        self.work += (contents.len() + found.unwrap_or(self.kinds.len()) / 2) as f64;
        found
    }

    /// The cheapest single bin for all of `contents`, which must be among those left.
    pub fn all_in_one(&mut self, contents: Contents) -> Option<Bin> {
        let kind = self.cheapest_for(&contents)?;
        self.start(kind);
        for &(item, count) in &contents {
            if self.quota_room(item) < count {
                return None;
            }
            self.add(item, count);
        }
        Some(Bin { kind, items: contents })
    }

    /// How many of an item a bin takes that already holds `seed`.
    pub fn copies_beside(&mut self, kind: usize, seed: &[(usize, u32)], item: usize) -> u32 {
        self.work += 1.0;
        self.start(kind);
        seed.iter().for_each(|&(item, count)| self.add(item, count));
        if self.kinds[kind].holds(&self.items[item]) { self.copies(item) } else { 0 }
    }

    fn start(&mut self, kind: usize) {
        for item in self.inside.drain(..) {
            self.taken[item] = 0;
            self.items[item].quotas.iter().for_each(|quota| self.quotas[quota.0] = (0, u32::MAX));
        }
        self.room.copy_from_slice(&self.kinds[kind].room);
    }

    fn add(&mut self, item: usize, count: u32) {
        if count == 0 {
            return;
        }
        self.work += 1.0;
        if self.taken[item] == 0 {
            self.inside.push(item);
        }
        self.taken[item] += count;
        add_to(&mut self.room, &self.items[item].needs, -f64::from(count));
        for &(counter, adds, most) in &self.items[item].quotas {
            let quota = &mut self.quotas[counter];
            *quota = (quota.0 + adds * count, quota.1.min(most));
        }
    }

    fn copies(&self, item: usize) -> u32 {
        let needs = self.items[item].needs.iter().zip(&self.room).filter(|(need, _)| **need > 0.0);
        let by_room = needs.map(|(need, room)| (room / need) as u32);
        by_room.fold(self.quota_room(item).min(self.left[item] - self.taken[item]), u32::min)
    }

    fn quota_room(&self, item: usize) -> u32 {
        let room = |&(counter, adds, most): &(usize, u32, u32)| {
            let (count, cap) = self.quotas[counter];
            cap.min(most)
                .checked_sub(count)
                .map_or(0, |spare| spare.checked_div(adds).unwrap_or(u32::MAX))
        };
        self.items[item].quotas.iter().map(room).min().unwrap_or(u32::MAX)
    }
}
