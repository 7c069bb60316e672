//! Tools that are fetched or built once, and kept outside the checkout.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// A folder that `fill` has filled, now or in an earlier run with the same name and recipe.
///
/// `recipe` is whatever decides the content, such as versions. Runs at the same time take turns.
pub fn folder(name: &str, recipe: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = root()?.join(format!("{name}-{}", hex::encode(&Sha256::digest(recipe)[..6])));
    let lock = fs::File::create(folder.with_added_extension("lock"))?;
    lock.lock()?;
    let complete = folder.join(".complete");
    if !complete.exists() {
        eprintln!("installing {name} in {}", folder.display());
        super::workspace::empty(&folder)?;
        fill(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(complete, recipe)?;
    }
    Ok(folder)
}

fn root() -> Result<PathBuf> {
    let given = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = given.or(env::home_dir().map(|home| home.join(".cache")));
    let root = base.context("there is no home folder; set XDG_CACHE_HOME")?.join("lowtide-xtask");
    fs::create_dir_all(&root).with_context(|| format!("cannot create {}", root.display()))?;
    Ok(root)
}
