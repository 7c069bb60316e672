//! What people asked for, and the ways to change it.

mod appliances;
mod catalog;
mod edit;
mod entry;
mod links;
mod preview;
mod resource;
mod review;
mod stack;

pub use appliances::links_by_name;
pub use catalog::Catalog;
pub use entry::Entry;
pub use review::missing_cloud;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// A hash that stays the same across releases and machines.
pub fn digest(value: &impl Serialize) -> u64 {
    let hash = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    hash.iter().take(8).fold(0, |word, byte| word << 8 | u64::from(*byte))
}
