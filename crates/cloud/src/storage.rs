//! Disks, snapshots, images and interfaces that outlive machines.

use async_trait::async_trait;
use lowtide_model::{Asset, Chore, InstallationId, Launch, ResourceId, SeatId, Time};

use crate::Outcome;

/// A cloud that has this also honours [`Launch::inheritance`].
#[async_trait]
pub trait Storage: Send + Sync {
    /// The assets of all of an installation's seats. If any part cannot be listed, the whole is an error.
    async fn assets(&self, installation: &InstallationId) -> Outcome<AssetListing>;

    /// Begins a chore; a listing shows when it is done. Deleting what is gone is a success.
    async fn perform(&self, request: &ChoreRequest) -> Outcome<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct AssetListing {
    /// As in [`Listing`](crate::Listing).
    pub account: Option<String>,
    /// What happened later, or within the visibility lag before, may be missing.
    pub started_at: Time,
    pub assets: Vec<Asset>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChoreRequest {
    pub installation: InstallationId,
    pub fleet: ResourceId,
    pub seat: SeatId,
    pub chore: Chore,
    /// The fleet's, for the tags, the network and the kind of image.
    pub launch: Launch,
}
