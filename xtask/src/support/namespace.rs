//! A network with only loopback, in which a wrong default address reaches nothing.

use std::{
    env,
    process::{self, Command},
};

use anyhow::{Context, Result};

use super::process::Run;

const INSIDE: &str = "LOWTIDE_XTASK_ISOLATED";

/// The shell stays, as the process that collects orphans.
const SCRIPT: &str = r#"ip link set lo up && "$@"; exit $?"#;

/// Runs `prepare` with the network, then this same command again without it.
///
/// It returns only in that second run. The run has its own process ids too, so nothing that it
/// starts can outlive it, local machines included.
pub fn enter(prepare: impl FnOnce() -> Result<()>) -> Result<()> {
    if env::var_os(INSIDE).is_some() {
        return Ok(());
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
        command.args(["--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", SCRIPT, "sh"]);
        command
    };
    unshare().arg("true").read().context("this needs Linux namespaces, `unshare` and `ip`")?;
    // Building may put a new file in this program's place.
    let xtask = env::current_exe()?;
    prepare()?;
    let again = unshare().arg(xtask).args(env::args_os().skip(1)).env(INSIDE, "1").status();
    process::exit(again?.code().unwrap_or(1))
}
