//! Packs bundles onto new nodes, within the limits.

use std::collections::BTreeMap;

use super::{
    Limit,
    assign::{Bundle, Demand},
    counters::{Rule, Subject},
    index::Index,
    interner::Interner,
    rounds::{Plan, Step},
    solve::{Bin, Item, Kind, Quotas, solve},
};

/// When the cheapest packing breaks a limit, the limit's use is charged for, at these multiples of the packing's price.
const SURCHARGES: [f64; 3] = [0.1, 1.0, 100.0];

/// What each limit has left.
#[derive(Clone)]
pub struct Allowance<'i> {
    index: &'i Index<'i>,
    left: Vec<u64>,
}

impl<'i> Allowance<'i> {
    pub fn after(index: &'i Index<'i>, bought: &[usize]) -> Self {
        let left = index.problem.limits.iter().map(|limit| limit.remaining).collect();
        let mut allowance = Self { index, left };
        bought.iter().for_each(|&shape| allowance.spend(shape));
        allowance
    }

    /// A limit that bars one more node of a shape, even with one of the shape `returned` handed back.
    pub fn exceeded(&self, shape: usize, returned: Option<usize>) -> Option<&'i Limit> {
        let exceeds = |&limit: &usize| {
            let refund = returned.map_or(0, |shape| self.usage(limit, shape));
            self.usage(limit, shape) > self.left[limit].saturating_add(refund)
        };
        (0..self.left.len()).find(exceeds).map(|limit| &self.index.problem.limits[limit])
    }

    pub fn affordable(&self) -> Vec<usize> {
        let shapes = self.index.by_price.iter().copied();
        shapes.filter(|&shape| self.exceeded(shape, None).is_none()).collect()
    }

    fn usage(&self, limit: usize, shape: usize) -> u64 {
        self.index.problem.limits[limit].usage(shape, &self.index.problem.shapes[shape])
    }

    fn spend(&mut self, shape: usize) {
        for limit in 0..self.left.len() {
            self.left[limit] = self.left[limit].saturating_sub(self.usage(limit, shape));
        }
    }
}

/// Adds to a plan the nodes for a demand, and the steps of all the pods that then have a host.
pub fn buy(index: &Index, demand: Demand, allowance: Allowance, plan: &mut Plan) {
    let mut distinct = Interner::default();
    let mut items: Vec<Item> = Vec::new();
    let mut bundles: Vec<Vec<&Bundle>> = Vec::new();
    for bundle in demand.bundles.iter().rev() {
        let quotas = quotas(index, bundle);
        let needs: Vec<u64> = bundle.needs.iter().map(|need| need.to_bits()).collect();
        let id = distinct.id((needs, bundle.shapes, quotas.clone()));
        if id == items.len() {
            items.push(Item { needs: bundle.needs.clone(), count: 0, set: bundle.shapes, quotas });
            bundles.push(Vec::new());
        }
        items[id].count += 1;
        bundles[id].push(bundle);
    }
    drop(distinct);

    let sets = &demand.shape_sets.values;
    let mut kinds: Vec<Kind> = (0..index.by_price.len())
        .map(|shape| Kind {
            room: index.shape(shape).room.clone(),
            price: index.weight(shape),
            in_set: vec![false; sets.len()],
        })
        .collect();
    for (set, shapes) in sets.iter().enumerate() {
        shapes.iter().for_each(|&shape| kinds[shape].in_set[set] = true);
    }

    let pods_in = |bin: &Bin| -> usize {
        bin.items.iter().map(|&(item, count)| bundles[item][0].pods.len() * count as usize).sum()
    };
    let bins = within_limits(index, &items, kinds, &allowance, pods_in);

    let mut host_of = vec![None; index.pods.len()];
    for bin in bins {
        let host = index.nodes.len() + plan.bought.len();
        plan.bought.push(bin.kind);
        for (item, count) in bin.items {
            let taken = (0..count).filter_map(|_| bundles[item].pop());
            taken.flat_map(|bundle| &bundle.pods).for_each(|&pod| host_of[pod] = Some(host));
        }
    }
    let settled = demand.order.iter();
    plan.steps.extend(
        settled.filter_map(|&(pod, host)| Some(Step { pod, host: host.or(host_of[pod])? })),
    );
}

/// Of the packings tried, the one that places the most pods within the limits.
fn within_limits(
    index: &Index,
    items: &[Item],
    mut kinds: Vec<Kind>,
    allowance: &Allowance,
    pods_in: impl Fn(&Bin) -> usize,
) -> Vec<Bin> {
    let pods = |bins: &[Bin]| bins.iter().map(&pods_in).sum::<usize>();
    let mut best = Vec::new();
    let mut surcharges = SURCHARGES.into_iter();
    let mut effort = 1.0;
    loop {
        let bins = solve(items, &kinds, effort);
        let used = |limit| bins.iter().map(|bin| allowance.usage(limit, bin.kind) as f64).sum();
        let broken: Vec<(usize, f64)> = (0..allowance.left.len())
            .map(|limit| (limit, used(limit)))
            .filter(|&(limit, used)| used > allowance.left[limit] as f64)
            .collect();
        if broken.is_empty() {
            return bins;
        }

        let price: f64 = bins.iter().map(|bin| kinds[bin.kind].price).sum();
        let mut kept = bins;
        let each = |bin: &Bin| kinds[bin.kind].price / pods_in(bin) as f64;
        kept.sort_by(|a, b| each(a).total_cmp(&each(b)));
        let mut left = allowance.clone();
        kept.retain(|bin| {
            left.exceeded(bin.kind, None).is_none().then(|| left.spend(bin.kind)).is_some()
        });
        if pods(&kept) > pods(&best) {
            best = kept;
        }

        let Some(surcharge) = surcharges.next() else { return best };
        for (shape, kind) in kinds.iter_mut().enumerate() {
            let share = |&(limit, used): &(usize, f64)| allowance.usage(limit, shape) as f64 / used;
            kind.price = kind.price.max(index.weight(shape))
                + surcharge * price * broken.iter().map(share).sum::<f64>();
        }
        effort = 0.3;
    }
}

/// A bundle's rules about its own host, in a form that holds in whatever order the host is filled.
fn quotas(index: &Index, bundle: &Bundle) -> Quotas {
    // A pod that repels others has a rule of its own to say so.
    let matters = |counter: usize| {
        index.topology_of(counter).per_host()
            && !matches!(index.counters[counter].subject, Subject::Repelling(_))
    };
    let mut quotas: BTreeMap<usize, (u32, u32)> = BTreeMap::new();
    for &pod in &bundle.pods {
        let role = &index.roles[index.class_of(pod).role];
        for &counter in role.counted_by.iter().filter(|&&counter| matters(counter)) {
            quotas.entry(counter).or_insert((0, u32::MAX)).0 += 1;
        }
        for rule in &role.rules {
            let (counter, most) = match *rule {
                Rule::Avoid(counter) => (counter, 0),
                Rule::Spread { counter, max_skew, .. } => (counter, max_skew),
                Rule::Join { .. } => continue,
            };
            if matters(counter) {
                let quota = quotas.entry(counter).or_insert((0, u32::MAX));
                quota.1 = quota.1.min(most);
            }
        }
    }
    quotas.into_iter().map(|(counter, (adds, most))| (counter, adds, most.max(adds))).collect()
}
