//! The server ends, in one way or another, and returns.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt, process::Stdio};

use lowtide_model::EventKind;
use rustix::process::Signal;

use crate::{
    rig::{Rig, assert_has, expect, serving_ids, until},
    site::{Site, bare_fleet},
};

#[test]
fn a_kill_in_the_middle_of_launching_causes_no_second_launch_and_no_leak() {
    const STEP: usize = 25;
    let mut rig = Rig::start();
    // Each machine that ever runs signs this ledger.
    let script =
        format!("echo $LOWTIDE_MACHINE_ID >>'{}'; exec sleep 900", rig.path("ledger").display());
    let (mut capacity, mut kills_in_the_middle) = (0, 0);
    while kills_in_the_middle < 2 {
        assert!(capacity < 6 * STEP, "no kill came in time");
        capacity += STEP;
        rig.write("site.yaml", bare_fleet("site", capacity, &script));
        let mut apply = rig.command("apply -f site.yaml --yes --no-wait");
        let mut apply = apply.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        until("a new machine runs", || rig.read("ledger").lines().count() > capacity - STEP);
        rig.signal(Signal::KILL);
        apply.wait().unwrap();
        kills_in_the_middle += usize::from(rig.live_machines().len() < capacity);

        rig.serve(&[]);
        assert_has(&rig.ok("apply -f site.yaml --yes --timeout 2m").err, &["No changes."]);
        let members = serving_ids(&rig.fleet());
        assert_eq!(members.len(), capacity);
        until("all have signed", || rig.read("ledger").lines().count() >= capacity);
        assert_eq!(BTreeSet::from_iter(rig.read("ledger").lines().map(String::from)), members);
        until("no other process is left", || rig.live_machines() == members);
    }
    rig.ok("destroy -f site.yaml --yes --no-wait");
    rig.signal(Signal::KILL);
    rig.serve(&[]);
    rig.ok("destroy -f site.yaml --yes");
    assert_eq!(rig.processes(), []);
    assert_eq!(rig.read("ledger").lines().count(), capacity);
}

#[test]
fn machines_outlive_a_clean_shutdown_and_are_adopted() {
    let mut rig = Rig::start();
    let site = Site::new(&rig);
    rig.apply(&site);
    let (machines, token) = (rig.live_machines(), rig.read("data/token"));
    for signal in [Signal::TERM, Signal::INT] {
        assert!(rig.signal(signal).success());
        assert_eq!(rig.live_machines(), machines);
        rig.serve(&[]);
        site.request().unwrap();
        until("the fleet has settled", || rig.resource("web").status.settled);
        assert_eq!(serving_ids(&rig.fleet()), machines);
    }
    assert_eq!(rig.count_events(EventKind::Launched), 3);
    assert_eq!(rig.read("data/token"), token);
}

#[test]
fn a_site_that_sleeps_through_a_restart_still_wakes() {
    let mut rig = Rig::start();
    let site = Site { idle_minutes: 0.02, capacity: 1, ..Site::new(&rig) };
    rig.apply(&site);
    until("it sleeps", || rig.processes().is_empty());
    rig.signal(Signal::KILL);
    rig.serve(&[]);
    assert_has(&rig.ok("get").out, &["asleep"]);
    site.request().unwrap();
}

#[test]
fn a_token_file_that_is_lost_or_never_took_effect_locks_nobody_out() {
    let mut rig = Rig::without_server();
    fs::create_dir(rig.path("data")).unwrap();
    rig.write("data/token", "lt_from_a_start_that_crashed\n");
    rig.serve(&[]);
    rig.ok("get");
    let mode = fs::metadata(rig.path("data/token")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let first = rig.read("data/token");
    rig.signal(Signal::TERM);
    fs::remove_file(rig.path("data/token")).unwrap();
    rig.serve(&[]);
    rig.ok("get");
    expect(true, rig.command("get").env("LOWTIDE_TOKEN", &first));

    rig.signal(Signal::TERM);
    rig.serve(&["--new-token"]);
    rig.ok("get");
    assert_has(
        &expect(false, rig.command("get").env("LOWTIDE_TOKEN", &first)).err,
        &["refused the token"],
    );
}

#[test]
fn a_second_server_on_the_same_data_is_refused_and_does_no_harm() {
    let rig = Rig::start();
    assert_has(&rig.fails("serve --listen 127.0.0.1:0").err, &["another lowtide server is using"]);
    rig.ok("get");
}

#[test]
fn with_the_local_cloud_off_nothing_runs_and_nothing_is_forgotten() {
    let mut rig = Rig::start();
    rig.apply(bare_fleet("site", 1, "exec sleep 900"));
    let machines = rig.live_machines();
    rig.signal(Signal::TERM);
    rig.serve(&["--local-cloud", "off"]);
    rig.write("other.yaml", bare_fleet("other", 1, "exec sleep 900"));
    assert_has(&rig.fails("apply -f other.yaml --yes").err, &["local cloud", "--local-cloud"]);
    assert_has(&rig.ok("why web").out, &["trouble", "local cloud"]);
    rig.signal(Signal::TERM);
    rig.serve(&[]);
    until("the fleet has settled", || rig.resource("web").status.settled);
    assert_eq!((serving_ids(&rig.fleet()), rig.live_machines()), (machines.clone(), machines));
}

#[test]
fn a_lost_database_ends_no_machine_and_the_log_says_how_to() {
    let mut rig = Rig::start();
    rig.apply(bare_fleet("site", 1, "exec sleep 900"));
    let machine = rig.live_machines().pop_first().unwrap();
    rig.signal(Signal::KILL);
    for file in ["db", "db-wal", "db-shm"] {
        fs::remove_file(rig.path(&format!("data/lowtide.{file}"))).unwrap();
    }
    rig.serve(&[]);
    let log = rig.read("server.log");
    assert!(log.contains(&machine) && rig.live_machines().contains(&machine), "{log}");

    let group = log.split_once("`kill -- -").unwrap().1.split_once('`').unwrap().0;
    let group = rustix::process::Pid::from_raw(group.parse().unwrap()).unwrap();
    assert!(rig.processes().contains(&(machine, group)));
    rustix::process::kill_process_group(group, Signal::TERM).unwrap();
    until("it has ended", || rig.processes().is_empty());
}
