//! Node packages.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;

use super::{cache, process::Run};

/// A `node_modules` folder with these packages, each written `name@version`.
pub fn modules(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = cache::folder(name, &packages.join(" "), |folder| {
        fs::write(folder.join("package.json"), "{}")?;
        let options =
            ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
        Command::new("npm").current_dir(folder).args(options).args(packages).read().map(drop)
    });
    Ok(folder?.join("node_modules"))
}
