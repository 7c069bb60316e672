//! Each constraint by itself: what it makes the packer buy, and what is said when it cannot be met.

use lowtide_model::{AnyOf, HostPort, Mobility, Taint, TaintEffect, Toleration};

use super::*;

fn three_zones() -> Case {
    Case::buying(
        ["a", "b", "c"]
            .into_iter()
            .flat_map(|zone| [shape("s", zone, 2, 8, 0.1), shape("l", zone, 8, 32, 0.35)]),
    )
}

fn changed(mut spec: PodSpec, change: impl FnOnce(&mut PodSpec)) -> PodSpec {
    change(&mut spec);
    spec
}

fn web(change: impl FnOnce(&mut PodSpec)) -> PodSpec {
    changed(app("web", 500, 100), change)
}

#[test]
fn each_obstacle_is_named() {
    let nowhere = || AnyOf(vec![Selector::equals("zone", "z")]);
    let cases = [
        (web(|it| it.nodes.selector = Selector::equals("zone", "z")), "node selector zone=z"),
        (web(|it| it.nodes.affinity = Some(nowhere())), "node affinity: zone=z"),
        (web(|it| it.nodes.volumes = vec![nowhere()]), "volume, which needs zone=z"),
        (web(|it| it.requests.memory_bytes = u64::MAX), "too little memory"),
        (web(|it| it.requests.set(Resources::GPU, 1)), "too little nvidia.com/gpu"),
        (web(|it| it.affinity = vec![term(zone(), "db")]), "pod affinity by zone"),
        (web(|it| it.anti_affinity = vec![term(zone(), "web")]), "its pod anti-affinity by zone"),
        (
            web(|it| it.spread = vec![Spread { min_domains: 4, ..spread(zone(), "web") }]),
            "topology spread by zone",
        ),
    ];
    for (spec, expected) in cases {
        let reasons = three_zones().with(4, spec).reasons();
        assert!(reasons[0].contains(expected), "{reasons:?} should name {expected}");
    }
    assert_eq!(
        Case::default().with(1, web(|_| ())).reasons(),
        ["there is no node, and none can be bought"]
    );
}

#[test]
fn a_taint_needs_its_toleration() {
    let mut tainted = shape("s", "a", 2, 8, 0.1);
    tainted.host.taints =
        vec![Taint { key: "team".into(), value: "ml".into(), effect: TaintEffect::NoSchedule }];
    let tolerating = |value: &str| {
        web(|it| {
            it.nodes.tolerations =
                vec![Toleration { value: Some(value.into()), ..Toleration::default() }]
        })
    };
    let case = Case::buying([tainted]).with(1, tolerating("ml")).with(1, tolerating("ops"));
    assert_eq!(case.reasons(), ["it does not tolerate the taint team=ml:NoSchedule"]);
}

#[test]
fn daemons_are_charged_only_to_the_types_that_run_them() {
    let daemon = |on, cpu| {
        Arc::new(changed(app("agent", cpu, 1), |it| {
            it.nodes.selector = Selector::equals("type", on)
        }))
    };
    let mut case = three_zones().with(1, app("web", 1800, 1));
    case.daemons = vec![daemon("s", 200), daemon("l", 2000)];
    assert_eq!(case.bought(), ["s in a"]);
    case.daemons.push(daemon("s", 1));
    assert_eq!(case.bought(), ["l in a"]);
}

#[test]
fn a_host_port_is_used_once_on_a_node() {
    let listening = web(|it| {
        it.host_ports = vec![HostPort { port: 80, protocol: "TCP".into(), address: None }]
    });
    let mut case = three_zones().with(2, listening.clone());
    assert_eq!(case.bought().len(), 2);
    case.daemons.push(Arc::new(listening));
    assert_eq!(case.reasons()[0], "its host port 80/TCP is taken on every suitable node");
}

#[test]
fn a_zone_spread_buys_in_every_zone_and_offers_no_other() {
    let case = three_zones().with(6, web(|it| it.spread = vec![spread(zone(), "web")]));
    assert_eq!(case.bought(), ["s in a", "s in b", "s in c"]);
    assert!(case.pack().new_nodes.iter().all(|node| node.alternatives == [node.shape + 1]));
}

#[test]
fn a_host_spread_doubles_up_rather_than_buy() {
    let mut case =
        three_zones().with(4, web(|it| it.spread = vec![spread(TopologyKey::Host, "web")]));
    case.nodes = vec![node("x", "a", 4, vec![]), node("y", "a", 4, vec![])];
    assert_eq!(case.bought(), [""; 0]);
}

#[test]
fn a_running_pods_anti_affinity_binds_newcomers_in_its_namespaces() {
    let mut case = three_zones().with(1, web(|_| ()));
    let hermit = changed(app("db", 1, 1), |it| it.anti_affinity = vec![term(zone(), "web")]);
    case.nodes = vec![node("x", "a", 4, replicas("db", 1, hermit.clone()))];
    assert_eq!(case.bought(), ["s in b"]);
    case.nodes[0].pods = replicas(
        "db",
        1,
        changed(hermit, |it| it.anti_affinity[0].namespaces = vec!["else".into()]),
    );
    assert_eq!(case.bought(), [""; 0]);
}

#[test]
fn each_follower_shares_a_node_with_a_leader() {
    let cache = changed(app("cache", 1500, 1), |it| {
        it.anti_affinity = vec![term(TopologyKey::Host, "cache")]
    });
    let follower = changed(app("web", 1500, 1), |it| {
        it.affinity = vec![term(TopologyKey::Host, "cache")];
        it.anti_affinity = vec![term(TopologyKey::Host, "web")];
    });
    assert_eq!(three_zones().with(3, follower).with(3, cache).bought(), ["l in a"; 3]);
}

#[test]
fn a_removed_nodes_pods_move_but_its_daemons_do_not() {
    let daemon = changed(app("agent", 3000, 1), |it| it.mobility = Mobility::Daemon);
    let pods = [replicas("web", 2, web(|_| ())), replicas("agent", 1, daemon)].concat();
    let mut case = Case {
        nodes: vec![node("x", "a", 4, pods), node("y", "a", 1, vec![])],
        removed: vec![0],
        ..Case::default()
    };
    assert_eq!(case.pack().placements.len(), 2);
    case.nodes[1].host.max_pods = 1;
    assert_eq!(case.reasons(), ["no suitable node has room for it: too little pods"]);
}
