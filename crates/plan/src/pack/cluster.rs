//! Nodes with the pods placed so far, and the scheduler's verdict on one more.

use std::collections::{HashMap, HashSet};

use super::{
    counters::Rule,
    index::{Amounts, Class, Index, Role, add_to, fits},
};

/// Where a pod might go. A `host` past the cluster's last stands for a node that is not bought yet.
#[derive(Clone, Copy)]
pub struct Seat {
    pub place: usize,
    pub host: usize,
}

impl Seat {
    /// A new node with no pod on it.
    pub fn vacant(place: usize) -> Self {
        Self { place, host: u32::MAX as usize }
    }
}

#[derive(Clone, Default)]
struct Tally {
    by_domain: HashMap<u32, u32>,
    /// At `n`, how many domains hold more than `n` pods.
    above: Vec<usize>,
}

impl Tally {
    fn count(&self, domain: u32) -> u32 {
        self.by_domain.get(&domain).copied().unwrap_or(0)
    }

    fn add(&mut self, domain: u32) {
        let count = self.by_domain.entry(domain).or_default();
        match self.above.get_mut(*count as usize) {
            Some(domains) => *domains += 1,
            None => self.above.push(1),
        }
        *count += 1;
    }
}

/// The domains of a topology that have a node.
#[derive(Clone, Default)]
struct Present {
    named: HashSet<u32>,
    hosts: usize,
}

#[derive(Clone)]
pub struct Cluster<'i> {
    index: &'i Index<'i>,
    /// Each host's place and the room that it has left: the nodes that stay, then those bought.
    pub hosts: Vec<(usize, Amounts)>,
    tallies: Vec<Tally>,
    present: Vec<Present>,
}

impl<'i> Cluster<'i> {
    pub fn new(index: &'i Index<'i>) -> Self {
        let mut cluster = Self {
            index,
            hosts: Vec::new(),
            tallies: vec![Tally::default(); index.counters.len()],
            present: vec![Present::default(); index.topologies.len()],
        };
        (0..index.nodes.len()).for_each(|place| cluster.open(place));
        cluster
    }

    pub fn open(&mut self, place: usize) {
        let (index, seat) = (self.index, Seat { place, host: self.hosts.len() });
        let place = &index.places[place];
        self.hosts.push((seat.place, place.room.clone()));
        for (topology, domain) in place.domains.iter().enumerate() {
            match domain {
                Some(_) if index.topologies[topology].per_host() => {
                    self.present[topology].hosts += 1
                }
                Some(domain) => drop(self.present[topology].named.insert(*domain)),
                None => {}
            }
        }
        for (&counter, &pods) in &place.residents {
            (0..pods).for_each(|_| self.count_in(counter, seat));
        }
    }

    pub fn seat(&self, host: usize) -> Seat {
        Seat { place: self.hosts[host].0, host }
    }

    /// Whether a host accepts a pod, its neighbours aside.
    pub fn has_room(&self, class: &Class, host: usize) -> bool {
        let (place, room) = &self.hosts[host];
        self.index.accepts(&self.index.roles[class.role], *place) && fits(&class.needs, room)
    }

    pub fn place(&mut self, class: &Class, seat: Seat) {
        if let Some((_, room)) = self.hosts.get_mut(seat.host) {
            add_to(room, &class.needs, -1.0);
        }
        let index = self.index;
        let vacant = seat.host == Seat::vacant(seat.place).host;
        for &counter in &index.roles[class.role].counted_by {
            if !(vacant && index.topology_of(counter).per_host()) {
                self.count_in(counter, seat);
            }
        }
    }

    /// The first rule that a seat breaks. Spreads also weigh the domains of the `foreseen` places, which may yet be bought.
    pub fn broken_rule<'r>(
        &self,
        role: &'r Role,
        seat: Seat,
        foreseen: &[usize],
    ) -> Option<&'r Rule> {
        role.rules.iter().find(|rule| !self.keeps(rule, seat, foreseen))
    }

    /// How many pods a counter has in a seat's domain.
    pub fn count(&self, counter: usize, seat: Seat) -> Option<u32> {
        self.domain(counter, seat).map(|domain| self.tallies[counter].count(domain))
    }

    pub fn has_domain(&self, topology: usize, domain: u32) -> bool {
        self.present[topology].named.contains(&domain)
    }

    fn keeps(&self, rule: &Rule, seat: Seat, foreseen: &[usize]) -> bool {
        let unbought = seat.host >= self.hosts.len();
        let occupied = |counter: usize| {
            let daemons = unbought && self.index.residents(counter, seat.place) > 0;
            self.count(counter, seat).map(|count| count > 0 || daemons)
        };
        match rule {
            Rule::Avoid(counter) => occupied(*counter) != Some(true),
            Rule::Join { counters, matches_self } => {
                let first = *matches_self
                    && counters.iter().all(|&counter| self.tallies[counter].above.is_empty());
                counters.iter().all(|&counter| occupied(counter).is_some_and(|near| near || first))
            }
            &Rule::Spread { counter, max_skew, min_domains, matches_self } => {
                self.count(counter, seat).is_some_and(|count| {
                    let excess = (count + u32::from(matches_self)).saturating_sub(max_skew);
                    excess == 0 || excess <= self.emptiest(counter, min_domains, foreseen)
                })
            }
        }
    }

    fn emptiest(&self, counter: usize, min_domains: u32, foreseen: &[usize]) -> u32 {
        let present = &self.present[self.index.counters[counter].topology];
        let domains = present.hosts + present.named.len();
        if domains < min_domains as usize {
            return 0;
        }
        let least = self.tallies[counter].above.partition_point(|&above| above >= domains) as u32;
        let to_come = foreseen.iter().filter_map(|&place| self.count(counter, Seat::vacant(place)));
        to_come.fold(least, u32::min)
    }

    fn domain(&self, counter: usize, seat: Seat) -> Option<u32> {
        let domain = self.index.domain(counter, seat.place)?;
        Some(if self.index.topology_of(counter).per_host() { seat.host as u32 } else { domain })
    }

    fn count_in(&mut self, counter: usize, seat: Seat) {
        let Some(domain) = self.domain(counter, seat) else { return };
        self.tallies[counter].add(domain);
        if !self.index.topology_of(counter).per_host() {
            self.present[self.index.counters[counter].topology].named.insert(domain);
        }
    }
}
