//! A problem in numbers: pods that are alike become one class, and labels are matched once.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use lowtide_model::{Host, NodeFilter, Pod, PodSpec, Resources};

use super::{
    Problem,
    counters::{Counter, Counters, Rule, Topology},
    interner::Interner,
};

/// One amount for each of [`Index::resources`]. They are whole numbers, and exact.
pub type Amounts = Vec<f64>;

const PODS: &str = "pods";
/// No host is taken to offer more, so that whatever fits on one adds up without rounding.
const MOST: u64 = 1 << 52;

pub fn fits(needs: &[f64], room: &[f64]) -> bool {
    needs.iter().zip(room).all(|(need, room)| need <= room)
}

pub fn add_to(total: &mut [f64], amounts: &[f64], times: f64) {
    total.iter_mut().zip(amounts).for_each(|(total, amount)| *total += amount * times);
}

pub struct Waiting<'a> {
    pub pod: &'a Pod,
    pub class: usize,
}

/// Pods that can stand in for each other.
pub struct Class {
    pub role: usize,
    pub needs: Amounts,
}

/// All that matters of a pod but its size.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Role {
    pub filter: usize,
    pub rules: Vec<Rule>,
    pub counted_by: Vec<usize>,
}

impl Role {
    pub fn counters(&self) -> impl Iterator<Item = usize> {
        self.rules.iter().flat_map(Rule::counters).chain(&self.counted_by).copied()
    }
}

/// A node that stays, or a shape.
pub struct Place<'a> {
    pub host: &'a Host,
    pub room: Amounts,
    /// Its domain in each topology.
    pub domains: Vec<Option<u32>>,
    /// For each counter, the pods that are there from the start.
    pub residents: BTreeMap<usize, u32>,
}

pub struct Index<'a> {
    pub problem: Problem<'a>,
    pub resources: Vec<&'a str>,
    pub pods: Vec<Waiting<'a>>,
    pub classes: Vec<Class>,
    pub roles: Vec<Role>,
    pub filters: Vec<&'a NodeFilter>,
    pub counters: Vec<Counter<'a>>,
    pub topologies: Vec<Topology<'a>>,
    /// The nodes that stay, as indexes of the problem's.
    pub nodes: Vec<usize>,
    /// Those nodes, and then the shapes.
    pub places: Vec<Place<'a>>,
    /// The shapes, cheapest first.
    pub by_price: Vec<usize>,
    /// For each filter, whether it accepts each place.
    accepted: Vec<Vec<bool>>,
}

impl<'a> Index<'a> {
    pub fn new(problem: Problem<'a>) -> Self {
        let removed: BTreeSet<usize> = problem.removed.iter().copied().collect();
        let (gone, nodes): (Vec<_>, Vec<_>) =
            (0..problem.nodes.len()).partition(|node| removed.contains(node));
        let pods_of = |node: &usize| &problem.nodes[*node].pods;
        let evicted = gone.iter().flat_map(pods_of).filter(|pod| pod.spec.mobility.outlives_node());
        let waiting: Vec<&Pod> = problem.pending.iter().chain(evicted).collect();

        let mut specs = Vec::new();
        let mut spec_ids = HashMap::new();
        for pod in &waiting {
            spec_ids.entry(Arc::as_ptr(&pod.spec)).or_insert_with(|| {
                specs.push(&*pod.spec);
                specs.len() - 1
            });
        }
        let extended: BTreeSet<&str> =
            specs.iter().flat_map(|spec| spec.requests.extended.keys().map(|key| &**key)).collect();
        let resources: Vec<&str> =
            [Resources::CPU, Resources::MEMORY, PODS].into_iter().chain(extended).collect();

        let placed = nodes.iter().flat_map(pods_of).map(|pod| &pod.spec).chain(problem.daemons);
        let mut counters = Counters::new(specs.iter().copied().chain(placed.map(|spec| &**spec)));
        let rules: Vec<_> = specs.iter().map(|spec| counters.rules(spec)).collect();
        let (mut filters, mut roles) = (Interner::default(), Interner::default());
        let mut classes = Interner::default();
        let mut class_of = Vec::new();
        for (spec, rules) in specs.iter().zip(rules) {
            let filter = filters.id(&spec.nodes);
            let role = roles.id(Role { filter, rules, counted_by: counters.counting(spec) });
            class_of.push(classes.id((role, &spec.requests)));
        }

        let mut survey = Survey { resources: &resources, counters, domains: Interner::default() };
        let mut places = Vec::new();
        for node in nodes.iter().map(|&node| &problem.nodes[node]) {
            let mut place = survey.place(&node.host, node.pods.iter().map(|pod| &*pod.spec));
            // An overcommitted resource does not bar a pod that asks for none of it.
            place.room.iter_mut().for_each(|room| *room = room.max(0.0));
            places.push(place);
        }
        for host in problem.shapes.iter().map(|shape| &shape.host) {
            let daemons = problem.daemons.iter().filter(|daemon| daemon.nodes.accepts(host));
            places.push(survey.place(host, daemons.map(|daemon| &**daemon)));
        }

        let class = |&(role, requests): &(usize, &Resources)| Class {
            role,
            needs: resources.iter().map(|name| amount(requests, 1, name) as f64).collect(),
        };
        let accepted =
            |filter: &&NodeFilter| places.iter().map(|place| filter.accepts(place.host)).collect();
        let waiting = waiting
            .into_iter()
            .map(|pod| Waiting { pod, class: class_of[spec_ids[&Arc::as_ptr(&pod.spec)]] });
        let mut by_price: Vec<usize> = (0..problem.shapes.len()).collect();
        by_price.sort_by_key(|&id| problem.shapes[id].price + problem.shapes[id].risk_premium);
        Self {
            problem,
            pods: waiting.collect(),
            classes: classes.values.iter().map(class).collect(),
            roles: roles.values,
            accepted: filters.values.iter().map(accepted).collect(),
            filters: filters.values,
            counters: survey.counters.counters.values,
            topologies: survey.counters.topologies.values,
            resources,
            nodes,
            places,
            by_price,
        }
    }

    pub fn place_of(&self, shape: usize) -> usize {
        self.nodes.len() + shape
    }

    pub fn shape(&self, shape: usize) -> &Place<'a> {
        &self.places[self.place_of(shape)]
    }

    /// What a shape is compared by. It is never zero, so that free nodes are not wasted either.
    pub fn weight(&self, shape: usize) -> f64 {
        let shape = &self.problem.shapes[shape];
        (shape.price + shape.risk_premium).0.max(1) as f64
    }

    pub fn class_of(&self, pod: usize) -> &Class {
        &self.classes[self.pods[pod].class]
    }

    pub fn accepts(&self, role: &Role, place: usize) -> bool {
        self.accepted[role.filter][place]
    }

    pub fn topology_of(&self, counter: usize) -> &Topology<'a> {
        &self.topologies[self.counters[counter].topology]
    }

    /// A place's domain for a counter. All hosts that are domains of their own share one number here.
    pub fn domain(&self, counter: usize, place: usize) -> Option<u32> {
        self.places[place].domains[self.counters[counter].topology]
    }

    pub fn residents(&self, counter: usize, place: usize) -> u32 {
        self.places[place].residents.get(&counter).copied().unwrap_or(0)
    }
}

fn amount(resources: &Resources, pods: u32, name: &str) -> u64 {
    if name == PODS { pods.into() } else { resources.get(name) }
}

struct Survey<'s, 'a> {
    resources: &'s [&'a str],
    counters: Counters<'a>,
    domains: Interner<&'a str>,
}

impl<'a> Survey<'_, 'a> {
    fn place(&mut self, host: &'a Host, pods: impl Iterator<Item = &'a PodSpec>) -> Place<'a> {
        let offered = |name: &&str| amount(&host.allocatable, host.max_pods, name).min(MOST) as f64;
        let mut room: Amounts = self.resources.iter().map(offered).collect();
        let mut residents = BTreeMap::new();
        for pod in pods {
            for (room, name) in room.iter_mut().zip(self.resources) {
                *room -= amount(&pod.requests, 1, name) as f64;
            }
            for counter in self.counters.counting(pod) {
                *residents.entry(counter).or_default() += 1;
            }
        }
        let domains = (self.counters.topologies.values.iter())
            .map(|topology| topology.domain(host).map(|name| self.domains.id(name) as u32))
            .collect();
        Place { host, room, domains, residents }
    }
}
