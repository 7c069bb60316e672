//! Work that needs a place on a node: a Kubernetes pod, or another scheduler's task.

use std::{fmt, net::IpAddr, sync::Arc};

use smol_str::SmolStr;

use crate::{AnyOf, Host, Labels, Resources, Selector, Toleration};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub name: SmolStr,
    /// Replicas should share one: it saves memory, and the packer looks at it once.
    pub spec: Arc<PodSpec>,
}

/// All that decides where a pod may run. Preferences are left out, since they never keep a pod waiting.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    pub namespace: Arc<Namespace>,
    pub labels: Labels,
    /// What the scheduler sets aside for the whole pod.
    pub requests: Resources,
    pub nodes: NodeFilter,
    /// Must run near a pod that matches all of these.
    pub affinity: Vec<PodTerm>,
    /// Must not run near a pod that matches any of these, nor such a pod near it.
    pub anti_affinity: Vec<PodTerm>,
    pub spread: Vec<Spread>,
    pub host_ports: Vec<HostPort>,
    pub mobility: Mobility,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Namespace {
    pub name: SmolStr,
    pub labels: Labels,
}

/// The nodes that a pod accepts, whatever else runs on them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeFilter {
    pub selector: Selector,
    pub affinity: Option<AnyOf>,
    /// For each volume, the nodes that can reach it.
    pub volumes: Vec<AnyOf>,
    pub tolerations: Vec<Toleration>,
}

impl NodeFilter {
    pub fn accepts(&self, host: &Host) -> bool {
        self.selects(host)
            && self.tolerates(host)
            && self.volumes.iter().all(|reach| reach.matches(&host.labels))
    }

    /// Whether the selector and the node affinity match.
    pub fn selects(&self, host: &Host) -> bool {
        self.selector.matches(&host.labels)
            && self.affinity.as_ref().is_none_or(|terms| terms.matches(&host.labels))
    }

    pub fn tolerates(&self, host: &Host) -> bool {
        !host.taints.iter().any(|taint| taint.repels(&self.tolerations))
    }
}

/// What becomes of a pod when its node is to go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mobility {
    #[default]
    Movable,
    /// Must not be evicted to save money, for this reason. It still needs a place if its node is lost.
    Pinned(SmolStr),
    /// Belongs to its node, and ends with it.
    Daemon,
    /// Is shutting down. It holds its resources, but no longer counts towards a spread.
    Terminating,
}

impl Mobility {
    pub fn outlives_node(&self) -> bool {
        matches!(self, Self::Movable | Self::Pinned(_))
    }
}

/// What "near" means: the same node, or nodes that agree on a label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TopologyKey {
    Host,
    Label(SmolStr),
}

impl fmt::Display for TopologyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Label(key) => f.write_str(key),
        }
    }
}

/// Other pods, to be near or away from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub key: TopologyKey,
    pub selector: Selector,
    pub namespaces: Vec<SmolStr>,
    /// Further namespaces, by their labels.
    pub namespace_selector: Option<Selector>,
}

impl PodTerm {
    pub fn matches(&self, pod: &PodSpec) -> bool {
        let by_label = |selector: &Selector| selector.matches(&pod.namespace.labels);
        (self.namespaces.contains(&pod.namespace.name)
            || self.namespace_selector.as_ref().is_some_and(by_label))
            && self.selector.matches(&pod.labels)
    }
}

/// Keeps the selected pods of the pod's own namespace even across the values of a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub key: TopologyKey,
    pub selector: Selector,
    /// How far a domain may be ahead of the emptiest.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest is taken to hold nothing.
    pub min_domains: u32,
    /// Leaves out the nodes that the pod's selector and node affinity reject.
    pub honours_affinity: bool,
    /// Leaves out the nodes whose taints the pod does not tolerate.
    pub honours_taints: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: SmolStr,
    /// `None` for every address of the node.
    pub address: Option<IpAddr>,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && self.address.zip(other.address).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol)
    }
}
