//! What a user wants of a group of machines.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    Calendar, CloudName, InstanceType, Launch, Lifecycle, Offer, Pool, Probe, ResourceId, Zone,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    pub id: ResourceId,
    pub name: String,
    pub cloud: CloudName,
    pub capacity: Capacity,
    pub pools: Pools,
    pub strategy: Strategy,
    pub launch: Launch,
    /// A machine serves only while all of these pass. With none, it serves once it runs.
    pub probes: Vec<Probe>,
    pub healing: Healing,
    /// From the last new request to termination.
    pub drain: Duration,
    /// The share of the target that may be replaced by choice at one time; always at least one machine.
    pub max_replacing_percent: u8,
    pub victim: Victim,
    pub roll: RollPolicy,
    pub suspended: BTreeSet<Process>,
}

impl Fleet {
    /// An empty fleet that may use every pool, with the defaults that resources start from.
    pub fn new(id: ResourceId, cloud: CloudName) -> Self {
        Self {
            name: id.to_string(),
            id,
            cloud,
            capacity: Capacity::default(),
            pools: Pools::default(),
            strategy: Strategy::default(),
            launch: Launch::default(),
            probes: Vec::new(),
            healing: Healing::default(),
            drain: Duration::from_secs(120),
            max_replacing_percent: 34,
            victim: Victim::default(),
            roll: RollPolicy::default(),
            suspended: BTreeSet::new(),
        }
    }

    /// How much of the capacity one machine of this offer supplies.
    pub fn weight(&self, offer: &Offer) -> u32 {
        match &self.capacity.unit {
            CapacityUnit::Machine => 1,
            CapacityUnit::Weight(weights) => {
                *weights.get(&offer.pool.instance_type).unwrap_or(&offer.vcpus).max(&1)
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    pub min: u32,
    pub max: u32,
    /// Becomes the target when it changes. A fleet that never had one starts at `min`.
    pub desired: Option<u32>,
    pub unit: CapacityUnit,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum CapacityUnit {
    #[default]
    Machine,
    /// A type that is not listed weighs its number of vCPUs.
    Weight(BTreeMap<InstanceType, u32>),
}

/// Where machines may be bought. An empty list of zones or types allows all that the cloud has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pools {
    pub zones: Vec<Zone>,
    pub spot_types: Vec<InstanceType>,
    pub on_demand_types: Vec<InstanceType>,
    pub preferred_zones: Vec<Zone>,
    pub preferred_spot_types: Vec<InstanceType>,
}

impl Pools {
    pub fn allows(&self, pool: &Pool, lifecycle: Lifecycle) -> bool {
        let types = match lifecycle {
            Lifecycle::Spot => &self.spot_types,
            Lifecycle::OnDemand => &self.on_demand_types,
        };
        (self.zones.is_empty() || self.zones.contains(&pool.zone))
            && (types.is_empty() || types.contains(&pool.instance_type))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Strategy {
    pub orientation: Orientation,
    pub mix: Mix,
    /// Buy on-demand when spot cannot be had.
    pub fallback: bool,
    pub return_to_spot: ReturnToSpot,
}

impl Default for Strategy {
    fn default() -> Self {
        Self {
            orientation: Orientation::Balanced,
            mix: Mix::SpotPercent(100),
            fallback: true,
            return_to_spot: ReturnToSpot::Always,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orientation {
    Cheapest,
    Cost,
    Balanced,
    Availability,
    EqualZones,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mix {
    SpotPercent(u8),
    OnDemandCount(u32),
}

impl Mix {
    /// The part of `target` that must be on-demand. Fractions round towards on-demand.
    pub fn on_demand_floor(self, target: u32) -> u32 {
        match self {
            Self::SpotPercent(percent) => {
                target - (u64::from(target) * u64::from(percent.min(100)) / 100) as u32
            }
            Self::OnDemandCount(count) => count.min(target),
        }
    }
}

/// When machines bought as a fallback may be exchanged for spot.
#[derive(Clone, Debug, PartialEq)]
pub enum ReturnToSpot {
    Always,
    Never,
    During(Calendar),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Healing {
    /// Replace machines that fail their probes. Otherwise they only get no traffic.
    pub enabled: bool,
    /// No machine is replaced for its health until this long after its launch.
    pub grace: Duration,
    /// How long a machine that has been healthy may fail before it is replaced.
    pub tolerance: Duration,
}

impl Default for Healing {
    fn default() -> Self {
        Self { enabled: true, grace: Duration::from_secs(300), tolerance: Duration::ZERO }
    }
}

/// Which of two otherwise equal machines goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Victim {
    #[default]
    Oldest,
    Newest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RollPolicy {
    /// Roll when the launch settings change. Otherwise only new machines get them.
    pub on_change: bool,
    /// Rounds up.
    pub batch_percent: u8,
    /// How long a batch has to become healthy; the healing grace if unset. With no probes, it must last that long.
    pub grace: Option<Duration>,
    /// Judge a batch by the fleet's probes. Otherwise it only has to last its grace.
    pub use_probes: bool,
    /// The roll halts when less of a batch than this is healthy at the end of its grace.
    pub min_healthy_percent: u8,
    /// Drain the old machines before they end.
    pub drain: bool,
    pub on_failure: OnRollFailure,
}

impl Default for RollPolicy {
    fn default() -> Self {
        Self {
            on_change: false,
            batch_percent: 20,
            grace: None,
            use_probes: true,
            min_healthy_percent: 50,
            drain: true,
            on_failure: OnRollFailure::Halt,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnRollFailure {
    /// Remove the failed batch and wait for a person.
    Halt,
    /// Also take the earlier batches back to the old settings.
    Undo,
}

/// Something that a fleet does by itself, and that can be suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Process {
    Healing,
    /// Exchanging on-demand machines for spot.
    ReturnToSpot,
    /// Replacing a machine on a rebalance hint. A notice is always acted on.
    PreventiveReplacement,
    /// Moving to preferred or cheaper pools.
    ReturnToPreferred,
}
