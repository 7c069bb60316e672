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

messages! {
    #[serde(deny_unknown_fields)]
    pub struct ImportQuery {
        /// The name of an Auto Scaling group.
        pub group: String,
        pub region: String,
        /// The linked cloud that has it, if there are several.
        pub cloud: Option<String>,
    }

    pub struct ImportedGroup {
        /// Those of an Elastigroup that would do the group's work. They include its user data.
        pub properties: serde_json::Map<String, serde_json::Value>,
        /// What a person should know before applying them.
        pub notes: Vec<String>,
    }
}
