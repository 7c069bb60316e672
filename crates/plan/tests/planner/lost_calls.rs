//! Clouds that answer late, wrongly or not at all.

use lowtide_model::*;
use lowtide_plan::fleet::{Demand, Memory};

use crate::world::{Host, *};

fn lagging(desired: u32) -> World {
    let mut world = World::new(desired);
    world.market = market(offers(), 20);
    world
}

#[test]
fn machines_that_are_not_listed_yet_count_as_pending() {
    let mut world = lagging(3);
    world.run(19);
    assert_eq!(
        world.memory.members.iter().filter(|member| member.phase == Phase::Warming).count(),
        3
    );
    world.run(BOOT);
    assert_eq!((world.serving(), world.launch_calls), (3, 3));
}

#[test]
fn deleting_a_fleet_ends_a_replacement_that_is_not_even_listed() {
    let mut world = World::settled(2, |w| w.market = market(offers(), 20));
    world.reclaim(NOTICE, |machine| machine.id.as_str() == "i-0");
    world.losing_replies = true;
    world.run(1);
    assert_eq!(world.alive().count(), 3);
    (world.losing_replies, world.demand) = (false, Demand::Deleted);
    world.run_until(120, |w| w.status.gone);
    assert_eq!((world.alive().count(), world.hosts.len()), (0, 3));
}

#[test]
fn a_lost_reply_is_settled_by_looking() {
    let mut world = lagging(3);
    world.losing_replies = true;
    world.run(5);
    assert!(world.status.waiting_on.as_ref().unwrap().contains("whether the launch"));
    world.run(BOOT);
    assert_eq!((world.serving(), world.launch_calls), (3, 3));
}

#[test]
fn a_lost_call_is_repeated_under_its_token() {
    let mut world = lagging(1);
    world.losing_calls = true;
    world.run(1);
    let token = world.memory.members[0].id.clone();
    world.losing_calls = false;
    world.run(BOOT + 30);
    assert_eq!(
        (world.serving(), world.hosts.len(), &world.hosts[0].machine.owner.member),
        (1, 1, &token)
    );
}

#[test]
fn a_refused_repeat_does_not_write_off_a_lost_call_that_may_have_landed_late() {
    let mut world = lagging(1);
    world.losing_calls = true;
    world.run(1);
    let token = world.memory.members[0].id.clone();
    (world.losing_calls, world.rejecting) = (false, true);
    let holds_token = |world: &World| world.memory.members.iter().any(|it| it.id == token);
    world.run(35);
    assert!(holds_token(&world));
    world.run(35);
    assert!(!holds_token(&world));
}

#[test]
fn a_restart_between_the_call_and_its_reply_launches_nothing_twice() {
    let mut world = lagging(3);
    world.step_if_due();
    world.restart();
    world.run(BOOT + 1);
    assert_eq!((world.serving(), world.launch_calls), (3, 3));
}

#[test]
fn a_failing_listing_changes_nothing() {
    let mut world = World::new(3);
    world.listing_fails = true;
    world.run(3600);
    assert_eq!((world.alive().count(), world.launch_calls), (3, 3));
}

#[test]
fn an_empty_memory_adopts_the_fleets_machines() {
    let mut world = World::settled(3, |_| {});
    world.memory = Memory::default();
    world.poke();
    world.run(600);
    assert_eq!(
        (world.serving(), world.launch_calls, world.count(EventKind::Terminated)),
        (3, 3, 0)
    );
}

#[test]
fn a_twin_under_one_token_is_ended() {
    let mut world = World::settled(1, |_| {});
    let machine = Machine { id: "i-twin".into(), ..world.hosts[0].machine.clone() };
    world.hosts.insert(0, Host { machine, script: String::new(), sick: false, ended_at: None });
    world.run(5);
    assert_eq!(world.alive().map(|host| host.machine.id.as_str()).collect::<Vec<_>>(), ["i-0"]);
    assert_eq!((world.memory.members.len(), world.least_serving), (1, 1));
}

#[test]
fn a_lost_termination_is_repeated() {
    let mut world = World::settled(2, |_| {});
    (world.losing_calls, world.demand) = (true, Demand::Deleted);
    world.run(30);
    assert!(!world.status.gone);
    world.losing_calls = false;
    world.run_until(30, |w| w.status.gone);
    assert_eq!(world.alive().count(), 0);
}

#[test]
fn rejected_launches_back_off_and_say_why() {
    let mut world = World::new(2);
    world.rejecting = true;
    world.run(3600);
    assert!(world.launch_calls <= 2 * 16, "{} calls", world.launch_calls);
    assert!(world.status.trouble.as_ref().unwrap().contains("no such image"));
    assert_eq!(world.count(EventKind::Refused), 1);
    world.rejecting = false;
    world.run_until(700, |w| w.status.settled);
    assert_eq!(world.status.trouble, None);
}

#[test]
fn a_termination_that_was_accepted_and_did_nothing_is_repeated() {
    let mut world = World::settled(1, |_| {});
    world.demand = Demand::Deleted;
    world.run(1);
    (world.hosts[0].machine.state, world.hosts[0].ended_at) = (MachineState::Running, None);
    world.run_until(180, |w| w.status.gone);
    assert_eq!(world.alive().count(), 0);
}
