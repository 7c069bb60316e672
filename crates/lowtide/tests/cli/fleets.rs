//! A site through its life.

use std::{collections::BTreeSet, net::TcpListener};

use lowtide_api::RollState;
use lowtide_model::{EventKind, Lifecycle, Slumber};
use rustix::process::{Signal, kill_process};

use crate::{
    rig::{Rig, assert_has, serving_ids, until},
    site::Site,
};

fn running_site() -> (Rig, Site) {
    let rig = Rig::start();
    let site = Site::new(&rig);
    rig.apply(&site);
    (rig, site)
}

fn settle(rig: &Rig) {
    until("the fleet has settled", || rig.resource("web").status.settled);
}

#[test]
fn a_site_serves_from_every_machine_and_destroy_leaves_no_process() {
    let (rig, site) = running_site();
    assert_eq!(rig.fleet().serving, 3);
    assert_eq!(rig.live_machines(), serving_ids(&rig.fleet()));
    let mut answers = BTreeSet::new();
    until("all three have answered", || {
        answers.insert(site.request().unwrap()) && answers.len() == 3
    });

    assert_has(&rig.apply(&site).err, &["No changes."]);
    assert_eq!(rig.count_events(EventKind::Launched), 3);

    rig.ok("destroy -f site.yaml --yes");
    assert_eq!(rig.processes(), []);
    assert_has(&rig.ok("get").err, &["No resources."]);
    until("the port is free", || TcpListener::bind(site.address).is_ok());
    assert_has(&rig.ok("destroy -f site.yaml --yes").err, &["has no resources"]);
}

#[test]
fn an_idle_site_sleeps_and_the_next_request_wakes_it() {
    let rig = Rig::start();
    let site = Site { idle_minutes: 0.02, ..Site::new(&rig) };
    rig.apply(&site);
    for _ in 0..2 {
        until("it sleeps with no process", || {
            rig.resource("front").status.sleep.unwrap().state == Slumber::Asleep
                && rig.processes().is_empty()
        });
        assert_has(&rig.ok("why web").out, &["site/web  asleep", "site/front  asleep"]);
        assert_has(&site.request().unwrap(), &["hello from 127."]);
    }
}

#[test]
fn no_request_fails_while_machines_and_then_a_zone_are_taken_away() {
    let (rig, site) = running_site();
    site.without_a_failed_request(|| {
        let before = rig.live_machines();
        assert_has(&rig.ok("interrupt web -n 3 --notice 60s").out, &["Interrupted 3 machines."]);
        until("all are replaced", || rig.live_machines().is_disjoint(&before));
        settle(&rig);

        let machines = rig.fleet().machines;
        let zone = &machines[0].pool.zone;
        rig.ok(&format!("interrupt --zone {zone} --notice 60s --outage 1h"));
        until("no spot machine is left in the zone", || {
            let fleet = rig.fleet();
            let mut spot = fleet.machines.iter().filter(|m| m.lifecycle == Lifecycle::Spot);
            fleet.serving >= 3 && spot.all(|machine| machine.pool.zone != *zone)
        });
    });
}

#[test]
fn a_notice_is_as_long_as_was_asked_for() {
    let (rig, _) = running_site();
    let victim = rig.fleet().machines.remove(0);
    rig.ok(&format!("interrupt --machine {} --notice 0s", victim.member));
    until("it is reported lost", || rig.count_events(EventKind::Lost) == 1);
    assert!(!rig.live_machines().contains(victim.machine.unwrap().as_str()));

    rig.ok("interrupt web --notice 3h30m50s");
    until("the notice is reported", || rig.ok("events").out.contains(" 3h 30m"));
}

#[test]
fn a_machine_that_dies_or_hangs_is_replaced() {
    let rig = Rig::start();
    let site = Site { grace_seconds: 10, ..Site::new(&rig) };
    rig.apply(&site);
    let victims: Vec<_> =
        rig.live_machines().into_iter().zip([Signal::KILL, Signal::STOP]).collect();
    for (machine, pid) in rig.processes() {
        if let Some((_, signal)) = victims.iter().find(|(victim, _)| *victim == machine) {
            let _ = kill_process(pid, *signal);
        }
    }
    until("both are replaced", || {
        let live = rig.live_machines();
        victims.iter().all(|(victim, _)| !live.contains(victim)) && rig.fleet().serving == 3
    });
    assert!(rig.count_events(EventKind::Unhealthy) >= 1);
    site.request().unwrap();
}

#[test]
fn a_change_rolls_through_and_can_be_undone() {
    let (rig, site) = running_site();
    site.without_a_failed_request(|| {
        rig.apply(site.saying("howdy"));
        (0..9).for_each(|_| assert_has(&site.request().unwrap(), &["howdy"]));
        rig.ok("roll web --undo --timeout 2m");
        (0..9).for_each(|_| assert_has(&site.request().unwrap(), &["hello"]));

        let before = rig.live_machines();
        rig.ok("roll front --batch 100 --timeout 2m");
        assert!(serving_ids(&rig.fleet()).is_disjoint(&before));
    });
}

#[test]
fn a_harmful_roll_halts_with_the_old_machines_serving_and_is_undone() {
    let (rig, site) = running_site();
    let old = rig.live_machines();
    let broken =
        Site { script: "echo no such release; exit 3".into(), grace_seconds: 3, ..site.clone() };
    site.without_a_failed_request(|| {
        rig.write("site.yaml", broken.to_string());
        let failure = rig.fails("apply -f site.yaml --yes --timeout 2m").err;
        assert_has(&failure, &["error: the change is recorded, and cannot take effect", "halted"]);
        assert_eq!(rig.fleet().roll.unwrap().state, RollState::Halted);
        assert!(rig.live_machines().is_superset(&old));

        rig.ok("roll web --undo --timeout 2m");
        assert_eq!(rig.resource("web").status.trouble, None);
        assert_eq!(serving_ids(&rig.fleet()), old);

        // The file is not what runs, and nothing may say that it is.
        assert_has(&rig.ok("get").out, &["reverted"]);
        assert_has(&rig.ok("preview -f site.yaml").out, &["keeps the earlier launch settings"]);
        assert_has(&rig.fails("apply -f site.yaml --yes").err, &["not all of it is in effect"]);
        rig.apply(&site);
        assert_eq!(serving_ids(&rig.fleet()), old);
    });
}

#[test]
fn apply_says_why_a_fleet_cannot_come_up_and_a_mended_file_brings_it_up() {
    let rig = Rig::start();
    let site = Site::new(&rig);
    rig.write(
        "site.yaml",
        Site { script: "echo no such release; exit 3".into(), ..site.clone() }.to_string(),
    );
    let failure = rig.fails("apply -f site.yaml --yes --timeout 2m").err;
    let reason = failure.split_once("error:").unwrap().1;
    assert_has(reason, &["site/web", "status 3"]);
    let log = reason.split_once("its output is in ").unwrap().1.lines().next().unwrap();
    assert_eq!(std::fs::read_to_string(log).unwrap(), "no such release\n");
    let shown = [failure, rig.ok("describe web").out, rig.ok("events").out, rig.read("server.log")];
    assert!(!shown.concat().contains("no such release"), "a machine's output may hold secrets");
    rig.apply(&site);
    site.request().unwrap();
}

#[test]
fn apply_says_that_a_port_is_taken() {
    let rig = Rig::start();
    let site = Site { capacity: 1, ..Site::new(&rig) };
    let squatter = TcpListener::bind(site.address).unwrap();
    rig.write("site.yaml", site.to_string());
    let failure = rig.fails("apply -f site.yaml --yes --timeout 2m").err;
    assert_has(failure.split_once("error:").unwrap().1, &["site/front", &site.address.to_string()]);
    drop(squatter);
    until("the proxy has the port", || site.request().is_ok());
}

#[test]
fn apply_gives_up_after_its_timeout_and_destroy_ends_machines_that_are_starting() {
    let rig = Rig::start();
    rig.write("site.yaml", Site { script: "exec sleep 600".into(), ..Site::new(&rig) }.to_string());
    let failure = rig.fails("apply -f site.yaml --yes --timeout 1s").err;
    assert_has(&failure, &["stopped waiting after 1s", "site/web: 0 of 3 serving"]);
    rig.ok("destroy --stack site --yes");
    assert_eq!(rig.processes(), []);
}
