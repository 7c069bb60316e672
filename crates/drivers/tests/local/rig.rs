//! A local cloud in a temporary folder, and a view of its processes that does not rely on the driver.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use lowtide_cloud::{
    Blow, Interruption, Interruptions, LaunchRequest, Machines, Scope, conformance,
};
use lowtide_drivers::local::{LocalCloud, Settings};
use lowtide_model::{EndCause, Lifecycle, Machine, MachineState, Pool, UserData};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const US: &str = "us";
/// Says that it is ready, and then yields only to SIGKILL.
pub const STUBBORN: &str = "trap '' TERM; echo yes >ready; exec sleep 600";

pub fn quick() -> Settings {
    let moment = Duration::from_millis(300);
    Settings { notice: moment, grace: moment, ..Settings::default() }
}

/// Nothing is killed for being slow.
pub fn patient() -> Settings {
    Settings { grace: Duration::from_secs(600), ..quick() }
}

pub fn request(member: &str, script: &str) -> LaunchRequest {
    let pool = Pool::new("local-b", "medium");
    let mut request = conformance::request(US, member, &pool, Lifecycle::Spot);
    request.launch.user_data = Some(UserData::new(script));
    request
}

pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn kill(pid: i32) {
    let _just_ended = kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL);
}

/// Dropping it kills whatever a test left running in it.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("local cloud ").tempdir().unwrap())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap()
    }

    pub fn processes(&self) -> Vec<i32> {
        working_in(&self.path())
    }

    pub fn open(self, settings: Settings) -> Rig {
        Rig { cloud: LocalCloud::open(&self.path(), settings).unwrap(), site: self }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // A machine that is still starting forks between a look and the kill, so it takes two clean looks in a row.
        let mut clean_looks = 0;
        while clean_looks < 2 {
            let left = self.processes();
            clean_looks = if left.is_empty() { clean_looks + 1 } else { 0 };
            left.into_iter().for_each(kill);
        }
    }
}

fn working_in(dir: &Path) -> Vec<i32> {
    let pids = fs::read_dir("/proc").unwrap().flatten();
    pids.filter(|it| fs::read_link(it.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(dir)))
        .filter_map(|it| it.file_name().to_str()?.parse().ok())
        .collect()
}

pub struct Rig {
    pub cloud: LocalCloud,
    pub site: Site,
}

impl Rig {
    pub fn new(settings: Settings) -> Self {
        Site::new().open(settings)
    }

    /// Stops the server, and leaves its machines.
    pub fn stop(self) -> Site {
        self.site
    }

    pub async fn launch(&self, member: &str, script: &str) -> Machine {
        self.cloud.launch(&request(member, script)).await.unwrap()
    }

    /// Launches a script that writes a line to `ready`, and waits for that.
    pub async fn ready(&self, member: &str, script: &str) -> Machine {
        let machine = self.launch(member, script).await;
        self.read(&machine, "work/ready").await;
        machine
    }

    pub async fn terminate(&self, machine: &Machine) {
        self.cloud.terminate(&US.into(), &machine.id).await.unwrap();
    }

    pub async fn strike(&self, machine: &Machine, blow: Blow) {
        let scope = Scope::Machine(machine.id.clone());
        let interruption = Interruption { scope, blow, outage: Duration::ZERO };
        self.cloud.interrupt(&US.into(), &interruption).await.unwrap();
    }

    pub async fn list(&self) -> Vec<Machine> {
        self.cloud.list(&US.into()).await.unwrap().machines
    }

    pub async fn ended(&self, machine: &Machine) -> EndCause {
        eventually("the machine to end", async || {
            match self.list().await.into_iter().find(|it| it.id == machine.id)?.state {
                MachineState::Ended(cause) => Some(cause),
                _ => None,
            }
        })
        .await
    }

    pub fn exit(&self, machine: &Machine, status: u8) -> EndCause {
        let log = self.file(machine, "log").canonicalize().unwrap();
        let log = log.display();
        EndCause::Failed(format!(
            "its user data exited with status {status}; its output is in {log}"
        ))
    }

    pub fn file(&self, machine: &Machine, name: &str) -> PathBuf {
        self.site.path().join(machine.id.as_str()).join(name)
    }

    /// Waits until the file holds whole lines.
    pub async fn read(&self, machine: &Machine, name: &str) -> String {
        let read = || fs::read_to_string(self.file(machine, name)).ok();
        eventually(name, async || Some(read()?.strip_suffix('\n')?.to_owned())).await
    }

    pub fn keeper(&self, machine: &Machine) -> i32 {
        let record = fs::read(self.file(machine, "machine.json")).unwrap();
        let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
        record["keeper"]["pid"].as_i64().unwrap().try_into().unwrap()
    }
}
