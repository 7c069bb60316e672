//! Target groups that are made for a fleet, one for each size of machine, and weighted by what they hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Split {
    pub rules: Vec<SplitRule>,
    /// A machine's size is its weight in the fleet, not its vCPUs.
    pub by_weight: bool,
    pub keep_empty_groups: bool,
    /// The share of the fleet that must be healthy before the rules' traffic first moves to it.
    pub migration_percent: u8,
    pub network: String,
    pub port: u16,
    pub protocol: String,
    pub protocol_version: Option<String>,
    pub check: GroupCheck,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitRule {
    pub balancer: String,
    pub id: String,
    /// Somebody else's target group, and the percentage that it keeps.
    pub fixed_share: Option<(String, f64)>,
}

/// How a balancer checks its targets. What is unset is left to the cloud.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupCheck {
    pub path: Option<String>,
    pub port: Option<String>,
    pub protocol: Option<String>,
    pub interval_seconds: Option<u32>,
    pub timeout_seconds: Option<u32>,
    pub healthy_after: Option<u32>,
    pub unhealthy_after: Option<u32>,
    pub http_codes: Option<String>,
    pub grpc_codes: Option<String>,
}

impl Split {
    /// What cannot change without new target groups.
    pub fn identity(&self) -> String {
        let version = self.protocol_version.as_deref().unwrap_or_default();
        let Self { network, port, protocol, by_weight, .. } = self;
        format!("{network} {port} {protocol} {version} {by_weight}")
    }
}
