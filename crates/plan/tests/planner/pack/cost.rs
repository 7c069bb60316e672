//! What packings cost, and how limits bend them.

use lowtide_plan::pack::{Limit, Measure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

fn catalog() -> Vec<NodeShape> {
    let sizes = [("c", 2, 0.040), ("m", 4, 0.048), ("r", 8, 0.063)].into_iter().flat_map(
        |(family, gib, usd)| {
            [2, 4, 16].map(|cores| {
                shape(&format!("{family}{cores}"), "a", cores, cores * gib, usd * cores as f64)
            })
        },
    );
    sizes.collect()
}

/// Tries every way to split the pods among nodes.
fn optimum(case: &Case) -> Rate {
    let all = 1_usize << case.pending.len();
    let on_one_node = |set: usize| {
        let mut needs = Resources::default();
        let members = case.pending.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1);
        members.for_each(|(_, pod)| needs.add(&pod.spec.requests));
        let holds = |shape: &&NodeShape| {
            needs.iter().all(|(name, need)| need <= shape.host.allocatable.get(name))
        };
        case.shapes.iter().filter(holds).map(|shape| shape.price).min()
    };
    let alone: Vec<_> = (0..all).map(on_one_node).collect();
    let mut best = vec![Rate::ZERO; all];
    for set in 1..all {
        let parts = (1..=set).filter(|part| part & set == *part);
        best[set] = parts.filter_map(|part| Some(alone[part]? + best[set ^ part])).min().unwrap();
    }
    best[all - 1]
}

#[test]
fn small_sets_cost_within_a_percent_of_the_optimum() {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let (mut paid, mut least) = (Rate::ZERO, Rate::ZERO);
    for _ in 0..40 {
        let mut case = Case::buying(catalog());
        for _ in 0..random.random_range(3..9) {
            case = case.with(
                1,
                app("a", random.random_range(100..7000), random.random_range(100..20_000)),
            );
        }
        paid += case.pack().price(&case.shapes);
        least += optimum(&case);
    }
    assert!(paid.usd() <= least.usd() * 1.01, "{paid} against {least}");
}

/// Pods cut from whole nodes can be put back together with nothing to spare.
fn cut_from_nodes(cuts: usize, copies: usize) -> (Case, f64) {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let mut case = Case::buying(catalog());
    for _ in 0..cuts {
        let (cpu, memory) = (random.random_range(1000..7000), random.random_range(4096..28_672));
        case = case
            .with(copies, app("a", cpu, memory))
            .with(copies, app("a", 8000 - cpu, 32_768 - memory));
    }
    (case, 0.048 * (8 * cuts * copies) as f64)
}

#[test]
fn a_perfect_packing_is_nearly_found_with_few_sizes_and_with_many() {
    for (cuts, copies, margin) in [(6, 30, 1.01), (120, 1, 1.04)] {
        let (case, perfect) = cut_from_nodes(cuts, copies);
        let paid = case.pack().price(&case.shapes).usd();
        assert!(paid <= perfect * margin, "{cuts} cuts: {paid} against {perfect}");
    }
}

#[test]
fn two_nodes_full_on_memory_become_one() {
    let mut case = Case::buying([shape("lean", "a", 4, 8, 0.17), shape("roomy", "a", 4, 16, 0.19)]);
    case.nodes =
        ["x", "y"].map(|name| node(name, "a", 4, replicas(name, 2, app("a", 900, 4096)))).into();
    case.removed = vec![0, 1];
    assert_eq!(case.bought(), ["roomy in a"]);
}

#[test]
fn risk_sways_the_choice_but_not_the_bill() {
    let spot = |name, usd, premium| NodeShape {
        lifecycle: Lifecycle::Spot,
        risk_premium: Rate::from_usd(premium),
        ..shape(name, "a", 2, 8, usd)
    };
    let shapes = [
        shape("sure", "a", 2, 8, 0.1),
        spot("shaky", 0.02, 0.03),
        spot("calm", 0.03, 0.01),
        shape("tiny", "a", 1, 1, 0.01),
    ];
    let case = Case::buying(shapes).with(1, app("a", 2000, 100));
    let packing = case.pack();
    assert_eq!((packing.new_nodes[0].shape, &*packing.new_nodes[0].alternatives), (2, &[1, 0][..]));
    assert_eq!(packing.price(&case.shapes), Rate::from_usd(0.03));
}

#[test]
fn a_limit_on_nodes_makes_them_larger() {
    let mut case = Case::buying([shape("small", "a", 1, 4, 0.01), shape("large", "a", 8, 32, 0.2)])
        .with(16, app("a", 1000, 1));
    assert_eq!(case.bought().len(), 16);
    case.limits.push(Limit {
        name: "maxSize".into(),
        shapes: None,
        measure: Measure::Nodes,
        remaining: 2,
    });
    assert_eq!(case.bought(), ["large in a", "large in a"]);
}

#[test]
fn a_cap_on_money_is_spent_and_then_named() {
    let mut case = Case::buying([shape("one", "a", 1, 4, 0.15)]).with(2, app("a", 1000, 1));
    case.limits.push(Limit {
        name: "of $10 an hour".into(),
        shapes: None,
        measure: Measure::Price,
        remaining: 200_000,
    });
    assert_eq!(case.reasons(), ["a node for it would pass the limit of $10 an hour"]);
}
