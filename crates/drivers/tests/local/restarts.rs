//! What a server finds when it returns.

use std::{
    fs, io::ErrorKind, os::unix::process::CommandExt, path::Path, process::Command, time::Duration,
};

use lowtide_cloud::Blow;
use lowtide_drivers::local::{LocalCloud, Settings};
use lowtide_model::{EndCause, MachineState};
use serde_json::{Value, json};

use crate::rig::{Rig, STUBBORN, eventually, patient, quick};

fn edit(record: &Path, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(record).unwrap()).unwrap();
    change(&mut value);
    fs::write(record, value.to_string()).unwrap();
}

#[tokio::test]
async fn machines_are_adopted_with_their_tokens() {
    let rig = Rig::new(quick());
    let machine = rig.ready("a", STUBBORN).await;
    let rig = rig.stop().open(quick());
    assert_eq!(rig.launch("a", STUBBORN).await, machine);
    assert_eq!(rig.list().await, [machine]);
    rig.cloud.end_all().await.unwrap();
    assert_eq!(rig.site.processes(), [0; 0]);
}

#[tokio::test]
async fn an_exit_while_no_server_ran_is_in_the_first_listing() {
    let rig = Rig::new(quick());
    let machine = rig.launch("a", "until [ -e go ]; do sleep 0.05; done; echo late; exit 7").await;
    let go = rig.file(&machine, "work/go");
    let keeper = format!("/proc/{}/stat", rig.keeper(&machine));
    let site = rig.stop();
    fs::write(go, "").unwrap();
    let is_zombie = || fs::read_to_string(&keeper).unwrap().contains(") Z ");
    eventually("the exit", async || is_zombie().then_some(())).await;
    let rig = site.open(quick());
    assert_eq!(rig.list().await[0].state, MachineState::Ended(rig.exit(&machine, 7)));
}

#[tokio::test]
async fn a_termination_and_a_reclaim_are_finished() {
    let rig = Rig::new(Settings { notice: Duration::from_secs(2), ..patient() });
    let (terminated, noticed) = (rig.ready("a", STUBBORN).await, rig.ready("b", STUBBORN).await);
    rig.terminate(&terminated).await;
    rig.strike(&noticed, Blow::Notice).await;
    let rig = rig.stop().open(quick());
    assert_eq!(rig.ended(&terminated).await, EndCause::Terminated);
    assert_eq!(rig.ended(&noticed).await, EndCause::Reclaimed);
    assert_eq!(rig.site.processes(), [0; 0]);
}

#[tokio::test]
async fn a_recycled_pid_is_never_signalled() {
    for rebooted in [false, true] {
        let rig = Rig::new(quick());
        let machine = rig.launch("a", "true").await;
        rig.ended(&machine).await;
        let record = rig.file(&machine, "machine.json");
        let site = rig.stop();

        let mut stranger = Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let stat = fs::read_to_string(format!("/proc/{}/stat", stranger.id())).unwrap();
        let started: u64 = stat.split(' ').nth(21).unwrap().parse().unwrap();
        edit(&record, |record| {
            record["machine"]["state"] = json!("running");
            record["ending"] = json!("reclaimed");
            record["keeper"] = json!({"pid": stranger.id(), "started": started - 1});
            if rebooted {
                record["keeper"]["started"] = json!(started);
                record["bootId"] = json!("an earlier boot");
            }
        });
        let rig = site.open(quick());
        assert_eq!(rig.list().await[0].state, MachineState::Ended(EndCause::Reclaimed));
        assert_eq!(stranger.try_wait().unwrap(), None);
        stranger.kill().and_then(|()| stranger.wait()).unwrap();
    }
}

#[tokio::test]
async fn a_damaged_record_is_dropped_only_if_its_machine_cannot_be_running() {
    let rig = Rig::new(quick());
    let machine = rig.launch("a", "true").await;
    rig.ended(&machine).await;
    let record = rig.file(&machine, "machine.json");
    let site = rig.stop();
    fs::write(&record, "").unwrap();
    let error = LocalCloud::open(&site.path(), quick()).err().unwrap().to_string();
    assert!(error.contains(record.to_str().unwrap()), "{error}");

    fs::write(site.path().join("boot-id"), "an earlier boot").unwrap();
    fs::create_dir(site.path().join("local-notes")).unwrap();
    let rig = site.open(quick());
    assert_eq!(rig.list().await, []);
    assert!(!record.exists() && rig.site.path().join("local-notes").exists());
}

#[test]
fn a_second_server_is_turned_away() {
    let rig = Rig::new(quick());
    let error = LocalCloud::open(&rig.site.path(), quick()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::ResourceBusy);
}
