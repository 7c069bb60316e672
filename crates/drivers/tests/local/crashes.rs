//! A real server process, killed with SIGKILL in the middle of its launches and terminations.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use lowtide_cloud::Machines;
use lowtide_drivers::local::LocalCloud;
use lowtide_model::MachineState;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::rig::{Site, US, eventually, quick, request};

const DIR: &str = "LOWTIDE_TEST_CLOUD_DIR";
const ROUND: &str = "LOWTIDE_TEST_ROUND";
const ROUNDS: usize = 60;

/// Two members a round: one that ends by itself, and one that the next round terminates.
async fn play(cloud: &LocalCloud, round: usize) {
    let launch = async |member: String, then: &str| {
        let script = format!("echo {member} >>../../runs; {then}");
        cloud.launch(&request(&member, &script)).await.unwrap()
    };
    launch(format!("short-{round}"), "exit").await;
    launch(format!("long-{round}"), "exec sleep 600").await;
    for machine in cloud.list(&US.into()).await.unwrap().machines {
        let member = machine.owner.member.as_str();
        if member.starts_with("long") && member != format!("long-{round}") {
            cloud.terminate(&US.into(), &machine.id).await.unwrap();
        }
    }
}

#[tokio::test]
#[ignore = "the process that the crash test starts and kills"]
async fn doomed_server() {
    let (Some(dir), Ok(round)) = (env::var_os(DIR), env::var(ROUND)) else { return };
    let cloud = LocalCloud::open(Path::new(&dir), quick()).unwrap();
    eprintln!("open");
    play(&cloud, round.parse().unwrap()).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
}

fn crash(site: &Site, round: usize, after: Duration) {
    let mut server = Command::new(env::current_exe().unwrap())
        .args(["--exact", "crashes::doomed_server", "--ignored", "--nocapture"])
        .env(DIR, site.path())
        .env(ROUND, round.to_string())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(server.stderr.as_mut().unwrap()).lines().next();
    std::thread::sleep(after);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(said.unwrap().unwrap(), "open");
}

#[tokio::test]
async fn sigkill_leaks_nothing_and_launches_nothing_twice() {
    let site = Site::new();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for round in 0..ROUNDS {
        for _ in 0..2 {
            crash(
                &site,
                round,
                Duration::from_micros(1 << rng.random_range(6..14))
                    .mul_f64(1.0 + rng.random::<f64>()),
            );
        }
    }
    let rig = site.open(quick());
    for round in 0..ROUNDS {
        play(&rig.cloud, round).await;
    }
    let only_the_last_lives = async || {
        let machines = rig.list().await;
        let mut alive = machines.iter().filter(|it| it.state == MachineState::Running);
        alive.all(|it| it.owner.member.as_str() == format!("long-{}", ROUNDS - 1)).then_some(())
    };
    eventually("the terminations", only_the_last_lives).await;
    rig.cloud.end_all().await.unwrap();
    eventually("no process", async || rig.site.processes().is_empty().then_some(())).await;

    assert_eq!(rig.list().await.len(), 2 * ROUNDS);
    let folders = fs::read_dir(rig.site.path()).unwrap().flatten().filter(|it| it.path().is_dir());
    assert_eq!(folders.count(), 2 * ROUNDS);
    let runs = fs::read_to_string(rig.site.path().join("runs")).unwrap();
    let count = |member: String| runs.lines().filter(|line| *line == member).count();
    for round in 0..ROUNDS {
        assert_eq!(count(format!("short-{round}")), 1, "round {round}");
        // It may have been terminated before its first line.
        assert!(count(format!("long-{round}")) <= 1, "round {round}");
    }
}
