//! The ways in which a machine ends.

use std::{fs, path::Path, time::Duration};

use lowtide_cloud::{Blow, Machines, conformance::assert_refused};
use lowtide_drivers::local::Settings;
use lowtide_model::{EndCause, RefusalKind};

use crate::rig::{Rig, STUBBORN, eventually, kill, patient, quick, request};

/// A zombie still exists.
fn exists(pid: impl std::fmt::Display) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

#[tokio::test]
async fn a_terminated_script_may_finish_its_work() {
    let rig = Rig::new(patient());
    let script = "trap 'sleep 0.2; echo farewell; exit' TERM; echo yes >ready
        while :; do sleep 0.1; done 2>/dev/null";
    let machine = rig.ready("a", script).await;
    rig.terminate(&machine).await;
    assert_eq!(rig.ended(&machine).await, EndCause::Terminated);
    assert_eq!(rig.read(&machine, "log").await, "farewell");
}

#[tokio::test]
async fn what_ignores_sigterm_is_killed_and_reaped() {
    let rig = Rig::new(quick());
    let machine = rig.ready("a", &format!("(trap '' TERM; sleep 600 &); {STUBBORN}")).await;
    rig.terminate(&machine).await;
    assert_eq!(rig.ended(&machine).await, EndCause::Terminated);
    assert_eq!(rig.site.processes(), [0; 0]);
    assert!(!exists(rig.keeper(&machine)));
}

#[tokio::test]
async fn a_machine_lives_as_long_as_what_it_left_in_the_background() {
    for server in ["sleep 600", "sleep 600 >/dev/null 2>&1", "setsid env -i sleep 600 >&- 2>&-"] {
        let rig = Rig::new(patient());
        let script = format!("echo started; {server} & echo $! >ready");
        let first = rig.ready("a", &script).await;
        let second = rig.ready("b", &script).await;
        rig.read(&first, "status").await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert!(rig.list().await.contains(&first), "{server}");

        let daemon = rig.read(&first, "work/ready").await;
        kill(daemon.parse().unwrap());
        assert_eq!(rig.ended(&first).await, rig.exit(&first, 0));
        assert!(!exists(daemon), "orphans are reaped without process 1");

        rig.terminate(&second).await;
        assert_eq!(rig.ended(&second).await, EndCause::Terminated);
        assert_eq!(rig.site.processes(), [0; 0], "{server}");
    }
}

#[tokio::test]
async fn a_machine_outlives_its_keeper() {
    let rig = Rig::new(quick());
    let machine = rig.ready("a", STUBBORN).await;
    let keeper = rig.keeper(&machine);
    kill(keeper);
    eventually("the keeper to be reaped", async || (!exists(keeper)).then_some(())).await;
    assert!(rig.list().await.contains(&machine));
    rig.terminate(&machine).await;
    assert_eq!(rig.ended(&machine).await, EndCause::Terminated);
    assert_eq!(rig.site.processes(), [0; 0]);
}

#[tokio::test]
async fn a_failure_is_signalled_with_its_status_and_none_of_its_output() {
    let rig = Rig::new(quick());
    let script = "echo yes >ready; until [ -e go ]; do sleep 0.05; done
        echo password=hunter2 >&2; exit 3";
    let machine = rig.ready("a", script).await;
    let mut changes = rig.cloud.changes();
    fs::write(rig.file(&machine, "work/go"), "").unwrap();
    eventually("a signal", async || changes.take().then_some(())).await;
    assert_eq!(rig.ended(&machine).await, rig.exit(&machine, 3));
    assert_eq!(rig.read(&machine, "log").await, "password=hunter2");
}

#[tokio::test]
async fn a_missing_interpreter_is_named() {
    let rig = Rig::new(quick());
    let cause = rig.ended(&rig.launch("a", "#!/no/such/python\n").await).await;
    let EndCause::Failed(reason) = cause else { panic!("{cause:?}") };
    assert!(reason.contains("status 127") && reason.contains("/no/such/python"), "{reason}");
}

#[tokio::test]
async fn a_reclaimed_machine_gets_no_grace() {
    let rig = Rig::new(patient());
    for (member, blow) in [("a", Blow::Notice), ("b", Blow::Loss)] {
        let machine = rig.ready(member, STUBBORN).await;
        rig.strike(&machine, blow).await;
        assert_eq!(rig.ended(&machine).await, EndCause::Reclaimed);
        assert_eq!(rig.site.processes(), [0; 0]);
    }
}

#[tokio::test]
async fn a_notice_is_kept_by_a_machine_that_is_already_terminating() {
    let rig = Rig::new(patient());
    let machine = rig.ready("a", STUBBORN).await;
    rig.terminate(&machine).await;
    rig.strike(&machine, Blow::Notice).await;
    assert_eq!(rig.ended(&machine).await, EndCause::Terminated);
}

#[tokio::test]
async fn an_ended_machine_is_forgotten_with_its_folder() {
    let rig = Rig::new(Settings { ended_listed_for: Duration::ZERO, ..quick() });
    let machine = rig.launch("a", "true").await;
    eventually("the folder to go", async || (!rig.file(&machine, "").exists()).then_some(())).await;
    assert_eq!(rig.list().await, []);
}

#[tokio::test]
async fn ending_all_leaves_no_process_and_admits_no_more() {
    let rig = Rig::new(quick());
    rig.ready("a", STUBBORN).await;
    let mut foreign = request("b", "");
    foreign.owner.installation = "them".into();
    rig.cloud.launch(&foreign).await.unwrap();
    rig.cloud.end_all().await.unwrap();
    assert_eq!(rig.site.processes(), [0; 0]);
    assert_refused(rig.cloud.launch(&request("c", "")).await, RefusalKind::Rejected);
}
