use std::fmt::Write;

use lowtide_model::{Lifecycle, Orientation, Time};
use lowtide_sim::{Baseline, Run, Score, Setting, SetupError, Simulation, Trace, plain_fleet};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{setting, trace};

fn simulation(trace: &Trace, target: u32, setting: Setting) -> Simulation {
    Simulation::new(&plain_fleet(target, Orientation::Balanced), trace, setting).unwrap()
}

fn machines(simulation: &Simulation, run: &Run) -> String {
    let mut csv = Vec::new();
    simulation.write_machines(run, &mut csv).unwrap();
    String::from_utf8(csv).unwrap()
}

/// Cost and downtime, summed over a few generated markets.
fn totals(orientation: Orientation, play: fn(&Simulation) -> Run) -> (f64, f64) {
    let fleet = plain_fleet(3, orientation);
    let score = |seed| {
        let trace = Trace::generate(&fleet, seed).unwrap();
        let simulation = Simulation::new(&fleet, &trace, Setting::default()).unwrap();
        simulation.score(&play(&simulation))
    };
    (1..=3)
        .map(score)
        .fold((0.0, 0.0), |sum, s: Score| (sum.0 + s.cost_percent, sum.1 + s.downtime_seconds))
}

#[test]
fn a_loss_without_notice_costs_one_boot_of_downtime() {
    let simulation =
        simulation(&trace("a,m,0,3720,5,1,4\na,m,3720,7320,0,1,4\n"), 1, Setting::default());
    let run = simulation.replay().unwrap();
    assert_eq!(
        machines(&simulation, &run),
        "zone,instance_type,lifecycle,launched_s,ended_s\na,m,spot,0,3720\na,m,on-demand,3720,\n"
    );
    let score = simulation.score(&run);
    assert_eq!(
        (score.cost_usd, score.cost_percent, simulation.lower_bound_percent()),
        (5.0, 62.5, 62.5)
    );
    assert_eq!((score.downtime_seconds, score.outages, score.interruptions), (120.0, 1, 1));
    assert!((score.availability_percent - 100.0 * 59.0 / 60.0).abs() < 1e-9);
}

#[test]
fn a_pool_refuses_a_launch_that_it_could_not_warn_in_time() {
    let simulation =
        simulation(&trace("a,m,0,120,5,1,4\na,m,120,600,0,1,4\n"), 1, setting(90, 120));
    let run = simulation.replay().unwrap();
    assert!(
        run.refusals > 0
            && run.rentals.iter().all(|rental| rental.lifecycle == Lifecycle::OnDemand)
    );
}

#[test]
fn the_policy_cannot_see_the_future() {
    let past = "a,m,0,4000,9,1,3\na,m,4000,9000,0,1,3\nb,m,0,7000,2,1,3\nb,m,7000,9000,9,1,3\n";
    let [calm, stormy] = [9, 0].map(|room| {
        let trace = trace(&format!("{past}a,m,9000,20000,{room},1,3\nb,m,9000,20000,{room},1,3\n"));
        let mut events = simulation(&trace, 3, Setting::default()).replay().unwrap().events;
        events.retain(|event| event.at < Time::from_secs(9000));
        events
    });
    assert!(calm.len() > 10);
    assert_eq!(calm, stormy);
}

#[test]
fn lowtide_is_cheaper_and_more_available_than_spothedge() {
    let ours = totals(Orientation::Balanced, |simulation| simulation.replay().unwrap());
    let theirs =
        totals(Orientation::Balanced, |simulation| simulation.baseline(Baseline::SpotHedge, 1));
    assert!(ours.0 < theirs.0 && ours.1 < theirs.1, "{ours:?} against {theirs:?}");
}

#[test]
fn orientations_trade_cost_for_availability() {
    let curve = [Orientation::Cost, Orientation::Balanced, Orientation::Availability]
        .map(|orientation| totals(orientation, |simulation| simulation.replay().unwrap()));
    assert!(curve.is_sorted_by(|a, b| a.0 < b.0 && a.1 > b.1), "{curve:?}");
}

#[test]
fn baselines_follow_their_rules() {
    let market = trace("a,m,0,3600,9,1,3\nb,m,0,3600,9,1,3\nc,m,0,3600,0,1,3\n");
    let simulation = simulation(&market, 3, Setting::default());
    let [hedge, robin, spread] =
        Baseline::ALL.map(|each| simulation.score(&simulation.baseline(each, 1)));
    assert_eq!((spread.launches, spread.availability_percent), (2, 0.0));
    assert!(robin.launches == 3 && robin.availability_percent > 99.0);
    assert!(hedge.launches == 4 + 3 && hedge.availability_percent == 100.0);
    assert!((44.4..48.0).contains(&hedge.cost_percent), "{hedge:?}");
}

#[test]
fn a_setting_that_cannot_be_run_is_refused() {
    let market = trace("a,m,0,3600,9,1,3\n");
    let refusal = |target, setting| {
        Simulation::new(&plain_fleet(target, Orientation::Cost), &market, setting).err()
    };
    assert_eq!(refusal(0, Setting::default()), Some(SetupError::Target(0)));
    assert_eq!(
        refusal(1, Setting { tick: Default::default(), ..Setting::default() }),
        Some(SetupError::NoTick)
    );
    assert!(matches!(refusal(1, setting(u64::MAX, 0)), Some(SetupError::TooShort(_))));
}

#[test]
fn names_stay_text_in_the_files() {
    let simulation = simulation(&trace("=cmd(),<b>&,0,3600,9,1,3\n"), 1, Setting::default());
    let run = simulation.replay().unwrap();
    assert!(machines(&simulation, &run).contains("\n'=cmd(),<b>&,spot,0,\n"));
    assert!(simulation.timeline(&run).to_string().contains(">&lt;b&gt;&amp; in =cmd()<"));
}

fn markets() -> impl Strategy<Value = Trace> {
    let period = (1..3000u32, prop_oneof![Just(0), 0..6u32, Just(99)], 1..12u32);
    prop::collection::vec(prop::collection::vec(period, 4..14), 1..5).prop_map(|pools| {
        let mut rows = "z0,m,45000,45001,0,1,10\n".to_owned();
        for (zone, periods) in pools.iter().enumerate() {
            let mut start = 0;
            for (length, capacity, price) in periods {
                writeln!(rows, "z{zone},m,{start},{},{capacity},{price},10", start + length)
                    .unwrap();
                start += length;
            }
        }
        trace(&rows)
    })
}

fn orientations() -> impl Strategy<Value = Orientation> {
    use Orientation::*;
    prop::sample::select(vec![Cheapest, Cost, Balanced, Availability, EqualZones])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, max_shrink_iters: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_notice_that_covers_the_boot_leaves_no_downtime(trace in markets(), target in 1..8u32, orientation in orientations()) {
        let simulation = Simulation::new(&plain_fleet(target, orientation), &trace, setting(90, 120)).unwrap();
        let score = simulation.score(&simulation.replay().unwrap());
        prop_assert_eq!(score.downtime_seconds, 0.0);
        prop_assert!(score.cost_percent >= simulation.lower_bound_percent() - 1e-6);
    }

    #[test]
    fn no_pool_is_overfilled_and_no_fleet_passes_its_surge(trace in markets(), target in 1..8u32, orientation in orientations()) {
        let fleet = plain_fleet(target, orientation);
        let simulation = Simulation::new(&fleet, &trace, Setting::default()).unwrap();
        let run = simulation.replay().unwrap();
        let csv = machines(&simulation, &run);
        let zones: Vec<&str> = csv.lines().skip(1).map(|row| &row[..2]).collect();
        for now in (0..45_000).step_by(150).map(Time::from_secs) {
            let alive = || run.rentals.iter().zip(&zones).filter(|(r, _)| r.launched <= now && r.ended.is_none_or(|end| end > now));
            prop_assert!(alive().count() as u32 <= fleet.capacity.max + target.div_ceil(2));
            for series in &trace.series {
                let room = series.periods.iter().rfind(|period| period.start <= now).unwrap().capacity;
                let held = alive().filter(|(r, zone)| r.lifecycle == Lifecycle::Spot && **zone == series.pool.zone.as_str());
                prop_assert!(held.count() as u32 <= room);
            }
        }
    }
}
