//! Health checks.

mod checkups;
mod network;

use std::net::IpAddr;

use async_trait::async_trait;
pub(crate) use checkups::{Checkup, Checkups};
use lowtide_model::Probe;
pub use network::NetworkProber;
pub(crate) use network::cause;

#[async_trait]
pub trait Prober: Send + Sync {
    /// Tries once, for no longer than the probe's timeout. A failure says what was seen.
    async fn probe(&self, address: IpAddr, probe: &Probe) -> Result<(), String>;
}
