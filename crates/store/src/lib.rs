//! lowtide's database: resources, what the planners remember, events and API tokens.
//!
//! The SQL is the part that SQLite and PostgreSQL share. Documents and memories are encrypted with
//! a key that is kept outside the database.

mod batch;
mod error;
mod events;
mod folder;
mod open;
mod resources;
mod seal;
mod tokens;

use std::sync::Arc;

pub use batch::{Batch, Lease};
pub use error::{Error, Result};
pub use events::{EventFilter, KEPT_EVENTS, StoredEvent, Subject};
pub use folder::write_private;
use lowtide_model::InstallationId;
pub use resources::StoredResource;
pub use tokens::{Token, generate_token};

/// A handle on one database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    pool: sqlx::AnyPool,
    key: Arc<seal::Key>,
    installation: InstallationId,
    /// Keeps other servers out of the data folder.
    _lock: Option<Arc<std::fs::File>>,
}

impl Store {
    pub fn installation(&self) -> &InstallationId {
        &self.installation
    }

    /// Waits for the connections to close. The folder is free once every clone has been dropped.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}
