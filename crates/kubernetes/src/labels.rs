//! The names of labels and annotations.

use std::collections::BTreeMap;

use lowtide_model::Labels;

pub const ARCHITECTURE: &str = "kubernetes.io/arch";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const OLD_REGION: &str = "failure-domain.beta.kubernetes.io/region";
pub const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
/// Stands in for the field `metadata.name`, which node affinity can match. No real label has a colon.
pub const NODE_NAME: &str = "field:metadata.name";

pub fn from(labels: &Option<BTreeMap<String, String>>) -> Labels {
    labels.iter().flatten().map(|(key, value)| (key.into(), value.into())).collect()
}
