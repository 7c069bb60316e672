//! Machines as a cloud reports them.

use std::{fmt, net::IpAddr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{InstallationId, MachineId, MemberId, Pool, ResourceId, Time};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Lifecycle {
    Spot,
    OnDemand,
}

impl Lifecycle {
    pub const BOTH: [Self; 2] = [Self::Spot, Self::OnDemand];
}

impl fmt::Display for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spot => "spot",
            Self::OnDemand => "on-demand",
        })
    }
}

/// The tags that a machine carries from the moment it is launched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub installation: InstallationId,
    pub fleet: ResourceId,
    pub member: MemberId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub id: MachineId,
    pub owner: Owner,
    pub pool: Pool,
    pub lifecycle: Lifecycle,
    pub address: Option<IpAddr>,
    pub launched_at: Time,
    pub state: MachineState,
    /// The cloud has said that it will take the machine back at this time.
    pub reclaim_at: Option<Time>,
    /// The cloud has hinted that the machine's pool is getting tight.
    pub rebalance_hint: bool,
    /// Why the cloud's own checks find the machine broken.
    pub impaired: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MachineState {
    Pending,
    Running,
    /// Clouds list an ended machine for a while, and then forget it.
    Ended(EndCause),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EndCause {
    /// The cloud took its spot capacity back.
    Reclaimed,
    /// Somebody asked for it to end.
    Terminated,
    /// It stopped by itself, for the reason given.
    Failed(String),
}

/// How far a fleet's member has come. A member only ever moves down this list.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Recorded, and not yet known to exist.
    Launching,
    /// Exists, and has not yet been healthy.
    Warming,
    /// Gets traffic while it is healthy.
    Serving,
    /// Finishes its work and gets no new traffic.
    Draining,
    /// Asked to end, and not yet seen to have ended.
    Terminating,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Launching => "launching",
            Self::Warming => "warming",
            Self::Serving => "serving",
            Self::Draining => "draining",
            Self::Terminating => "terminating",
        })
    }
}

/// A cloud's definite no: this call did nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// The pool has no room; another may.
    NoCapacity,
    /// The account may hold no more machines of this lifecycle.
    Quota,
    /// Too many calls; the same one may succeed shortly.
    Throttled,
    /// The request or the credentials are wrong, so trying elsewhere will not help.
    Rejected,
}
