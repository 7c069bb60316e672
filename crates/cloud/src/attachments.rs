//! Putting machines into balancers, names and the like, and taking them out.

use async_trait::async_trait;
use lowtide_model::{Attendance, InstallationId, ResourceId, RollCall};

use crate::Outcome;

#[async_trait]
pub trait Attachments: Send + Sync {
    /// Looks at who is in the attachment, starts the joins and leaves that are missing, and tells how things stand.
    ///
    /// It never waits for a machine, and removes only those that the call names. A refusal means that nothing was
    /// changed. Nobody is in an attachment that does not exist, so leaving one succeeds.
    async fn call_roll(
        &self,
        installation: &InstallationId,
        fleet: &ResourceId,
        call: &RollCall,
    ) -> Outcome<Attendance>;
}
