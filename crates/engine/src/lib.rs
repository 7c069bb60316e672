//! The loop that observes, plans, records and acts. It carries decisions out and makes none.

mod probe;
mod traffic;

use std::{collections::BTreeMap, sync::Arc};

use lowtide_api as api;
use lowtide_cloud::{Clock, Cloud};
use lowtide_model::{CloudName, ResourceId};
use lowtide_store::Store;
pub use probe::{NetworkProber, Prober};
pub use traffic::{Doorbell, Traffic};

pub type Result<T, E = api::Error> = std::result::Result<T, E>;

/// What an engine works with.
#[derive(Clone)]
pub struct Setup {
    pub store: Store,
    /// A fleet on any other cloud is refused, so leaving `local` out switches the local cloud off.
    pub clouds: BTreeMap<CloudName, Cloud>,
    pub traffic: Arc<dyn Traffic>,
    pub doorbell: Doorbell,
    pub prober: Arc<dyn Prober>,
    pub clock: Arc<dyn Clock>,
}

/// Clones are the same engine. A change that has begun is finished even if its caller goes away.
#[derive(Clone)]
pub struct Engine(Arc<Setup>);

fn unavailable<T>() -> Result<T> {
    Err(api::Error::new(api::ErrorCode::Unavailable, "the engine is not running"))
}

impl Engine {
    /// Takes the lease, loads what is stored and publishes its routes. Nothing else happens until `run`.
    pub async fn open(setup: Setup) -> Result<Self, lowtide_store::Error> {
        setup.store.take_lease().await?;
        Ok(Self(Arc::new(setup)))
    }

    /// Runs until `stop`, or until another server takes the database over. Machines are left running.
    pub async fn run(self) -> Result<(), lowtide_store::Error> {
        self.0.doorbell.rung().await;
        self.0.doorbell.take();
        Ok(())
    }

    /// Makes `run` finish its calls and return, and every wait answer at once.
    pub fn stop(&self) {}

    pub fn list(&self, _: &api::ResourceFilter) -> Result<api::ResourceList> {
        unavailable()
    }
    pub fn get(&self, _: &ResourceId, _: &api::ReadQuery) -> Result<api::Resource> {
        unavailable()
    }
    pub async fn wait(&self, _: &ResourceId, _: &api::WaitQuery) -> Result<api::Resource> {
        unavailable()
    }
    pub async fn check(&self, _: api::Check) -> Result<api::Checked> {
        unavailable()
    }
    pub async fn create(&self, _: api::NewResource) -> Result<api::Resource> {
        unavailable()
    }
    pub async fn replace(&self, _: &ResourceId, _: api::Replacement) -> Result<api::Resource> {
        unavailable()
    }
    /// Returns the resource, marked as deleting.
    pub async fn delete(&self, _: &ResourceId) -> Result<api::Resource> {
        unavailable()
    }
    pub async fn preview(&self, _stack: &str, _: api::StackFile) -> Result<api::Preview> {
        unavailable()
    }
    pub async fn apply(&self, _stack: &str, _: api::StackFile) -> Result<api::Applied> {
        unavailable()
    }
    pub async fn destroy(&self, _stack: &str, _: api::StackDestroy) -> Result<api::Applied> {
        unavailable()
    }
    pub async fn roll(&self, _: &ResourceId, _: api::Roll) -> Result<api::Resource> {
        unavailable()
    }
    pub async fn undo(&self, _: &ResourceId) -> Result<api::Resource> {
        unavailable()
    }
    pub async fn interrupt(&self, _: api::Interrupt) -> Result<api::Interrupted> {
        unavailable()
    }
    pub async fn events(&self, _: &api::EventQuery) -> Result<api::EventPage> {
        unavailable()
    }
    pub fn savings(&self) -> api::Savings {
        api::Savings { fleets: Vec::new() }
    }
    /// Adds the engine's metrics, which are read from it at each scrape.
    pub fn register_metrics(&self, _: &mut prometheus_client::registry::Registry) {}
}
