//! Turns every rule between pods into a count of some pods in each domain of some topology.

use std::{collections::HashMap, slice};

use lowtide_model::{
    Host, HostPort, LabelTest, Labels, Mobility, NodeFilter, PodSpec, PodTerm, Selector, Spread,
    TopologyKey,
};

use super::interner::Interner;

/// A division of nodes into domains. A spread's leaves some nodes out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Topology<'a> {
    pub key: &'a TopologyKey,
    needed_keys: Vec<&'a TopologyKey>,
    selected_by: Option<&'a NodeFilter>,
    tolerated_by: Option<&'a NodeFilter>,
}

impl<'a> Topology<'a> {
    fn whole(key: &'a TopologyKey) -> Self {
        Self { key, needed_keys: Vec::new(), selected_by: None, tolerated_by: None }
    }

    fn of_spread(pod: &'a PodSpec, spread: &'a Spread) -> Self {
        let filter = &pod.nodes;
        let selective = !filter.selector.0.is_empty() || filter.affinity.is_some();
        Self {
            key: &spread.key,
            needed_keys: pod.spread.iter().map(|spread| &spread.key).collect(),
            selected_by: (spread.honours_affinity && selective).then_some(filter),
            tolerated_by: spread.honours_taints.then_some(filter),
        }
    }

    pub fn per_host(&self) -> bool {
        *self.key == TopologyKey::Host
    }

    /// The name of a host's domain, which is empty where each host is its own.
    pub fn domain<'h>(&self, host: &'h Host) -> Option<&'h str> {
        let value = |key: &TopologyKey| match key {
            TopologyKey::Host => Some(""),
            TopologyKey::Label(label) => host.labels.get(label).map(|value| value.as_str()),
        };
        let included = self.needed_keys.iter().all(|key| value(key).is_some())
            && self.selected_by.is_none_or(|filter| filter.selects(host))
            && self.tolerated_by.is_none_or(|filter| filter.tolerates(host));
        value(self.key).filter(|_| included)
    }
}

/// The pods that a counter counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject<'a> {
    MatchingAll(&'a [PodTerm]),
    /// Those that have this anti-affinity term.
    Repelling(&'a PodTerm),
    ClashingWith(&'a HostPort),
    Spreading {
        namespace: &'a str,
        selector: &'a Selector,
    },
}

impl Subject<'_> {
    fn includes(&self, pod: &PodSpec) -> bool {
        match *self {
            Self::MatchingAll(terms) => terms.iter().all(|term| term.matches(pod)),
            Self::Repelling(term) => pod.anti_affinity.contains(term),
            Self::ClashingWith(port) => pod.host_ports.iter().any(|held| held.clashes_with(port)),
            // kube-scheduler counts nothing for an empty selector.
            Self::Spreading { namespace, selector } => {
                !selector.0.is_empty()
                    && pod.mobility != Mobility::Terminating
                    && pod.namespace.name == namespace
                    && selector.matches(&pod.labels)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Counter<'a> {
    pub subject: Subject<'a>,
    pub topology: usize,
}

/// What a pod demands of the counts in its domains.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Must be zero.
    Avoid(usize),
    /// Must all be above zero, unless the pod is the first of its own kind.
    Join {
        counters: Vec<usize>,
        matches_self: bool,
    },
    Spread {
        counter: usize,
        max_skew: u32,
        min_domains: u32,
        matches_self: bool,
    },
}

impl Rule {
    pub fn counters(&self) -> &[usize] {
        match self {
            Self::Avoid(counter) | Self::Spread { counter, .. } => slice::from_ref(counter),
            Self::Join { counters, .. } => counters,
        }
    }
}

/// Finds the selectors that may match some labels without trying them all.
#[derive(Default)]
struct Shortlist<'a> {
    by_label: HashMap<(&'a str, &'a str), Vec<usize>>,
    always: Vec<usize>,
}

impl<'a> Shortlist<'a> {
    fn insert(&mut self, selector: &'a Selector, id: usize) {
        let listed = selector.0.iter().filter_map(|requirement| match &requirement.test {
            LabelTest::In(values) => Some((requirement.key.as_str(), values)),
            _ => None,
        });
        let crowd = |key: &'a str, value: &'a str| self.by_label.get(&(key, value)).map(Vec::len);
        let rarest = listed.min_by_key(|(key, values)| {
            values.iter().filter_map(|value| crowd(key, value)).sum::<usize>()
        });
        match rarest {
            Some((key, values)) => {
                values
                    .iter()
                    .for_each(|value| self.by_label.entry((key, value)).or_default().push(id));
            }
            None => self.always.push(id),
        }
    }

    fn candidates(&self, labels: &'a Labels) -> impl Iterator<Item = usize> {
        let listed = labels.iter().filter_map(|(key, value)| self.by_label.get(&(key, value)));
        listed.flatten().chain(&self.always).copied()
    }
}

#[derive(Default)]
pub struct Counters<'a> {
    pub topologies: Interner<Topology<'a>>,
    pub counters: Interner<Counter<'a>>,
    by_labels: Shortlist<'a>,
    by_port: HashMap<u16, Vec<usize>>,
    by_repellent: HashMap<&'a PodTerm, usize>,
    /// The anti-affinity terms of all pods, placed or not.
    repellents: Interner<&'a PodTerm>,
    repellents_by_labels: Shortlist<'a>,
}

impl<'a> Counters<'a> {
    pub fn new(everyone: impl Iterator<Item = &'a PodSpec>) -> Self {
        let mut this = Self::default();
        for term in everyone.flat_map(|pod| &pod.anti_affinity) {
            let fresh = this.repellents.values.len();
            if this.repellents.id(term) == fresh {
                this.repellents_by_labels.insert(&term.selector, fresh);
            }
        }
        this
    }

    /// The rules for a pod that needs a place, with a counter made for each.
    pub fn rules(&mut self, pod: &'a PodSpec) -> Vec<Rule> {
        let mut rules = Vec::new();
        for port in &pod.host_ports {
            let hosts = Topology::whole(&TopologyKey::Host);
            rules.push(Rule::Avoid(self.counter(Subject::ClashingWith(port), hosts)));
        }
        for term in &pod.anti_affinity {
            let subject = Subject::MatchingAll(slice::from_ref(term));
            rules.push(Rule::Avoid(self.counter(subject, Topology::whole(&term.key))));
        }
        for id in self.repellents_by_labels.candidates(&pod.labels).collect::<Vec<_>>() {
            let term = self.repellents.values[id];
            if term.matches(pod) {
                let counter = self.counter(Subject::Repelling(term), Topology::whole(&term.key));
                rules.push(Rule::Avoid(counter));
            }
        }
        if !pod.affinity.is_empty() {
            let subject = Subject::MatchingAll(&pod.affinity);
            let terms = pod.affinity.iter();
            let counters = terms.map(|term| self.counter(subject, Topology::whole(&term.key)));
            rules.push(Rule::Join {
                counters: counters.collect(),
                matches_self: subject.includes(pod),
            });
        }
        for spread in &pod.spread {
            let selector = &spread.selector;
            let subject = Subject::Spreading { namespace: &pod.namespace.name, selector };
            rules.push(Rule::Spread {
                counter: self.counter(subject, Topology::of_spread(pod, spread)),
                max_skew: spread.max_skew,
                min_domains: spread.min_domains,
                matches_self: selector.matches(&pod.labels),
            });
        }
        rules
    }

    /// The counters that count a pod, in order. It is complete once all the rules are made.
    pub fn counting(&self, pod: &'a PodSpec) -> Vec<usize> {
        if self.counters.values.is_empty() {
            return Vec::new();
        }
        let ports = pod.host_ports.iter().filter_map(|held| self.by_port.get(&held.port)).flatten();
        let repellents = pod.anti_affinity.iter().filter_map(|term| self.by_repellent.get(term));
        let mut found: Vec<usize> = (self.by_labels.candidates(&pod.labels))
            .chain(ports.chain(repellents).copied())
            .filter(|&id| self.counters.values[id].subject.includes(pod))
            .collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    fn counter(&mut self, subject: Subject<'a>, topology: Topology<'a>) -> usize {
        let counter = Counter { subject, topology: self.topologies.id(topology) };
        if let Some(id) = self.counters.find(&counter) {
            return id;
        }
        let id = self.counters.id(counter);
        match subject {
            Subject::MatchingAll(terms) => self.by_labels.insert(&terms[0].selector, id),
            Subject::Spreading { selector, .. } => self.by_labels.insert(selector, id),
            Subject::ClashingWith(held) => self.by_port.entry(held.port).or_default().push(id),
            Subject::Repelling(term) => drop(self.by_repellent.insert(term, id)),
        }
        id
    }
}
