//! Nodes that exist.

use k8s_openapi::api::core::v1 as core;
use lowtide_model::{Host, Node, Taint, TaintEffect};

use crate::{Invalid, context::name, labels, quantity, selectors};

const CORDON: &str = "node.kubernetes.io/unschedulable";

/// The node, still without its pods.
pub fn node(node: &core::Node) -> Result<Node, Invalid> {
    let name = name(&node.metadata);
    let mut labels = labels::from(&node.metadata.labels);
    labels.insert(labels::NODE_NAME.into(), name.into());

    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let mut taints: Vec<Taint> = taints.map(selectors::taint).collect::<Result<_, _>>()?;
    let cordon = Taint { key: CORDON.into(), value: "".into(), effect: TaintEffect::NoSchedule };
    let cordoned = node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
    if cordoned && !taints.contains(&cordon) {
        taints.push(cordon);
    }

    let offered = node.status.as_ref().map_or(&None, |status| &status.allocatable);
    let mut allocatable = quantity::resources(offered)?;
    let max_pods = allocatable.extended.remove("pods").unwrap_or(0).try_into().unwrap_or(u32::MAX);
    let host = Host { labels, taints, allocatable, max_pods };
    Ok(Node { name: name.into(), host, pods: Vec::new() })
}
