//! Names the constraint that keeps a pod waiting.

use std::collections::HashMap;

use lowtide_model::{AnyOf, HostPort, Requirement, Taint, TopologyKey};

use super::{
    Unplaced,
    buy::Allowance,
    cluster::{Cluster, Seat},
    counters::{Rule, Subject},
    index::{Class, Index},
    rounds::Plan,
};

/// The constraint that stopped the node, existing or for sale, that came closest. They are tried in this order.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("there is no node, and none can be bought")]
    NoNodes,
    #[error("no node matches its node selector {0}")]
    NodeSelector(Requirement),
    #[error("no node matches its node affinity: {0}")]
    NodeAffinity(AnyOf),
    #[error("no suitable node can reach its volume, which needs {0}")]
    Volume(AnyOf),
    #[error("it does not tolerate the taint {0}")]
    Taint(Taint),
    #[error("no suitable node has room for it: too little {0}")]
    Resource(String),
    #[error("its host port {0} is taken on every suitable node")]
    HostPort(HostPort),
    #[error("its pod anti-affinity by {0} rules out every suitable node")]
    AntiAffinity(TopologyKey),
    #[error("another pod's anti-affinity by {0} rules out every suitable node")]
    Repelled(TopologyKey),
    #[error("its pod affinity by {0} finds no matching pod near a suitable node")]
    Affinity(TopologyKey),
    #[error("its topology spread by {0} rules out every suitable node")]
    Spread(TopologyKey),
    #[error("a node for it would pass the limit {0}")]
    Limit(String),
    #[error("no node for it was found that keeps the pod affinity and topology spread of all pods")]
    Entangled,
}

pub fn unplaced<'a>(index: &Index<'a>, plan: &Plan, cluster: &Cluster) -> Vec<Unplaced<'a>> {
    let allowance = Allowance::after(index, &plan.bought);
    let mut known = HashMap::new();
    let explain = |pod: usize| {
        let waiting = &index.pods[pod];
        let obstacle = known.entry(waiting.class).or_insert_with(|| {
            let trial = Trial { index, cluster, allowance: &allowance, class: index.class_of(pod) };
            trial.closest()
        });
        Unplaced { pod: waiting.pod, obstacle: obstacle.clone() }
    };
    plan.left_over(index).into_iter().map(explain).collect()
}

struct Trial<'t> {
    index: &'t Index<'t>,
    cluster: &'t Cluster<'t>,
    allowance: &'t Allowance<'t>,
    class: &'t Class,
}

impl Trial<'_> {
    fn closest(&self) -> Obstacle {
        let index = self.index;
        let shapes = index.by_price.iter().map(|&shape| Seat::vacant(index.place_of(shape)));
        let hosts = (0..self.cluster.hosts.len()).map(|host| self.cluster.seat(host));
        let mut closest = (0, Obstacle::NoNodes);
        for seat in shapes.chain(hosts) {
            if let Some(closer) = self.obstacle(seat, closest.0) {
                closest = closer;
            }
        }
        closest.1
    }

    /// What stops a seat and the number of the check that found it, if that is above `record`.
    fn obstacle(&self, seat: Seat, record: usize) -> Option<(usize, Obstacle)> {
        let index = self.index;
        let (role, place) = (&index.roles[self.class.role], &index.places[seat.place]);
        let (filter, labels) = (index.filters[role.filter], &place.host.labels);
        let mut check = 0;
        macro_rules! check {
            ($failure:expr, $obstacle:expr) => {
                check += 1;
                if let Some(failure) = $failure {
                    return (check > record).then(|| (check, $obstacle(failure.to_owned())));
                }
            };
        }

        for requirement in &filter.selector.0 {
            check!(Some(requirement).filter(|it| !it.matches(labels)), Obstacle::NodeSelector);
        }
        check!(filter.affinity.as_ref().filter(|it| !it.matches(labels)), Obstacle::NodeAffinity);
        check!(filter.volumes.iter().find(|it| !it.matches(labels)), Obstacle::Volume);
        check!(place.host.taints.iter().find(|it| it.repels(&filter.tolerations)), Obstacle::Taint);
        let room = self.cluster.hosts.get(seat.host).map_or(&place.room, |(_, room)| room);
        for ((need, room), &name) in self.class.needs.iter().zip(room).zip(&index.resources) {
            check!((need > room).then_some(name), Obstacle::Resource);
        }
        let broken = self.cluster.broken_rule(role, seat, &[]);
        for rule in &role.rules {
            check!(broken.filter(|&broken| broken == rule), |rule| self.name(&rule));
        }
        let shape = seat.place.checked_sub(index.nodes.len());
        let to_buy = shape.filter(|_| seat.host >= self.cluster.hosts.len());
        // A limit is the likelier cause, as what it cuts short may be the very pods that this one waits for.
        let limit = to_buy.and_then(|shape| self.allowance.exceeded(shape, None));
        let last = match limit {
            Some(limit) => (check + 2, Obstacle::Limit(limit.name.clone())),
            None => (check + 1, Obstacle::Entangled),
        };
        (last.0 > record).then_some(last)
    }

    fn name(&self, rule: &Rule) -> Obstacle {
        let counter = rule.counters()[0];
        let key = self.index.topology_of(counter).key.clone();
        match (rule, self.index.counters[counter].subject) {
            (Rule::Join { .. }, _) => Obstacle::Affinity(key),
            (Rule::Spread { .. }, _) => Obstacle::Spread(key),
            (_, Subject::ClashingWith(port)) => Obstacle::HostPort(port.clone()),
            (_, Subject::Repelling(_)) => Obstacle::Repelled(key),
            _ => Obstacle::AntiAffinity(key),
        }
    }
}
