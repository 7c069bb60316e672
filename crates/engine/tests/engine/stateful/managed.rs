//! Managed instances, and stateful fleets on a schedule.

use lowtide_api::Declaration;
use lowtide_model::{AssetKind, Lifecycle};
use serde_json::{Value, json};

use super::{DATA, group, life::Scene, link};
use crate::rig::files::declare;

/// The rig's clock starts at 08:00 UTC.
fn instance(changes: Value) -> [Declaration; 2] {
    let usual = json!({
        "region": "us-east-1", "imageId": "image", "instanceTypes": ["small", "medium"],
        "persistBlockDevices": true, "persistRootDevice": true, "drainingTimeout": 10,
        "blockDeviceMappings": [{"deviceName": DATA, "ebs": {"deleteOnTermination": true}}],
    });
    [link(), declare("web", "spotinst:aws:ManagedInstance", usual, changes)]
}

#[tokio::test]
async fn its_action_runs_whenever_it_changes_and_its_disks_go_only_when_it_says() {
    let mut scene = Scene::of(instance(json!({"preferredType": "large"}))).await;
    assert_eq!(scene.rig.only_machine().pool.instance_type.as_str(), "large");
    let cloud = scene.rig.world.cloud.clone();
    for (action, alive, launches) in [("pause", 0, 1), ("resume", 1, 2), ("recycle", 1, 3)] {
        scene.rig.apply(instance(json!({"managedInstanceAction": {"type": action}}))).await;
        scene.run(600).await;
        assert_eq!((cloud.alive().len(), cloud.launches().len()), (alive, launches), "{action}");
    }
    let changes = json!({"lifeCycle": "on_demand", "deletes": [{"shouldDeleteSnapshots": true}]});
    scene.rig.apply(instance(changes)).await;
    scene.run(600).await;
    assert_eq!(scene.rig.only_machine().lifecycle, Lifecycle::OnDemand);
    scene.rig.destroy_web().await;
    assert_eq!([AssetKind::Disk, AssetKind::Snapshot].map(|kind| scene.rig.count(kind)), [2, 0]);
}

#[tokio::test]
async fn its_schedule_holds_from_the_start() {
    let task = |verb, cron| json!({"taskType": verb, "cronExpression": cron});
    let tasks =
        [task("pause", "0 7 * * *"), task("resume", "15 8 * * *"), task("recycle", "25 8 * * *")];
    let mut scene = Scene::of(instance(json!({"scheduledTasks": tasks}))).await;
    for launches in 0..3 {
        assert_eq!(scene.rig.world.cloud.launches().len(), launches);
        scene.run(600).await;
    }
}

#[tokio::test]
async fn a_group_is_resized_and_recycled_on_schedule() {
    let tasks = json!([
        {"taskType": "statefulUpdateCapacity", "startTime": "2027-01-15T08:12:00Z", "targetCapacity": "2"},
        {"taskType": "statefulRecycle", "cronExpression": "25 8 * * *"},
    ]);
    let mut scene = Scene::of(group(json!({"scheduledTasks": tasks}))).await;
    scene.run(600).await;
    assert_eq!(scene.rig.web().serving, 2);
    assert_eq!(scene.run(1500).await, 1);
    assert_eq!((scene.rig.world.cloud.launches().len(), scene.rig.web().serving), (4, 2));
}
