//! Stateful groups and managed instances.

use serde_json::{Value, json};

use crate::samples::{FLEET, INSTANCE, assert_diagnostics, aws, full, kind, local, with};

/// Between them, each property of a managed instance can be changed by itself.
pub fn instances() -> Vec<Value> {
    let task = |when: Value| json!({"scheduledTasks": [with(json!({"taskType": "pause"}), when)]});
    let changes = [
        json!({
            "blockDeviceMappings": [{"deviceName": "b"}], "tags": [{"key": "k"}],
            "networkInterfaces": [{"deviceIndex": "0"}],
            "loadBalancers": [{"type": "TARGET_GROUP", "arn": "arn:group"}],
        }),
        task(json!({"frequency": "daily"})),
        task(json!({"cronExpression": "0 1 * * *"})),
    ];
    changes.map(|changes| with(full(kind(INSTANCE)), changes)).into()
}

#[test]
fn a_managed_instances_faults_are_at_its_own_paths() {
    let faulty = json!({
        "privateIp": "ip", "elasticIp": "ip", "optimizationWindows": ["soon"],
        "blockDeviceMappings": [{"deviceName": "b"}, {"deviceName": "b"}],
        "loadBalancers": [{"type": "CLASSIC"}, {"type": "TARGET_GROUP", "arn": "group"}],
        "deletes": [{"shouldTerminateInstance": false}],
    });
    let found = kind(INSTANCE).check(&with(full(kind(INSTANCE)), faulty)).diagnostics;
    let mut paths: Vec<_> = found.iter().map(|it| it.path.as_str()).collect();
    paths.sort_unstable();
    let expected = [
        "blockDeviceMappings[1].deviceName",
        "deletes[0].shouldTerminateInstance",
        "elasticIp",
        "loadBalancers[0].name",
        "loadBalancers[1].arn",
        "optimizationWindows[0]",
        "privateIp",
    ];
    assert_eq!(paths, expected);
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let check = |properties: Value| kind(FLEET).check(&properties).diagnostics;
    assert_diagnostics(
        &check(local(json!({"persistBlockDevices": true}))),
        "persistBlockDevices: a local machine is a process, with no disks or address to keep",
    );
    let faulty = json!({"persistRootDevice": true, "product": "Windows", "capacityUnit": "weight"});
    let paths: Vec<_> = check(aws(faulty)).into_iter().map(|it| it.path).collect();
    assert_eq!(paths, ["capacityUnit", "persistRootDevice"]);
}
