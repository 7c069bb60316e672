//! What a cloud offers besides machines: metrics, images, and places to send events to.

use async_trait::async_trait;
use lowtide_model::{InstallationId, MachineId, MetricQuery, ResourceId, Series, Time};

use crate::Outcome;

#[async_trait]
pub trait Metrics: Send + Sync {
    /// An outcome for each query, in their order, from as few calls as the cloud allows.
    ///
    /// A metric that does not exist has a series with no values.
    async fn read(&self, queries: &[MetricQuery]) -> Vec<Outcome<Series>>;
}

#[async_trait]
pub trait Backups: Send + Sync {
    /// Begins an image of a running machine and gives its id, and removes the fleet's backups that are no longer
    /// kept. Asking again for the same run makes no second image.
    async fn back_up(&self, request: &BackupRequest) -> Outcome<String>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct BackupRequest {
    pub installation: InstallationId,
    pub fleet: ResourceId,
    pub machine: MachineId,
    pub run: Time,
    /// How many of the earlier, finished backups stay.
    pub keep: usize,
    /// Images that stay in any case, since fleets boot from them.
    pub in_use: Vec<String>,
}

#[async_trait]
pub trait Outlets: Send + Sync {
    /// Posts to a topic of the cloud's messaging service. `id` is the same on each try of one message.
    async fn publish(&self, channel: &str, id: &str, subject: &str, json: &str) -> Outcome<()>;

    /// Writes lines of JSON as an object, in the place of any with this path.
    async fn store(&self, bucket: &str, path: &[String], lines: String) -> Outcome<()>;
}
