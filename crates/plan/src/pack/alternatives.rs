//! The other shapes that would do for each new node.

use std::collections::{BTreeSet, HashMap};

use lowtide_model::Lifecycle;

use super::{
    NewNode,
    buy::Allowance,
    cluster::Cluster,
    counters::Subject,
    index::{Index, add_to, fits},
    interner::Interner,
    rounds::Plan,
};

const MOST_FOR_EACH_LIFECYCLE: usize = 30;

pub fn new_nodes(index: &Index, plan: &Plan, cluster: &Cluster) -> Vec<NewNode> {
    let mut contents = vec![Vec::new(); plan.bought.len()];
    for step in &plan.steps {
        if let Some(node) = step.host.checked_sub(index.nodes.len()) {
            contents[node].push(index.pods[step.pod].class);
        }
    }
    let mut views = Interner::default();
    let view_of = (0..index.by_price.len())
        .map(|shape| views.id((&index.shape(shape).domains, &index.shape(shape).residents)))
        .collect();
    let search = Search {
        index,
        cluster,
        allowance: Allowance::after(index, &plan.bought),
        view_of,
        views: views.values.len(),
    };

    let mut known = HashMap::new();
    let node = |(&shape, mut classes): (&usize, Vec<usize>)| {
        classes.sort_unstable();
        let found = known.entry((shape, classes));
        let alternatives = found.or_insert_with_key(|(_, classes)| search.run(shape, classes));
        NewNode { shape, alternatives: alternatives.clone() }
    };
    plan.bought.iter().zip(contents).map(node).collect()
}

struct Search<'s, 'i> {
    index: &'i Index<'i>,
    cluster: &'s Cluster<'i>,
    allowance: Allowance<'i>,
    /// Shapes with the same number here are the same to every counter.
    view_of: Vec<usize>,
    views: usize,
}

impl Search<'_, '_> {
    fn run(&self, chosen: usize, classes: &[usize]) -> Vec<usize> {
        let index = self.index;
        let mut needs = vec![0.0; index.resources.len()];
        classes.iter().for_each(|&class| add_to(&mut needs, &index.classes[class].needs, 1.0));
        let roles: BTreeSet<usize> = classes.iter().map(|&id| index.classes[id].role).collect();
        let roles = || roles.iter().map(|&role| &index.roles[role]);
        let involved: BTreeSet<usize> = roles().flat_map(|role| role.counters()).collect();

        let mut harmless = vec![None; self.views];
        let mut listed = [0, 0];
        let mut found = Vec::new();
        for &shape in &index.by_price {
            let spot = index.problem.shapes[shape].lifecycle == Lifecycle::Spot;
            let listed = &mut listed[usize::from(spot)];
            if *listed < MOST_FOR_EACH_LIFECYCLE
                && shape != chosen
                && fits(&needs, &index.shape(shape).room)
                && *harmless[self.view_of[shape]].get_or_insert_with(|| {
                    self.view_of[shape] == self.view_of[chosen]
                        || self.leaves_counts_alone(chosen, shape, &involved)
                })
                && roles().all(|role| index.accepts(role, index.place_of(shape)))
                && self.allowance.exceeded(shape, Some(chosen)).is_none()
            {
                *listed += 1;
                found.push(shape);
            }
        }
        found
    }

    /// Whether swapping one shape for the other can upset no pod's affinity or spread, here or on another node.
    fn leaves_counts_alone(&self, chosen: usize, other: usize, involved: &BTreeSet<usize>) -> bool {
        let index = self.index;
        let (chosen, other) = (index.place_of(chosen), index.place_of(other));
        let daemons = &index.places[chosen].residents;
        let stays =
            |&counter: &usize| index.domain(counter, chosen) == index.domain(counter, other);
        let adds_no_domain = |id: usize| {
            let counter = &index.counters[id];
            let known = |domain| self.cluster.has_domain(counter.topology, domain);
            !matches!(counter.subject, Subject::Spreading { .. })
                || stays(&id)
                || index.domain(id, other).is_none_or(known)
        };
        *daemons == index.places[other].residents
            && involved.iter().chain(daemons.keys()).all(stays)
            && (0..index.counters.len()).all(adds_no_domain)
    }
}
