//! What the demo has seen so far.

use std::{collections::BTreeSet, net::SocketAddr, time::Duration};

use lowtide_api::{EventRecord, MachineStatus, Resource};
use lowtide_model::{Lifecycle, MachineId, Phase, Slumber, Time, Zone};

use super::traffic::Tally;

#[derive(Clone, Copy)]
pub enum Stage {
    Start,
    Notice,
    ZoneLost,
    Fallback,
    Return,
    Sleep,
    Wake,
}

impl Stage {
    pub const ALL: [Self; 7] = [
        Self::Start,
        Self::Notice,
        Self::ZoneLost,
        Self::Fallback,
        Self::Return,
        Self::Sleep,
        Self::Wake,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Start => "Start a fleet on spot machines",
            Self::Notice => "Lose two machines, with notice",
            Self::ZoneLost => "Lose a whole zone, without notice",
            Self::Fallback => "Lose all spot, use on-demand",
            Self::Return => "Return to spot when it comes back",
            Self::Sleep => "Sleep when the traffic stops",
            Self::Wake => "Wake on the next request",
        }
    }
}

pub struct Scene {
    pub address: SocketAddr,
    pub began: Time,
    pub fleet: Resource,
    pub events: Vec<EventRecord>,
    pub tally: Tally,
    /// The requests served by the end of each second.
    pub served_by_second: Vec<u64>,
    pub zones: BTreeSet<Zone>,
    pub zones_without_spot: BTreeSet<Zone>,
    /// Every machine that the cloud was told to take.
    pub victims: BTreeSet<MachineId>,
    /// How each finished stage went.
    pub results: Vec<String>,
}

impl Scene {
    pub fn age(&self) -> Duration {
        Time::now().since(self.began)
    }

    pub fn record(&mut self, tally: Tally) {
        let second = self.age().as_secs() as usize;
        self.served_by_second.resize(second, tally.served);
        self.tally = tally;
    }

    pub fn machines(&self) -> &[MachineStatus] {
        self.fleet.status.fleet.as_ref().map_or(&[], |fleet| &fleet.machines)
    }

    pub fn slumber(&self) -> Slumber {
        self.fleet.status.sleep.as_ref().map(|sleep| sleep.state).unwrap_or_default()
    }

    /// At its target, with no machine coming or going, and none of the victims left.
    pub fn is_whole(&self) -> bool {
        let is_staying = |machine: &MachineStatus| {
            machine.phase == Phase::Serving
                && machine.machine.as_ref().is_some_and(|id| !self.victims.contains(id))
        };
        let fleet = self.fleet.status.fleet.as_ref();
        self.slumber() == Slumber::Awake
            && fleet.is_some_and(|fleet| fleet.target > 0 && fleet.serving >= fleet.target)
            && self.machines().iter().all(is_staying)
    }

    pub fn is_wholly(&self, lifecycle: Lifecycle) -> bool {
        self.is_whole() && self.machines().iter().all(|machine| machine.lifecycle == lifecycle)
    }

    /// For how long the fleet has slept, once its machines have ended.
    pub fn slept(&self) -> Option<Duration> {
        let since = self.fleet.status.sleep.as_ref()?.since?;
        let is_asleep = self.slumber() == Slumber::Asleep && self.machines().is_empty();
        is_asleep.then(|| Time::now().since(since))
    }

    /// The zone with the most spot machines.
    pub fn busiest_zone(&self) -> Option<Zone> {
        let spot = |zone: &&Zone| {
            let there = self.machines().iter().filter(|machine| machine.pool.zone == **zone);
            there.filter(|machine| machine.lifecycle == Lifecycle::Spot).count()
        };
        self.zones.iter().max_by_key(spot).cloned()
    }
}
