//! Python environments.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use super::{cache, process::Run};

/// The `bin` folder of a virtual environment with these requirements.
pub fn environment(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let version = Command::new("python3").arg("--version").read()?;
    let folder = cache::folder(name, &(version + &requirements.join(" ")), |folder| {
        Command::new("python3").args(["-m", "venv"]).arg(folder).shown()?;
        let options = ["install", "--quiet", "--no-compile", "--disable-pip-version-check"];
        Command::new(folder.join("bin/pip")).args(options).args(requirements).shown()
    });
    Ok(folder?.join("bin"))
}
