//! Finding a server that the same user runs on the same host.

use std::{env, fs, path::PathBuf};

/// Where `lowtide serve` keeps its data unless told otherwise: `LOWTIDE_DATA_DIR`, or `lowtide`
/// under `XDG_DATA_HOME` or `~/.local/share`.
pub fn default_data_dir() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || variable("XDG_DATA_HOME").or(env::home_dir().map(|d| d.join(".local/share")));
    variable("LOWTIDE_DATA_DIR").or_else(|| Some(shared()?.join("lowtide")))
}

/// One of the one-line files that a server leaves in the default data directory.
pub(crate) fn read(name: &str) -> Option<String> {
    Some(fs::read_to_string(default_data_dir()?.join(name)).ok()?.trim().to_owned())
}
