//! Checks any packing by brute force. It shares nothing with the packer but the matching of labels and taints.

use std::collections::BTreeMap;

use lowtide_model::{Host, Mobility, PodSpec, PodTerm, Spread, TopologyKey};
use lowtide_plan::pack::{Measure, Packing, Problem, Target};

pub struct Scheduler<'a> {
    pub nodes: BTreeMap<Target, (&'a Host, Vec<&'a PodSpec>)>,
}

pub fn judge(problem: &Problem, packing: &Packing) {
    let evicted = problem.removed.iter().flat_map(|&node| &problem.nodes[node].pods);
    let moved = evicted
        .filter(|pod| !matches!(pod.spec.mobility, Mobility::Daemon | Mobility::Terminating));
    let mut asked: Vec<_> = problem.pending.iter().chain(moved).map(|pod| &pod.name).collect();
    let placed = packing.placements.iter().map(|it| &it.pod.name);
    let mut answered: Vec<_> =
        placed.chain(packing.unplaced.iter().map(|it| &it.pod.name)).collect();
    asked.sort();
    answered.sort();
    assert_eq!(asked, answered, "each pod is answered for once");

    let shapes: Vec<usize> = packing.new_nodes.iter().map(|node| node.shape).collect();
    replay(problem, packing, &shapes);
    for (at, node) in packing.new_nodes.iter().enumerate() {
        assert!(
            packing.placements.iter().any(|it| it.target == Target::New(at)),
            "node {at} is empty"
        );
        for &alternative in node.alternatives.iter().filter(|_| at < 3) {
            let mut swapped = shapes.clone();
            swapped[at] = alternative;
            replay(problem, packing, &swapped);
        }
    }
}

/// Buys `shapes`, and binds the pods in order.
pub fn replay<'a>(problem: &Problem<'a>, packing: &Packing<'a>, shapes: &[usize]) -> Scheduler<'a> {
    for limit in problem.limits {
        let counted =
            shapes.iter().filter(|id| limit.shapes.as_ref().is_none_or(|ids| ids.contains(id)));
        let used = counted.map(|&id| match &limit.measure {
            Measure::Nodes => 1,
            Measure::Capacity(resource) => problem.shapes[id].capacity.get(resource),
            Measure::Price => problem.shapes[id].price.0 as u64,
        });
        assert!(used.sum::<u64>() <= limit.remaining, "{} is passed", limit.name);
    }

    let mut scheduler = Scheduler { nodes: BTreeMap::new() };
    for (at, node) in
        problem.nodes.iter().enumerate().filter(|(at, _)| !problem.removed.contains(at))
    {
        let pods = node.pods.iter().map(|pod| &*pod.spec).collect();
        scheduler.nodes.insert(Target::Existing(at), (&node.host, pods));
    }
    for (at, host) in shapes.iter().map(|&id| &problem.shapes[id].host).enumerate() {
        let daemons = problem.daemons.iter().filter(|it| it.nodes.accepts(host)).map(|it| &**it);
        scheduler.nodes.insert(Target::New(at), (host, daemons.collect()));
    }
    for placement in &packing.placements {
        let (pod, target) = (placement.pod, placement.target);
        assert_eq!(
            scheduler.objection(&pod.spec, target),
            None,
            "{} on {target:?} of {shapes:?}",
            pod.name
        );
        scheduler.nodes.get_mut(&target).unwrap().1.push(&pod.spec);
    }
    scheduler
}

impl Scheduler<'_> {
    pub fn objection(&self, pod: &PodSpec, target: Target) -> Option<&'static str> {
        let (host, neighbours) = &self.nodes[&target];
        let too_little = |(resource, amount): (&str, u64)| {
            let used: u64 = neighbours.iter().map(|other| other.requests.get(resource)).sum();
            amount > 0 && used + amount > host.allocatable.get(resource)
        };
        let mut held = neighbours.iter().flat_map(|other| &other.host_ports);
        let near = |key, node| {
            self.domain(key, target).is_some_and(|ours| Some(ours) == self.domain(key, node))
        };
        let repelled = |(node, other): (Target, &PodSpec)| {
            let repels = |term: &PodTerm, whom| {
                term.matches(whom)
                    && self
                        .domain(&term.key, target)
                        .is_some_and(|ours| Some(ours) == self.domain(&term.key, node))
            };
            pod.anti_affinity.iter().any(|term| repels(term, other))
                || other.anti_affinity.iter().any(|term| repels(term, pod))
        };
        let is_friend = |other: &PodSpec| pod.affinity.iter().all(|term| term.matches(other));
        let friends = || self.pods().filter(|(_, other)| is_friend(other)).map(|(node, _)| node);
        let counts = |node| pod.affinity.iter().any(|term| self.domain(&term.key, node).is_some());
        let content = pod.affinity.iter().all(|term| {
            self.domain(&term.key, target).is_some()
                && (friends().any(|node| near(&term.key, node))
                    || (is_friend(pod) && !friends().any(counts)))
        });

        let objections = [
            ("node filter", !pod.nodes.accepts(host)),
            ("pod limit", neighbours.len() >= host.max_pods as usize),
            ("resources", pod.requests.iter().any(too_little)),
            (
                "host port",
                held.any(|held| pod.host_ports.iter().any(|port| port.clashes_with(held))),
            ),
            ("anti-affinity", self.pods().any(repelled)),
            ("affinity", !content),
            ("spread", pod.spread.iter().any(|spread| self.skews(pod, spread, target))),
        ];
        objections.into_iter().find(|(_, raised)| *raised).map(|(name, _)| name)
    }

    fn skews(&self, pod: &PodSpec, spread: &Spread, target: Target) -> bool {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for (&node, (host, pods)) in &self.nodes {
            if pod.spread.iter().all(|each| self.domain(&each.key, node).is_some())
                && (!spread.honours_affinity || pod.nodes.selects(host))
                && (!spread.honours_taints || pod.nodes.tolerates(host))
            {
                let counted = pods.iter().filter(|other| {
                    other.namespace.name == pod.namespace.name
                        && other.mobility != Mobility::Terminating
                        && !spread.selector.0.is_empty()
                        && spread.selector.matches(&other.labels)
                });
                *counts.entry(self.domain(&spread.key, node).unwrap()).or_default() +=
                    counted.count();
            }
        }
        let Some(here) = self.domain(&spread.key, target) else { return true };
        let enough = counts.len() >= spread.min_domains as usize;
        let least = counts.values().min().filter(|_| enough).unwrap_or(&0);
        let itself = usize::from(spread.selector.matches(&pod.labels));
        counts.get(&here).unwrap_or(&0) + itself > least + spread.max_skew as usize
    }

    fn domain(&self, key: &TopologyKey, node: Target) -> Option<String> {
        match key {
            TopologyKey::Host => Some(format!("{node:?}")),
            TopologyKey::Label(label) => {
                self.nodes[&node].0.labels.get(label).map(ToString::to_string)
            }
        }
    }

    fn pods(&self) -> impl Iterator<Item = (Target, &PodSpec)> {
        self.nodes.iter().flat_map(|(&node, (_, pods))| pods.iter().map(move |&pod| (node, pod)))
    }
}
