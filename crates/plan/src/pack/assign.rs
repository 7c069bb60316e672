//! Settles, pod by pod, all that spans nodes: which pods go on the nodes there are, which zone (or other domain) each of
//! the rest goes to, and which must share a new node. What remains is to pack each node by itself.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use super::{
    cluster::{Cluster, Seat},
    counters::Rule,
    index::{Amounts, Class, Index, Role, add_to, fits},
    interner::Interner,
    rounds::Step,
};

/// The domains that a spread is kept even across.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// Also those where a node could be bought, so that no later purchase upsets it.
    Foreseen,
    Present,
}

/// Shapes, cheapest first.
pub type ShapeSet = Rc<[usize]>;

/// Pods that go on the same new node. Most are alone.
pub struct Bundle {
    pub pods: Vec<usize>,
    pub needs: Amounts,
    /// An index of [`Demand::shape_sets`].
    pub shapes: usize,
}

#[derive(Default)]
pub struct Demand {
    /// The pods in the order in which they were settled, each with its host if that exists.
    pub order: Vec<(usize, Option<usize>)>,
    pub bundles: Vec<Bundle>,
    pub shape_sets: Interner<ShapeSet>,
}

impl Demand {
    pub fn steps(&self) -> Vec<Step> {
        self.order.iter().filter_map(|&(pod, host)| Some(Step { pod, host: host? })).collect()
    }
}

/// Shapes that are all the same to a pod's rules.
#[derive(Clone, Copy)]
struct Site {
    shapes: usize,
    /// The cheapest that holds the pod.
    shape: usize,
}

pub struct Assigner<'s, 'i> {
    index: &'i Index<'i>,
    cluster: Cluster<'i>,
    shapes: &'s [usize],
    outlook: Outlook,
    demand: Demand,
    /// For each role, the shape sets of its sites.
    sites: HashMap<usize, Vec<usize>>,
    /// For each counter, whether some pod must share a host with the pods that it counts.
    attracts: Vec<bool>,
    /// The bundles that others may join.
    joinable: Vec<usize>,
    next_joinable: usize,
}

impl<'s, 'i> Assigner<'s, 'i> {
    pub fn new(
        index: &'i Index<'i>,
        cluster: Cluster<'i>,
        shapes: &'s [usize],
        outlook: Outlook,
    ) -> Self {
        let mut attracts = vec![false; index.counters.len()];
        for &counter in index.roles.iter().flat_map(joined) {
            attracts[counter] = index.topology_of(counter).per_host();
        }
        let (demand, sites, joinable) = Default::default();
        Self {
            index,
            cluster,
            shapes,
            outlook,
            demand,
            sites,
            attracts,
            joinable,
            next_joinable: 0,
        }
    }

    pub fn assign(mut self, pods: &[usize]) -> Demand {
        let index = self.index;
        let mut by_class: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &pod in pods.iter().rev() {
            by_class.entry(index.pods[pod].class).or_default().push(pod);
        }
        let mut waiting: Vec<_> =
            by_class.into_iter().map(|(class, pods)| (&index.classes[class], pods)).collect();
        // Pods that follow others come last. Before them, the choosiest and the largest go first.
        waiting.sort_by_cached_key(|(class, _)| {
            let role = &index.roles[class.role];
            let nodes = (0..index.nodes.len()).step_by(index.nodes.len() / 64 + 1);
            let choice = nodes.filter(|&node| index.accepts(role, node)).count();
            (!joined(role).is_empty(), role.rules.is_empty(), choice, -(size(&class.needs) as i64))
        });
        // Filling the fullest hosts first keeps the large gaps whole.
        let mut hosts: Vec<usize> = (0..self.cluster.hosts.len()).collect();
        hosts.sort_by_cached_key(|&host| size(&self.cluster.hosts[host].1) as i64);

        loop {
            let settled = self.demand.order.len();
            for (class, pods) in &mut waiting {
                self.settle(class, pods, &hosts);
            }
            waiting.retain(|(class, pods)| {
                !pods.is_empty() && !index.roles[class.role].rules.is_empty()
            });
            if self.demand.order.len() == settled {
                return self.demand;
            }
        }
    }

    /// Takes from `pods` as many as can be settled.
    fn settle(&mut self, class: &Class, pods: &mut Vec<usize>, hosts: &[usize]) {
        let role = &self.index.roles[class.role];
        let sites = self.sites_for(class);
        let foreseen: Vec<usize> = match self.outlook {
            Outlook::Foreseen => sites.iter().map(|site| self.index.place_of(site.shape)).collect(),
            Outlook::Present => Vec::new(),
        };
        let mut unseen = hosts.iter().copied();
        // Hosts that were refused for a reason that may pass, as other pods are placed.
        let mut seen = Vec::new();
        while let Some(&pod) = pods.last() {
            let seat = (self.host_for(class, &foreseen, &mut seen, &mut unseen))
                .or_else(|| self.join_bundle(pod, &sites, &foreseen))
                .or_else(|| self.start_bundle(pod, &sites, &foreseen));
            let Some(seat) = seat else { return };
            debug_assert!(self.cluster.broken_rule(role, seat, &foreseen).is_none());
            self.cluster.place(class, seat);
            self.demand.order.push((pod, (seat.host < hosts.len()).then_some(seat.host)));
            pods.pop();
        }
    }

    fn host_for(
        &self,
        class: &Class,
        foreseen: &[usize],
        seen: &mut Vec<usize>,
        unseen: &mut impl Iterator<Item = usize>,
    ) -> Option<Seat> {
        let role = &self.index.roles[class.role];
        let mut at = 0;
        loop {
            if at == seen.len() {
                seen.push(unseen.find(|&host| self.cluster.has_room(class, host))?);
            }
            let seat = self.cluster.seat(seen[at]);
            let for_good = !self.cluster.has_room(class, seat.host)
                || match self.cluster.broken_rule(role, seat, foreseen) {
                    None => return Some(seat),
                    Some(Rule::Avoid(_)) => true,
                    Some(Rule::Spread { counter, .. }) => {
                        !foreseen.is_empty() && self.index.topology_of(*counter).per_host()
                    }
                    Some(Rule::Join { .. }) => false,
                };
            if for_good {
                seen.swap_remove(at);
            } else {
                at += 1;
            }
        }
    }

    /// Bundles take turns, so that followers are shared out among the pods that they follow.
    fn join_bundle(&mut self, pod: usize, sites: &[Site], foreseen: &[usize]) -> Option<Seat> {
        let (index, class) = (self.index, self.index.class_of(pod));
        let role = &index.roles[class.role];
        if !joined(role).iter().any(|&counter| self.attracts[counter]) {
            return None;
        }
        for turn in 0..self.joinable.len() {
            let at = (self.next_joinable + turn) % self.joinable.len();
            let id = self.joinable[at];
            for site in sites {
                let seat = self.bundle_seat(id, site);
                if self.cluster.broken_rule(role, seat, foreseen).is_some() {
                    continue;
                }
                let Demand { bundles, shape_sets, .. } = &mut self.demand;
                let bundle = &mut bundles[id];
                let mut needs = bundle.needs.clone();
                add_to(&mut needs, &class.needs, 1.0);
                let mut wanted = vec![false; index.by_price.len()];
                shape_sets.values[site.shapes].iter().for_each(|&shape| wanted[shape] = true);
                let shared: ShapeSet = shape_sets.values[bundle.shapes]
                    .iter()
                    .copied()
                    .filter(|&id| wanted[id])
                    .collect();
                if shared.iter().any(|&shape| fits(&needs, &index.shape(shape).room)) {
                    bundle.pods.push(pod);
                    (bundle.needs, bundle.shapes) = (needs, shape_sets.id(shared));
                    self.next_joinable = at + 1;
                    return Some(seat);
                }
            }
        }
        None
    }

    fn start_bundle(&mut self, pod: usize, sites: &[Site], foreseen: &[usize]) -> Option<Seat> {
        let (index, class) = (self.index, self.index.class_of(pod));
        let role = &index.roles[class.role];
        let vacant = |site: &Site| Seat::vacant(index.place_of(site.shape));
        let crowd = |site: &Site| -> u32 {
            role.counters().filter_map(|counter| self.cluster.count(counter, vacant(site))).sum()
        };
        let site = (sites.iter())
            .filter(|site| self.cluster.broken_rule(role, vacant(site), foreseen).is_none())
            .min_by_key(|site| (index.weight(site.shape) as u64, crowd(site)))?;

        let id = self.demand.bundles.len();
        let bundle = Bundle { pods: vec![pod], needs: class.needs.clone(), shapes: site.shapes };
        self.demand.bundles.push(bundle);
        if role.counted_by.iter().any(|&counter| self.attracts[counter]) {
            self.joinable.push(id);
            return Some(self.bundle_seat(id, site));
        }
        Some(vacant(site))
    }

    fn bundle_seat(&self, bundle: usize, site: &Site) -> Seat {
        Seat { place: self.index.place_of(site.shape), host: self.cluster.hosts.len() + bundle }
    }

    fn sites_for(&mut self, class: &Class) -> Vec<Site> {
        let (index, sets) = (self.index, &mut self.demand.shape_sets);
        let of_role = self.sites.entry(class.role).or_insert_with(|| {
            let groups = group_shapes(index, &index.roles[class.role], self.shapes);
            groups.into_iter().map(|shapes| sets.id(shapes.into())).collect()
        });
        let holds = |shape: &usize| fits(&class.needs, &index.shape(*shape).room);
        let site = |&shapes: &usize| {
            Some(Site { shapes, shape: sets.values[shapes].iter().copied().find(holds)? })
        };
        of_role.iter().filter_map(site).collect()
    }
}

/// Groups the shapes that a role accepts by all that its counters can tell apart.
fn group_shapes(index: &Index, role: &Role, shapes: &[usize]) -> Vec<Vec<usize>> {
    let zonal: Vec<usize> =
        role.counters().filter(|&id| !index.topology_of(id).per_host()).collect();
    let mut groups: Vec<(Vec<Option<u32>>, Vec<usize>)> = Vec::new();
    let mut view = Vec::new();
    for &shape in shapes {
        let place = index.place_of(shape);
        if !index.accepts(role, place) {
            continue;
        }
        let watched = role.rules.iter().flat_map(Rule::counters);
        view.clear();
        view.extend(zonal.iter().map(|&counter| index.domain(counter, place)));
        view.extend(watched.map(|&counter| Some(index.residents(counter, place))));
        match groups.iter_mut().find(|(known, _)| *known == view) {
            Some((_, group)) => group.push(shape),
            None => groups.push((view.clone(), vec![shape])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

fn joined(role: &Role) -> &[usize] {
    let join = role.rules.iter().find(|rule| matches!(rule, Rule::Join { .. }));
    join.map_or(&[], Rule::counters)
}

/// A rough size in millicores, at the usual price of 8 GiB to a core. Anything scarcer outweighs both.
fn size(amounts: &[f64]) -> f64 {
    let scarce = amounts[3..].iter().map(|amount| amount.min(16.0)).sum::<f64>();
    amounts[0] + amounts[1] / 8.6e6 + scarce * 1e6
}
