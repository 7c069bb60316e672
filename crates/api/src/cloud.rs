//! Checking linked clouds.

messages! {
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct CloudQuery {
        /// Only the cloud of this name.
        pub name: Option<String>,
        /// A region to check besides those that have fleets.
        pub region: Option<String>,
    }

    pub struct CloudReports {
        pub clouds: Vec<CloudReport>,
    }

    pub struct CloudReport {
        pub name: String,
        pub trials: Vec<CloudTrial>,
        /// The least that its credentials must be allowed, in the cloud's own policy language.
        pub policy: String,
    }

    /// One thing that was tried, with no effect on the account.
    pub struct CloudTrial {
        pub region: String,
        pub what: String,
        /// Absent if it worked.
        pub problem: Option<String>,
    }
}
