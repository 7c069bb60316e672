//! Auto Scaling groups, which sleep at a size of 0.

use lowtide_model::Unit;
use serde_json::json;

use super::{instances, sized};
use crate::{
    aws::client::{Client, Node, service::AUTO_SCALING},
    call::Failure,
    operations,
};

operations! {
    DESCRIBE = AUTO_SCALING.read("DescribeAutoScalingGroups");
    UPDATE = AUTO_SCALING.write("UpdateAutoScalingGroup");
}

pub(super) async fn look(client: &Client, name: &str) -> Result<Vec<Unit>, Failure> {
    let reply = client.call(&DESCRIBE, json!({"AutoScalingGroupNames": [name]})).await?;
    let Some(group) = reply.items("AutoScalingGroups").next() else { return Ok(Vec::new()) };
    let in_service =
        group.items("Instances").filter(|it| it.str("LifecycleState") == Some("InService"));
    let in_service: Vec<_> = in_service.filter_map(|it| it.str("InstanceId")).collect();
    let alive = group.items("Instances").len() as u32;
    let mut unit = sized(name, group.required("DesiredCapacity")?, in_service.len() as u32, alive);
    if !in_service.is_empty() {
        let filters = json!([{"Name": format!("tag:{}", instances::GROUP), "Value": [name]}]);
        let members = instances::describe(client, filters).await?;
        for member in members.iter().map(instances::unit).filter(|it| in_service.contains(&&*it.id))
        {
            unit.addresses.extend(member.addresses);
            unit.machines.extend(member.machines);
        }
    }
    Ok(vec![unit])
}

pub(super) async fn resize(client: &Client, name: &str, sizes: [u32; 3]) -> Result<Node, Failure> {
    let [min, desired, max] = sizes;
    let input = json!({"AutoScalingGroupName": name, "MinSize": min, "DesiredCapacity": desired, "MaxSize": max});
    client.call(&UPDATE, input).await
}
