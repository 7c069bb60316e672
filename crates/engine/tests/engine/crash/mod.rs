//! Crashes the engine at every kind of step of a fleet's life, under every fault of the fake cloud.
//!
//! A schedule repeats exactly. To look into one that fails, run `schedule::run` with the numbers that it prints.

mod judge;
mod schedule;

use schedule::{Crashes, run};

/// Each of the four tests below runs this many, or as many as `LOWTIDE_CRASH_SCHEDULES` says.
/// With the single steps, that makes at least 1,000 schedules.
const SCHEDULES: u64 = 210;

async fn crash_at_random(part: u64) {
    let more = std::env::var("LOWTIDE_CRASH_SCHEDULES").ok().map(|count| count.parse().unwrap());
    for round in 0..more.unwrap_or(SCHEDULES) {
        let tally = run(round * 4 + part, Crashes::AtRandom).await;
        assert!(tally.crashes > 0);
    }
}

#[tokio::test]
async fn an_on_demand_fleet_launches_exactly_what_it_needs() {
    crash_at_random(0).await;
}

#[tokio::test]
async fn a_sleeping_fleet_launches_exactly_what_it_needs() {
    crash_at_random(1).await;
}

#[tokio::test]
async fn a_spot_fleet_keeps_its_floors_through_interruptions() {
    crash_at_random(2).await;
}

#[tokio::test]
async fn changes_that_overtake_each_other_leak_nothing() {
    crash_at_random(3).await;
}

async fn crash_at_each_step(seed: u64) {
    let steps = run(seed, Crashes::Never).await.steps;
    assert!(steps >= 80, "only {steps} steps");
    for step in 1..=steps {
        assert_eq!(run(seed, Crashes::AtStep(step)).await.crashes, 1);
    }
}

#[tokio::test]
async fn a_crash_at_each_single_step_of_an_on_demand_fleet() {
    crash_at_each_step(4).await;
}

#[tokio::test]
async fn a_crash_at_each_single_step_of_a_spot_fleet() {
    crash_at_each_step(6).await;
}
