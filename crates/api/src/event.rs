//! The record of what happened.

use lowtide_model::{Event, ResourceId};

messages! {
    pub struct EventRecord {
        /// Grows with each event.
        pub seq: u64,
        pub resource: ResourceId,
        /// The resource's `stack/name`, or its name outside a stack.
        pub label: String,
        #[serde(flatten)]
        pub event: Event,
    }

    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct EventQuery {
        pub resource: Option<ResourceId>,
        pub stack: Option<String>,
        /// Return the earliest events after this cursor. Without it, the latest events are returned.
        pub after: Option<u64>,
        /// 100 by default, and at most 1000.
        pub limit: Option<u32>,
        /// If there are no events, wait this long for one. At most 60.
        pub wait_seconds: Option<u64>,
    }

    pub struct EventPage {
        /// Oldest first.
        pub events: Vec<EventRecord>,
        /// Pass it as `after` to follow on from this page.
        pub cursor: u64,
    }
}
