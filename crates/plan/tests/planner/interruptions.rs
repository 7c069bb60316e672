//! Notices and losses.

use lowtide_model::*;

use crate::world::*;

#[test]
fn a_notice_brings_a_successor_before_the_machine_drains() {
    let mut world = World::settled(3, |w| w.fleet.drain = secs(120));
    world.reclaim(NOTICE, |machine| machine.id.as_str() == "i-0");
    world.run(BOOT);
    assert_eq!((world.alive().count(), world.count(EventKind::Draining)), (4, 0));
    world.run(NOTICE);
    assert_eq!(
        (world.alive().count(), world.count(EventKind::Draining), world.least_serving),
        (3, 1, 3)
    );
}

#[test]
fn losing_all_spot_at_once_falls_back_with_no_gap() {
    let mut world = World::settled(6, |w| w.fleet.capacity.max = 6);
    world.close_spot();
    world.reclaim(NOTICE, |_| true);
    world.run(NOTICE + 1);
    assert_eq!((world.mix(), world.least_serving), ((0, 6), 6));
}

#[test]
fn a_machine_with_no_successor_still_drains_before_it_is_taken() {
    let mut world = World::settled(1, |w| w.fleet.strategy.fallback = false);
    world.close_spot();
    world.reclaim(NOTICE, |_| true);
    world.run(NOTICE - 21);
    assert_eq!(world.serving(), 1);
    world.run(1);
    assert_eq!((world.serving(), world.alive().count()), (0, 1));
}

#[test]
fn a_loss_without_notice_is_made_up_at_once() {
    let mut world = World::settled(3, |_| {});
    world.end(&"i-1".into(), EndCause::Reclaimed);
    world.run(BOOT + 1);
    assert!(world.serving() >= 3);
    assert_eq!(world.count(EventKind::Lost), 1);
}

#[test]
fn a_machine_that_a_complete_listing_lacks_is_gone() {
    let mut world = World::settled(2, |_| {});
    world.listing_fails = true;
    world.end(&"i-0".into(), EndCause::Terminated);
    world.run(120);
    world.listing_fails = false;
    world.run(BOOT + 1);
    assert!(world.serving() >= 2);
    assert_eq!(world.count(EventKind::Lost), 1);
}
