//! The packer, judged by a plain reading of the scheduler's rules.

mod constraints;
mod cost;
mod judge;
mod random;

use std::sync::Arc;

use lowtide_model::{
    Host, Labels, Lifecycle, Node, NodeShape, Pod, PodSpec, PodTerm, Pool, Rate, Resources,
    Selector, Spread, TopologyKey,
};
use lowtide_plan::pack::{Packing, Problem, pack};

/// What a [`Problem`] borrows.
#[derive(Default)]
struct Case {
    nodes: Vec<Node>,
    removed: Vec<usize>,
    pending: Vec<Pod>,
    daemons: Vec<Arc<PodSpec>>,
    shapes: Vec<NodeShape>,
    limits: Vec<lowtide_plan::pack::Limit>,
}

impl Case {
    fn buying(shapes: impl IntoIterator<Item = NodeShape>) -> Self {
        Self { shapes: shapes.into_iter().collect(), ..Self::default() }
    }

    fn with(mut self, count: usize, spec: PodSpec) -> Self {
        let pods = replicas(&format!("w{}", self.pending.len()), count, spec);
        self.pending.extend(pods);
        self
    }

    fn problem(&self) -> Problem<'_> {
        let Self { nodes, removed, pending, daemons, shapes, limits } = self;
        Problem { nodes, removed, pending, daemons, shapes, limits }
    }

    /// Every packing that a test sees has been judged.
    fn pack(&self) -> Packing<'_> {
        let packing = pack(&self.problem());
        judge::judge(&self.problem(), &packing);
        packing
    }

    /// The pools bought for pods that must all find a place, sorted.
    fn bought(&self) -> Vec<String> {
        let packing = self.pack();
        assert_eq!(packing.unplaced, []);
        let pools = packing.new_nodes.iter().map(|node| self.shapes[node.shape].pool.to_string());
        let mut pools: Vec<_> = pools.collect();
        pools.sort();
        pools
    }

    fn reasons(&self) -> Vec<String> {
        self.pack().unplaced.iter().map(|it| it.obstacle.to_string()).collect()
    }
}

fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn shape(name: &str, zone: &str, cores: u64, gib: u64, usd: f64) -> NodeShape {
    let allocatable = Resources::new(cores * 1000, gib * 1024);
    NodeShape {
        group: "all".into(),
        pool: Pool::new(zone, name),
        lifecycle: Lifecycle::OnDemand,
        capacity: allocatable.clone(),
        host: Host {
            labels: labels(&[("type", name), ("zone", zone)]),
            taints: vec![],
            allocatable,
            max_pods: 110,
        },
        price: Rate::from_usd(usd),
        risk_premium: Rate::ZERO,
    }
}

fn node(name: &str, zone: &str, cores: u64, pods: Vec<Pod>) -> Node {
    Node { name: name.into(), host: shape("old", zone, cores, cores * 4, 0.0).host, pods }
}

fn app(name: &str, cpu_milli: u64, memory_mib: u64) -> PodSpec {
    let requests = Resources::new(cpu_milli, memory_mib);
    PodSpec { labels: labels(&[("app", name)]), requests, ..PodSpec::default() }
}

fn replicas(prefix: &str, count: usize, spec: PodSpec) -> Vec<Pod> {
    let spec = Arc::new(spec);
    (0..count)
        .map(|number| Pod { name: format!("{prefix}-{number}").into(), spec: spec.clone() })
        .collect()
}

fn zone() -> TopologyKey {
    TopologyKey::Label("zone".into())
}

fn term(key: TopologyKey, app: &str) -> PodTerm {
    PodTerm {
        key,
        selector: Selector::equals("app", app),
        namespaces: vec!["".into()],
        namespace_selector: None,
    }
}

fn spread(key: TopologyKey, app: &str) -> Spread {
    let selector = Selector::equals("app", app);
    Spread {
        key,
        selector,
        max_skew: 1,
        min_domains: 1,
        honours_affinity: true,
        honours_taints: false,
    }
}
