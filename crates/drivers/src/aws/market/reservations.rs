//! Reserved instances.

use lowtide_model::{Commitment, CommitmentKind, InstanceType, Os, Zone};
use serde_json::json;

use super::Types;
use crate::{
    aws::{
        client::{Client, Node, service::EC2},
        ec2::{filter, os},
    },
    call::Failure,
    operations,
};

operations! {
    DESCRIBE = EC2.read("DescribeReservedInstances");
}

/// Those for one zone come first, as AWS applies them.
pub(super) async fn read(client: &Client, types: &Types) -> Result<Vec<Commitment>, Failure> {
    let input = json!({"Filter": [filter("state", &["active"])]});
    let listed =
        client.list(&DESCRIBE, input, "reservedInstancesSet", |it| Ok(commitment(it, types)));
    let mut commitments: Vec<_> = listed.await.complete()?.into_iter().flatten().collect();
    commitments.sort_by_key(|commitment| commitment.zone.is_none());
    Ok(commitments)
}

fn commitment(node: &Node, types: &Types) -> Option<Commitment> {
    node.str("instanceTenancy").filter(|tenancy| *tenancy == "default")?;
    let (reserved, os) =
        (InstanceType::new(node.str("instanceType")?), os(node.str("productDescription")?)?);
    let zone = node.str("availabilityZone").map(Zone::new);
    // A regional reservation for Linux pays for any size of its family, except where there are accelerators.
    let is_flexible = zone.is_none()
        && os == Os::Linux
        && !["g", "gr", "inf", "p"].contains(&reserved.category());
    let (each, draws) = match units(&reserved).filter(|_| is_flexible) {
        None => (1, [(reserved, 1)].into()),
        Some(each) => {
            let family = types.keys().filter(|name| name.family() == reserved.family());
            (each, family.filter_map(|name| Some((name.clone(), units(name)?))).collect())
        }
    };
    let amount = each * u64::from(node.get::<u32>("instanceCount")?);
    Some(Commitment { kind: CommitmentKind::Reservation, os, zone, draws, amount })
}

/// A size in nanos.
fn units(name: &InstanceType) -> Option<u64> {
    let size = name.as_str().split_once('.')?.1;
    match ["nano", "micro", "small", "medium", "large", "xlarge"].iter().position(|it| *it == size)
    {
        Some(step) => Some(1 << step),
        None => Some(32 * u64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?)),
    }
}
