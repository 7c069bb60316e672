//! EC2 instances, by id or by tags.

use lowtide_model::{Os, Posture, Unit};
use serde_json::{Value, json};

use crate::{
    aws::{
        client::{Client, Node, service::EC2},
        ec2::{DESCRIBE_INSTANCES, Instance, tags},
    },
    call::Failure,
    operations,
};

operations! {
    START = EC2.write("StartInstances");
    STOP = EC2.write("StopInstances");
}

/// A group or a fleet would replace a member that is stopped, and its disks would be lost.
const KEEPERS: [&str; 3] = [GROUP, "aws:ec2spot:fleet-request-id", tags::INSTALLATION];
pub(super) const GROUP: &str = "aws:autoscaling:groupName";

pub(super) async fn look(
    client: &Client,
    ids: &[String],
    tags: &[(String, String)],
    zones: &[String],
) -> Result<Vec<Unit>, Failure> {
    if ids.is_empty() && tags.is_empty() {
        return Ok(Vec::new());
    }
    let lists = [("instance-id", ids), ("availability-zone", zones)];
    let lists = lists.into_iter().filter(|(_, values)| !values.is_empty());
    let filters = lists.map(|(name, values)| json!({"Name": name, "Value": values})).chain(
        tags.iter().map(|(key, value)| json!({"Name": format!("tag:{key}"), "Value": [value]})),
    );
    let mut found = describe(client, filters.collect()).await?;
    // To EC2, `*` and `?` in a filter are wildcards.
    found.retain(|it| tags.iter().all(|(key, value)| it.tags.get(key) == Some(value)));
    found.retain(|it| KEEPERS.iter().all(|key| !it.tags.contains_key(*key)));
    Ok(found.iter().map(unit).collect())
}

/// Those that have not been terminated.
pub(super) async fn describe(client: &Client, filters: Value) -> Result<Vec<Instance>, Failure> {
    let read =
        |it: &Node| it.items("instancesSet").map(Instance::read).collect::<Result<Vec<_>, _>>();
    let pages =
        client.list(&DESCRIBE_INSTANCES, json!({"Filter": filters}), "reservationSet", read);
    Ok(pages.await.complete()?.into_iter().flatten().filter(Instance::is_live).collect())
}

pub(super) fn unit(Instance { machine, state, os, .. }: &Instance) -> Unit {
    let heading = if state.starts_with("stop") { Posture::Asleep } else { Posture::Awake };
    let mut unit =
        Unit::new(machine.id.as_str(), heading, ["running", "stopped"].contains(&&**state));
    if unit.is(Posture::Awake) {
        unit.addresses.extend(machine.address);
        // The market's prices are those of Linux.
        unit.machines
            .extend((*os == Some(Os::Linux)).then(|| (machine.pool.clone(), machine.lifecycle)));
    }
    unit
}

pub(super) async fn switch(client: &Client, id: &str, to: Posture) -> Result<Node, Failure> {
    client
        .call(if to == Posture::Awake { &START } else { &STOP }, json!({"InstanceId": [id]}))
        .await
}
