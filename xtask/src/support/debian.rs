//! Programs from Debian.

use std::process::Command;

use anyhow::{Context, Result};

use super::process::{Run, find};

/// Installs each of these that is not on the PATH, from the package of the same name.
pub fn programs(names: &[&str]) -> Result<()> {
    let missing: Vec<_> = names.iter().copied().filter(|name| find(name).is_none()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let apt_get = || {
        let mut command = Command::new(if is_root() { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    let install =
        || apt_get().args(["install", "-y", "--no-install-recommends"]).args(&missing).read();
    let installed = apt_get().arg("update").read().and_then(|_| install());
    installed.map(drop).with_context(|| format!("cannot install {}", missing.join(" and ")))
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
