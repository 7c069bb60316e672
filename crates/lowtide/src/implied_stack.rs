//! The stack of a file that has no `name`. Files in different places never share one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

const STEM_CHARS: usize = 64;

/// Where the file really is. A pipe is nowhere.
pub fn place(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|place| path != "-" && place.is_file())
}

/// Such as `web@3f9c01b2`. The host counts too, since build jobs check different projects out at one path.
pub fn name(path: &Path) -> String {
    let Some((place, stem)) = place(path).zip(path.file_stem()) else { return "stdin".into() };
    let host = fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    let digest = Sha256::digest([&host, place.as_os_str().as_encoded_bytes()].concat());
    let stem: String = stem.to_string_lossy().chars().take(STEM_CHARS).collect();
    format!("{stem}@{}", hex::encode(&digest[..4]))
}

pub fn share_a_file_name(implied: &str, other: &str) -> bool {
    let [implied, other] = [implied, other].map(|stack| Some(stack.rsplit_once('@')?.0));
    implied == other
}
