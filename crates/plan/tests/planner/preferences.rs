//! What a fleet may ask of the market besides its types and zones.

use std::collections::BTreeSet;

use lowtide_model::{EndCause, Lifecycle, MachineState, Pool, Rate};

use crate::world::*;

fn zones(world: &World) -> BTreeSet<String> {
    world.memory.members.iter().map(|member| member.pool.zone.to_string()).collect()
}

fn on_demand(world: &World) -> usize {
    world.memory.members.iter().filter(|member| member.lifecycle == Lifecycle::OnDemand).count()
}

/// Takes back, with no notice, the first `count` live machines.
fn lose(world: &mut World, count: usize) {
    for host in world.hosts.iter_mut().filter(|host| host.ended_at.is_none()).take(count) {
        (host.machine.state, host.ended_at) =
            (MachineState::Ended(EndCause::Reclaimed), Some(world.now));
    }
}

#[test]
fn a_fleet_keeps_to_one_zone_that_has_room() {
    let mut world = World::settled(40, |_| {});
    assert!(zones(&world).len() > 1);
    world.fleet.pools.single_zone = true;
    world.run(3000);
    assert_eq!((zones(&world).len(), world.least_serving), (1, 40));

    let world = World::settled(40, |world| {
        (world.fleet.pools.single_zone, world.fleet.strategy.fallback) = (true, false);
        world.full.insert(Pool::new("a", "small"));
    });
    assert_eq!(zones(&world), ["b".to_owned()].into());
}

#[test]
fn on_demand_is_bought_for_its_price_only_if_that_is_wanted() {
    for (weighs, expected) in [(true, 3), (false, 0)] {
        let world = World::settled(3, |world| {
            let mut offers = offers();
            offers
                .iter_mut()
                .for_each(|offer| offer.spot = Some(offer.on_demand + Rate::from_usd(0.1)));
            world.market = market(offers, 0);
            world.fleet.strategy.weigh_on_demand_price = weighs;
        });
        assert_eq!(on_demand(&world), expected);
    }
}

#[test]
fn a_large_loss_is_made_up_for_on_demand_until_it_has_passed() {
    for (lost, expected) in [(1, 0), (2, 2)] {
        let mut world =
            World::settled(4, |it| it.fleet.strategy.on_demand_recovery_percent = Some(50));
        lose(&mut world, lost);
        world.run(BOOT);
        assert_eq!(on_demand(&world), expected);
        world.run(7200);
        assert_eq!(on_demand(&world), 0);
    }
}

#[test]
fn a_pool_that_loses_machines_too_soon_is_not_gone_back_to() {
    for (hours, expected) in [(0, "a"), (24, "b")] {
        let mut world = World::settled(1, |world| {
            let mut offers = offers();
            offers.retain(|offer| offer.pool.zone.as_str() != "c");
            offers[0].spot = Some(Rate::from_usd(0.05));
            world.market = market(offers, 0);
            world.fleet.strategy.wanted_lifetime = secs(hours * 3600);
        });
        lose(&mut world, 1);
        world.run(7200);
        assert_eq!(zones(&world), [expected.to_owned()].into());
    }
}
