//! Seeded clusters with every constraint mixed in.

use lowtide_model::{
    AnyOf, HostPort, LabelTest, Mobility, Namespace, Requirement, Taint, TaintEffect, Toleration,
};
use lowtide_plan::pack::{Limit, Measure, Obstacle, Target};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

struct Dice(ChaCha8Rng);

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())].clone()
    }

    fn sometimes<T>(&mut self, one_in: u32, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        let count = (0..2).take_while(|_| self.0.random_ratio(1, one_in)).count();
        (0..count).map(|_| make(self)).collect()
    }

    fn app(&mut self) -> &'static str {
        self.pick(&["p", "q", "r", "s"])
    }

    fn key(&mut self) -> TopologyKey {
        self.pick(&[
            TopologyKey::Host,
            TopologyKey::Host,
            zone(),
            zone(),
            TopologyKey::Label("rack".into()),
        ])
    }

    fn shape(&mut self) -> NodeShape {
        let (cores, zone) = (self.pick(&[2, 4, 8, 16]), self.pick(&["a", "b", "c"]));
        let usd = cores as f64 * self.0.random_range(0.04..0.06);
        let mut shape = shape(self.pick(&["x", "y"]), zone, cores, cores * self.pick(&[2, 4]), usd);
        shape.lifecycle = self.pick(&Lifecycle::BOTH);
        shape.host.max_pods = self.pick(&[4, 110, 110]);
        shape.host.allocatable.set(Resources::GPU, self.pick(&[0, 0, 2]));
        shape
            .host
            .labels
            .extend(self.pick(&[&[("rack", "1")][..], &[("rack", "2")], &[]].map(labels)));
        let effects =
            [TaintEffect::NoSchedule, TaintEffect::PreferNoSchedule, TaintEffect::NoExecute];
        shape.host.taints = self.sometimes(5, |dice| Taint {
            key: "t".into(),
            value: "v".into(),
            effect: dice.pick(&effects),
        });
        shape
    }

    fn term(&mut self) -> PodTerm {
        let selectors =
            [None, None, Some(Selector::default()), Some(Selector::equals("team", "other"))];
        PodTerm { namespace_selector: self.pick(&selectors), ..term(self.key(), self.app()) }
    }

    fn spec(&mut self) -> PodSpec {
        let name = self.app();
        let mut spec =
            app(name, self.pick(&[0, 100, 700, 1500, 3000]), self.pick(&[64, 900, 3000]));
        spec.requests.set(Resources::GPU, self.sometimes(10, |_| ()).len() as u64);
        if self.0.random_ratio(1, 5) {
            spec.namespace =
                Arc::new(Namespace { name: "other".into(), labels: labels(&[("team", "other")]) });
        }
        let in_zone =
            |dice: &mut Self| AnyOf(vec![Selector::equals("zone", dice.pick(&["a", "b", "c"]))]);
        spec.nodes.selector.0 = self.sometimes(6, |dice| {
            dice.pick(&[
                Requirement::equals("type", "x"),
                Requirement { key: "zone".into(), test: LabelTest::NotIn(vec!["c".into()]) },
                Requirement { key: "rack".into(), test: LabelTest::Above(1) },
            ])
        });
        spec.nodes.affinity = self.sometimes(10, in_zone).pop();
        spec.nodes.volumes = self.sometimes(10, in_zone);
        spec.nodes.tolerations =
            self.sometimes(3, |_| Toleration { key: Some("t".into()), ..Toleration::default() });
        spec.affinity = self.sometimes(5, Self::term);
        spec.anti_affinity = self.sometimes(5, Self::term);
        spec.spread = self.sometimes(3, |dice| {
            let selected = [name, name, dice.app()];
            Spread {
                max_skew: dice.pick(&[1, 1, 2]),
                min_domains: dice.pick(&[1, 1, 1, 3]),
                honours_affinity: dice.0.random(),
                honours_taints: dice.0.random(),
                ..spread(dice.key(), dice.pick(&selected))
            }
        });
        spec.host_ports = self.sometimes(8, |dice| HostPort {
            port: dice.pick(&[80, 443]),
            protocol: dice.pick(&["TCP", "UDP"]).into(),
            address: dice.pick(&[None, Some([10, 0, 0, 1].into()), Some([10, 0, 0, 2].into())]),
        });
        spec
    }

    fn case(&mut self) -> Case {
        let mut case =
            Case::buying((0..self.pick(&[0, 3, 8, 14])).map(|_| self.shape()).collect::<Vec<_>>());
        for number in 0..self.pick(&[0, 0, 3, 6]) {
            let mobilities =
                [Mobility::Movable, Mobility::Movable, Mobility::Daemon, Mobility::Terminating];
            let spec = PodSpec { mobility: self.pick(&mobilities), ..self.spec() };
            let pods = replicas(&format!("n{number}"), self.pick(&[0, 1, 3]), spec);
            case.nodes.push(Node {
                name: format!("n{number}").into(),
                host: self.shape().host,
                pods,
            });
            case.removed.extend(self.0.random_ratio(1, 4).then_some(number));
        }
        for _ in 0..self.0.random_range(1..7) {
            case = case.with(self.pick(&[1, 2, 4, 7]), self.spec());
        }
        case.daemons = self.sometimes(3, |dice| {
            Arc::new(PodSpec { requests: Resources::new(300, 200), ..dice.spec() })
        });
        let measures = [
            (Measure::Nodes, 3),
            (Measure::Capacity("cpu".into()), 20_000),
            (Measure::Price, 900_000),
        ];
        case.limits = self.sometimes(4, |dice| {
            let (measure, remaining) = dice.pick(&measures);
            let shapes = dice.pick(&[None, Some([0, 1, 2, 5].into())]);
            Limit { name: "cap".into(), shapes, measure, remaining }
        });
        case
    }
}

#[test]
fn every_packing_is_legal_and_leaves_out_no_pod_that_has_a_place() {
    let (mut placed, mut unplaced, mut entangled) = (0, 0, 0);
    for seed in 0..600 {
        println!("seed {seed}");
        let case = Dice(ChaCha8Rng::seed_from_u64(seed)).case();
        let packing = case.pack();
        let shapes: Vec<usize> = packing.new_nodes.iter().map(|node| node.shape).collect();
        let scheduler = judge::replay(&case.problem(), &packing, &shapes);
        for left in &packing.unplaced {
            let takes = |node: &&Target| scheduler.objection(&left.pod.spec, **node).is_none();
            assert_eq!(scheduler.nodes.keys().find(takes), None, "{left:?}");
            entangled += usize::from(left.obstacle == Obstacle::Entangled);
        }
        placed += packing.placements.len();
        unplaced += packing.unplaced.len();
    }
    println!("{placed} placed, {unplaced} not, {entangled} entangled");
    assert!(placed > 3000 && unplaced > 1000, "both outcomes are exercised");
    assert!(entangled * 50 < placed, "few pods are given up on without a named constraint");
}

#[test]
fn the_same_problem_gives_the_same_packing() {
    for seed in 0..40 {
        let [first, second] = [(); 2].map(|()| Dice(ChaCha8Rng::seed_from_u64(seed)).case());
        assert_eq!(pack(&first.problem()), pack(&second.problem()));
    }
}
