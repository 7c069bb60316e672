//! Which pools a fleet buys from: prices, preferences, weights and zones.

use std::collections::BTreeMap;

use lowtide_model::*;

use crate::world::{World, market, offers};

pub fn by_zone(world: &World) -> [usize; 3] {
    ["a", "b", "c"]
        .map(|zone| world.alive().filter(|h| h.machine.pool.zone.as_str() == zone).count())
}

fn of_type(world: &World, name: &str) -> usize {
    world.alive().filter(|h| h.machine.pool.instance_type.as_str() == name).count()
}

/// Sets the spot price of `small` in each zone.
pub fn price(world: &mut World, usd: [f64; 3]) {
    let mut offers = offers();
    let small = offers.iter_mut().filter(|offer| offer.vcpus == 1);
    small.zip(usd).for_each(|(offer, usd)| offer.spot = Some(Rate::from_usd(usd)));
    let pace = world.market.pace;
    world.market = market(offers, 0);
    world.market.pace = pace;
}

fn weighted(target: u32, max: u32, weights: [u32; 2]) -> World {
    World::settled(target, |world| {
        let types = ["small", "large"].map(InstanceType::from);
        world.fleet.pools.spot_types = types.to_vec();
        world.fleet.capacity.max = max;
        world.fleet.capacity.unit =
            CapacityUnit::Weight(BTreeMap::from_iter(types.into_iter().zip(weights)));
    })
}

#[test]
fn a_calm_cloud_gets_exactly_the_target_on_spot_spread_over_zones() {
    let mut world = World::settled(3, |_| {});
    let memory = world.memory.clone();
    world.run(6 * 3600);
    assert_eq!((world.mix(), by_zone(&world), world.launch_calls), ((3, 0), [1, 1, 1], 3));
    assert_eq!(world.memory, memory);
    assert_eq!(world.status.waiting_on, None);
}

#[test]
fn a_much_cheaper_zone_outweighs_spreading() {
    let world = World::settled(3, |world| price(world, [0.3, 0.2, 0.3]));
    assert_eq!(by_zone(&world), [0, 3, 0]);
}

#[test]
fn a_large_fleet_has_at_most_half_in_one_pool() {
    let world = World::settled(100, |world| price(world, [0.5, 0.1, 0.4]));
    assert_eq!((by_zone(&world), world.mix()), ([0, 50, 50], (100, 0)));
}

#[test]
fn orientations_differ_in_the_saving_that_is_worth_a_swap() {
    let moves = |orientation, usd| {
        let mut world = World::settled(2, |world| {
            world.fleet.strategy.orientation = orientation;
            price(world, [0.3, 0.5, 0.5]);
        });
        price(&mut world, [0.3, usd, 0.5]);
        world.run(1800);
        assert_eq!((world.least_serving, world.mix()), (2, (2, 0)));
        by_zone(&world) == [0, 2, 0]
    };
    let savings = |orientation| [0.297, 0.25, 0.1].map(|usd| moves(orientation, usd));
    assert_eq!(savings(Orientation::Cheapest), [false, true, true]);
    assert_eq!(savings(Orientation::Cost), [false, true, true]);
    assert_eq!(savings(Orientation::Balanced), [false, false, true]);
    assert_eq!(savings(Orientation::Availability), [false, false, false]);
}

#[test]
fn discounted_prices() {
    let mut world = World::settled(1, |world| {
        let discounted = |offer| Offer {
            spot: Some(Rate::from_usd(0.6)),
            on_demand: Rate::from_usd(0.5),
            ..offer
        };
        world.market = market(offers().into_iter().map(discounted).collect(), 0);
    });
    world.fleet.capacity.desired = Some(2);
    world.run(4 * 3600);
    assert_eq!((world.mix(), world.launch_calls), ((0, 2), 2));
    let rates = world.memory.ledger.rates();
    assert_eq!((rates.actual, rates.baseline), (Rate::from_usd(1.0), Rate::from_usd(1.0)));
    assert!(world.memory.members[1].reason.contains("on-demand costs no more than spot"));
    assert_eq!(world.status.waiting_on, None);
}

#[test]
fn spot_that_grows_dearer_than_on_demand_is_left() {
    let mut world =
        World::settled(2, |world| world.fleet.strategy.orientation = Orientation::Availability);
    price(&mut world, [1.5; 3]);
    world.run(900);
    assert_eq!((world.mix(), world.least_serving), ((0, 2), 2));
}

#[test]
fn a_preferred_zone_is_used_though_dearer_and_is_returned_to() {
    let mut world = World::settled(3, |world| {
        price(world, [0.2, 0.3, 0.4]);
        world.fleet.pools.preferred_zones = vec!["c".into()];
    });
    assert_eq!(by_zone(&world), [0, 0, 3]);
    world.full.insert(Pool::new("c", "small"));
    world.reclaim(120, |_| true);
    world.run(1800);
    assert_eq!((by_zone(&world), world.mix()), ([3, 0, 0], (3, 0)));

    world.full.clear();
    world.fleet.suspended.insert(Process::ReturnToPreferred);
    world.run(3600);
    assert_eq!(by_zone(&world), [3, 0, 0]);
    world.fleet.suspended.clear();
    world.run(900);
    assert_eq!((by_zone(&world), world.least_serving), ([0, 0, 3], 3));
}

#[test]
fn a_preferred_type_is_used_though_dearer() {
    let world = World::settled(2, |world| {
        world.fleet.pools.spot_types.push("large".into());
        world.fleet.pools.preferred_spot_types = vec!["large".into()];
    });
    assert_eq!((of_type(&world, "large"), world.mix()), (2, (2, 0)));
}

#[test]
fn weights_buy_the_cheapest_units_and_fill_the_rest_with_light_machines() {
    let world = weighted(12, 30, [1, 5]);
    assert_eq!((of_type(&world, "large"), of_type(&world, "small")), (2, 2));
}

#[test]
fn weights_stay_within_the_maximum_where_some_mix_does() {
    let world = weighted(8, 8, [4, 20]);
    assert_eq!((of_type(&world, "large"), of_type(&world, "small")), (0, 2));
    let world = weighted(14, 14, [2, 9]);
    assert_eq!(world.serving(), 14);
}

#[test]
fn weights_round_up_where_no_mix_fits() {
    assert_eq!(weighted(5, 5, [2, 8]).serving(), 6);
}

#[test]
fn equal_zones_hold_up_and_down_with_on_demand_where_spot_is_missing() {
    let mut world = World::settled(6, |world| {
        price(world, [0.1, 0.3, 0.5]);
        world.fleet.strategy.orientation = Orientation::EqualZones;
        world.full.insert(Pool::new("b", "small"));
    });
    assert_eq!((by_zone(&world), world.mix()), ([2, 2, 2], (4, 2)));
    world.full.clear();
    world.run(1800);
    assert_eq!((by_zone(&world), world.mix(), world.least_serving), ([2, 2, 2], (6, 0), 6));
    world.fleet.capacity.desired = Some(3);
    world.run(300);
    assert_eq!(by_zone(&world), [1, 1, 1]);
}

#[test]
fn equal_zones_apply_the_on_demand_count_to_each_zone() {
    let world = World::settled(6, |world| {
        world.fleet.strategy.orientation = Orientation::EqualZones;
        world.fleet.strategy.mix = Mix::OnDemandCount(1);
    });
    assert_eq!((by_zone(&world), world.mix()), ([2, 2, 2], (3, 3)));
}

#[test]
fn hundreds_of_full_pools_delay_no_fallback_and_are_asked_sparingly() {
    let mut world = World::new(3);
    let variant = |n| {
        offers().into_iter().map(move |offer| Offer {
            pool: Pool::new(offer.pool.zone.as_str(), &format!("t{n}")),
            ..offer
        })
    };
    world.market = market((0..100).flat_map(variant).collect(), 0);
    world.fleet.pools = Pools::default();
    world.close_spot();
    world.run(2);
    assert_eq!(world.mix(), (0, 3));
    world.run(3600);
    assert!(world.launch_calls < 12 * 60, "{} calls", world.launch_calls);
    assert!(serde_json::to_string(&world.memory).unwrap().len() < 30_000);
}
