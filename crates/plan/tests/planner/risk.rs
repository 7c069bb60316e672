//! How a fleet answers losses, refusals and hints.

use std::collections::BTreeSet;

use lowtide_model::*;

use crate::{
    pools::{by_zone, price},
    world::{NOTICE, World, market, offers, secs},
};

const HOUR: u64 = 3600;

fn without_notice(world: &mut World) {
    world.market.pace.notice = secs(0);
}

fn lose_everything(world: &mut World, times: u32, notice: u64) {
    for _ in 0..times {
        world.reclaim(notice, |_| true);
        world.run(15 * 60);
    }
}

#[test]
fn no_spare_is_kept_where_the_notice_covers_a_boot() {
    let mut world = World::settled(3, |_| {});
    lose_everything(&mut world, 6, NOTICE);
    assert_eq!((world.mix(), world.least_serving), ((3, 0), 3));
}

#[test]
fn without_notice_a_fleet_starts_in_one_pool_as_any_loss_is_an_outage() {
    assert_eq!(by_zone(&World::settled(3, without_notice)), [3, 0, 0]);
}

#[test]
fn without_notice_losses_bring_spares_and_calm_ends_them() {
    let mut world = World::settled(3, without_notice);
    lose_everything(&mut world, 4, 0);
    world.run_until(4 * HOUR, |world| world.status.settled && world.mix().0 > 3);
    assert!(world.status.waiting_on.as_ref().is_some_and(|why| why.contains("risks a loss every")));

    let fullest = (0..3).max_by_key(|&zone| by_zone(&world)[zone]).unwrap();
    world.least_serving = u32::MAX;
    world.reclaim(0, |machine| machine.pool.zone.as_str() == ["a", "b", "c"][fullest]);
    world.run(12 * HOUR);
    assert_eq!((world.mix(), world.least_serving), ((3, 0), 3));
    assert!(world.most_alive <= 6 + 2);
}

#[test]
fn a_fleet_larger_than_its_pools_fills_them_and_then_rests() {
    let mut world = World::settled(6, |world| {
        without_notice(world);
        world.pool_size = 2;
    });
    assert_eq!((by_zone(&world), world.mix()), ([2, 2, 2], (6, 0)));
    world.run(4 * HOUR);
    assert!(world.hosts.len() <= 6, "{} machines", world.hosts.len());
}

#[test]
fn spares_stay_within_the_maximum() {
    let mut world = World::settled(3, |world| {
        without_notice(world);
        world.fleet.capacity.max = 3;
    });
    for _ in 0..4 {
        lose_everything(&mut world, 1, 0);
        assert_eq!(world.serving(), 3);
    }
}

#[test]
fn a_fleet_falls_back_at_once_and_returns() {
    let mut world = World::settled(3, |_| {});
    world.close_spot();
    world.reclaim(NOTICE, |_| true);
    world.run(HOUR);
    assert_eq!((world.mix(), world.least_serving), ((0, 3), 3));
    assert!(
        world.status.waiting_on.as_ref().is_some_and(|why| why.contains("no spot pool has room"))
    );
    assert!(world.launch_calls < 70, "{} calls", world.launch_calls);
    world.full.clear();
    world.run(15 * 60);
    assert_eq!((world.mix(), world.least_serving), ((3, 0), 3));
}

#[test]
fn without_fallback_a_fleet_waits_for_spot() {
    let mut world = World::new(2);
    world.fleet.strategy.fallback = false;
    world.close_spot();
    world.run(HOUR);
    assert_eq!(world.mix(), (0, 0));
    assert!(
        world
            .status
            .waiting_on
            .as_ref()
            .is_some_and(|why| why.contains("fallback to on-demand is off"))
    );
    world.full.clear();
    world.run(61);
    assert_eq!(world.mix(), (2, 0));
}

#[test]
fn a_fleet_that_may_not_return_stays_on_demand_and_asks_no_more() {
    let mut world = World::settled(2, |world| {
        world.fleet.strategy.return_to_spot = ReturnToSpot::Never;
        world.close_spot();
    });
    let calls = world.launch_calls;
    world.full.clear();
    world.run(4 * HOUR);
    assert_eq!((world.mix(), world.launch_calls), ((0, 2), calls));
}

#[test]
fn a_fast_cloud_returns_to_spot_within_seconds() {
    let mut world = World::settled(3, |world| world.market.pace.minimum_bill = secs(1));
    world.close_spot();
    world.reclaim(NOTICE, |_| true);
    world.run(600);
    world.full.clear();
    world.run_until(11, |world| world.mix().0 > 0);
}

#[test]
fn fallback_and_revert_loop() {
    for notice in [NOTICE, 0] {
        let mut world = World::new(2);
        world.market = market(offers().into_iter().take(1).collect(), 0);
        world.market.pace.notice = secs(notice);
        let mut on_demand_seconds = 0;
        for _ in 0..4 * HOUR {
            let now = world.now;
            world.reclaim(notice, |machine| now.since(machine.launched_at) >= secs(300 - notice));
            world.run(1);
            on_demand_seconds += u64::from(world.mix().1 == 2);
        }
        assert!(on_demand_seconds > 3 * HOUR + HOUR / 2, "{on_demand_seconds} s");
        let machines = || world.hosts.iter().map(|host| &host.machine);
        assert!(machines().filter(|m| m.lifecycle == Lifecycle::Spot).count() < 20);
        let tries: Vec<Time> = machines().filter_map(|machine| machine.reclaim_at).collect();
        let pauses: Vec<_> = tries
            .array_windows()
            .map(|[a, b]| b.since(*a))
            .filter(|&pause| pause > secs(150))
            .collect();
        assert!(pauses.len() >= 2 && pauses.is_sorted(), "{pauses:?}");
        let why = world.status.waiting_on.clone().unwrap();
        assert!(why.contains("small in a"), "{why}");
        world.run_until(12 * HOUR, |world| world.mix() == (2, 0));
    }
}

#[test]
fn rebalance_churn() {
    let mut world = World::settled(1, |world| price(world, [0.2, 0.3, 0.4]));
    for _ in 0..3 * HOUR / 10 {
        let now = world.now;
        for host in &mut world.hosts {
            host.machine.rebalance_hint |= now.since(host.machine.launched_at) >= secs(240);
        }
        world.run(10);
    }
    let pools: Vec<_> = world.hosts.iter().map(|host| &host.machine.pool).collect();
    assert_eq!((pools.len(), BTreeSet::from_iter(&pools).len()), (3, 3), "{pools:?}");
    assert_eq!((world.mix(), world.least_serving), ((1, 0), 1));
    assert_eq!(world.count(EventKind::Draining), 2);
}

#[test]
fn hints_move_nothing_while_preventive_replacement_is_suspended() {
    let mut world = World::settled(1, |world| {
        world.fleet.suspended.insert(Process::PreventiveReplacement);
    });
    world.hosts[0].machine.rebalance_hint = true;
    world.run(HOUR);
    assert_eq!(world.launch_calls, 1);
}
