//! Seeded runs of random events, judged by what the cloud really holds.

use lowtide_model::*;
use lowtide_plan::fleet::Demand;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::world::*;

fn seeded(seed: u64) -> (World, ChaCha8Rng) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let world = World::settled(rng.random_range(1..=6), |w| {
        w.market = market(offers(), rng.random_range(0..=20));
        w.fleet.roll = RollPolicy {
            on_change: true,
            batch_percent: rng.random_range(1..=100),
            ..RollPolicy::default()
        };
        w.fleet.drain = secs(rng.random_range(0..=150));
    });
    (world, rng)
}

/// Something that a user or a fair cloud does, none of which may cost capacity.
fn fair_event(world: &mut World, rng: &mut ChaCha8Rng) {
    match rng.random_range(0..8) {
        0 => world.fleet.strategy.mix = Mix::SpotPercent(rng.random_range(0..=100)),
        1 => world.set_script(["v1", "v2", "v3"][rng.random_range(0..3)]),
        2 => world.fleet.pools.zones = vec![["a", "b", "c"][rng.random_range(0..3)].into()],
        3 => world.close_spot(),
        4 => world.full.clear(),
        5 => drop(world.memory.request_undo(world.now)),
        6 => world.restart(),
        _ => {
            let zone = Zone::from(["a", "b", "c"][rng.random_range(0..3)]);
            world.reclaim(NOTICE, |machine| machine.pool.zone == zone);
        }
    }
    world.poke();
}

#[test]
fn fair_events_never_take_a_fleet_below_its_target() {
    for seed in 0..60 {
        let (mut world, mut rng) = seeded(seed);
        let target = world.status.goal.target;
        for _ in 0..15 {
            fair_event(&mut world, &mut rng);
            // A successor that is itself taken back cannot be made up for within the first notice.
            let is_noticed = world.alive().any(|host| host.machine.reclaim_at.is_some());
            world.run(rng.random_range(1..200) + if is_noticed { NOTICE } else { 0 });
            assert!(world.least_serving >= target, "seed {seed}: {:#?}", world.events);
        }
    }
}

#[test]
fn whatever_goes_wrong_the_fleet_converges_and_leaves_nothing_behind() {
    for seed in 0..60 {
        let (mut world, mut rng) = seeded(seed);
        for _ in 0..20 {
            match rng.random_range(0..10) {
                0 => world.losing_replies ^= true,
                1 => world.losing_calls ^= true,
                2 => world.listing_fails ^= true,
                3 => world.set_script([SICK, CRASHING][rng.random_range(0..2)]),
                4 => world.reclaim(0, |_| true),
                5 => {
                    world.fleet.capacity.desired =
                        Some(rng.random_range(0..=world.fleet.capacity.max))
                }
                _ => fair_event(&mut world, &mut rng),
            }
            world.run(rng.random_range(1..120));
        }
        (world.losing_replies, world.losing_calls, world.listing_fails) = (false, false, false);
        world.run(400);
        world.set_script("mended");
        world.run_until(4 * 3600, |w| w.status.settled && w.running("mended") == w.alive().count());
        assert!(world.serving() >= world.status.goal.target, "seed {seed}");

        world.demand = Demand::Deleted;
        world.run_until(120, |w| w.status.gone);
        assert_eq!(world.alive().count(), 0, "seed {seed}");
    }
}
