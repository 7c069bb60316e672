//! Things that a person asks for once.

use lowtide_model::{MachineId, Posture, ResourceId, SeatId, SeatVerb, Zone};

messages! {
    /// Replaces a fleet's machines in batches, or resumes a roll that halted.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct Roll {
        /// From 1 to 100. The fleet's own setting by default.
        pub batch_percent: Option<u8>,
    }

    /// Pauses, resumes, recycles or deallocates a fleet's stateful instances.
    #[serde(deny_unknown_fields)]
    pub struct SeatAction {
        pub verb: SeatVerb,
        /// All of them by default, recycled a few at a time. To deallocate, it is required.
        pub instance: Option<SeatId>,
    }

    /// Keeps a rule's target awake or asleep, whatever its schedules and its traffic.
    #[serde(deny_unknown_fields)]
    pub struct Keep {
        pub posture: Posture,
        /// For how long, from now.
        pub seconds: u64,
    }

    /// Takes spot machines of the local cloud away, as a real cloud would.
    #[serde(deny_unknown_fields)]
    pub struct Interrupt {
        pub victims: Victims,
        /// The warning that they get. The cloud's usual notice by default.
        pub notice_seconds: Option<f64>,
        /// How long their pools then refuse spot launches. By default they do not.
        pub outage_seconds: Option<f64>,
    }

    #[serde(deny_unknown_fields)]
    pub enum Victims {
        /// One machine, by its id or its member's.
        Machine(String),
        /// This many of a fleet's spot machines.
        Fleet { id: ResourceId, count: u32 },
        /// Every spot machine in a zone.
        Zone(Zone),
    }

    pub struct Interrupted {
        /// The machines that were given notice.
        pub machines: Vec<MachineId>,
    }
}
