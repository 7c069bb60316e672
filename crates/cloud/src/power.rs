//! Switching things on and off that lowtide did not make.

use async_trait::async_trait;
use lowtide_model::{Posture, Subject, Unit};

use crate::Outcome;

/// Nothing here creates or deletes a resource.
#[async_trait]
pub trait Power: Send + Sync {
    /// All that the subject names, or an error. Addresses may be left out unless `locate` is set.
    async fn look(&self, subject: &Subject, locate: bool) -> Outcome<Vec<Unit>>;

    /// Sets one unit of a look on its way, and does not wait for it. Repeating it is safe.
    async fn switch(&self, subject: &Subject, unit: &str, to: Posture) -> Outcome<()>;
}
