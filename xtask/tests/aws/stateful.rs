//! Volumes and addresses that outlive their instances.

use lowtide_client::api::SeatAction;
use lowtide_model::{ResourceId, SeatVerb};
use serde_json::{Value, json};

use crate::rig::{Account, Fault, Lowtide, eventually, tag};

const DATA: &str = "/dev/xvdb";

fn keeping(mut changes: Value) -> Value {
    changes["ebsBlockDevices"] =
        json!([{"deviceName": DATA, "volumeSize": 20, "volumeType": "gp3"}]);
    changes["persistBlockDevices"] = true.into();
    changes["healthCheckGracePeriod"] = 0.into();
    changes
}

fn volume_at<'a>(instance: &'a Value, device: &str) -> &'a Value {
    let mut mappings = instance["BlockDeviceMappings"].as_array().unwrap().iter();
    &mappings.find(|it| it["DeviceName"] == device).unwrap()["Ebs"]["VolumeId"]
}

/// What has a seat's tag, of `Volumes`, `Snapshots`, `Images` or `NetworkInterfaces`.
async fn kept(account: &Account, kind: &str, fleet: &ResourceId) -> Vec<Value> {
    let filters = json!({"Filters": [{"Name": "tag:lowtide:fleet", "Values": [fleet]}]});
    let reply = account.aws("ec2", &format!("Describe{kind}"), filters).await;
    let is_kept = |it: &&Value| it.to_string().contains("lowtide:seat");
    reply[kind].as_array().unwrap().iter().filter(is_kept).cloned().collect()
}

/// Takes the machine back, and gives it with its successor.
async fn interrupt(account: &Account, lowtide: &Lowtide<'_>, id: &ResourceId) -> [Value; 2] {
    let old = lowtide.settled(id).await.remove(0);
    account.control("reclaim", &old["InstanceId"]).await;
    lowtide.event("was taken back").await;
    [old, lowtide.settled(id).await.remove(0)]
}

#[tokio::test]
async fn a_volume_and_an_address_move_to_the_successor_and_outlive_the_fleet() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let subnet = json!({"SubnetIds": [account.subnets[1]]});
    let subnet = account.aws("ec2", "DescribeSubnets", subnet).await["Subnets"][0].take();
    let address = subnet["CidrBlock"].as_str().unwrap().replace(".0/24", ".77");
    let changes =
        json!({"blockDevicesMode": "reattach", "persistPrivateIp": true, "privateIps": [address]});
    let id = lowtide.fleet(keeping(changes)).await;
    account.inject(Fault::lost_reply("AttachVolume").times(1)).await;

    let [old, new] = interrupt(&account, &lowtide, &id).await;
    assert_ne!(old["InstanceId"], new["InstanceId"]);
    assert_eq!(volume_at(&old, DATA), volume_at(&new, DATA));
    assert_eq!([&old["PrivateIpAddress"], &new["PrivateIpAddress"]], [&address; 2]);
    assert!(account.calls("CreateSnapshot").await.is_empty());

    lowtide.destroy(&id).await;
    assert_eq!(kept(&account, "Volumes", &id).await[0]["VolumeId"], *volume_at(&old, DATA));
    assert_eq!(kept(&account, "NetworkInterfaces", &id).await.len(), 1);
}

#[tokio::test]
async fn root_and_data_are_copied_within_the_least_policy_and_deleted_when_asked() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let changes = json!({
        "persistRootDevice": true, "persistPrivateIp": true,
        "tags": [{"key": "team", "value": "data"}],
        "resourceTagSpecifications": [{"shouldTagSnapshots": true, "shouldTagAmis": true}],
        "statefulDeallocation": {
            "shouldDeleteImages": true, "shouldDeleteSnapshots": true,
            "shouldDeleteVolumes": true, "shouldDeleteNetworkInterfaces": true,
        },
    });
    let id = lowtide.fleet(keeping(changes)).await;
    let policy =
        lowtide.client.check_clouds(&<_>::default()).await.unwrap().clouds.remove(0).policy;
    account.configure(json!({"policy": serde_json::from_str::<Value>(&policy).unwrap()})).await;

    let [old, new] = interrupt(&account, &lowtide, &id).await;
    assert_eq!(old["PrivateIpAddress"], new["PrivateIpAddress"]);
    let launch = account.calls("RunInstances").await.pop().unwrap();
    let image = account.calls("RegisterImage").await.pop().unwrap();
    assert_ne!(launch["ImageId"], old["ImageId"]);
    assert_eq!(tag(&image["TagSpecifications"][0], "team"), Some("data"));
    let snapshots = kept(&account, "Snapshots", &id).await;
    for (call, device) in [(&launch, DATA), (&image, old["RootDeviceName"].as_str().unwrap())] {
        let mut mappings = call["BlockDeviceMappings"].as_array().unwrap().iter();
        let used = &mappings.find(|it| it["DeviceName"] == device).unwrap()["Ebs"]["SnapshotId"];
        let snapshot = snapshots.iter().find(|it| it["SnapshotId"] == *used).unwrap();
        assert_eq!(snapshot["VolumeId"], *volume_at(&old, device));
        assert_eq!(tag(snapshot, "team"), Some("data"));
    }
    eventually("the old volumes and the image go", async || {
        let volumes = kept(&account, "Volumes", &id).await;
        (volumes.len() == 2 && kept(&account, "Images", &id).await.is_empty()).then_some(())
    })
    .await;

    lowtide.destroy(&id).await;
    for kind in ["Volumes", "Snapshots", "Images", "NetworkInterfaces"] {
        assert_eq!(kept(&account, kind, &id).await, [] as [Value; 0]);
    }
}

#[tokio::test]
async fn a_paused_instance_resumes_after_a_restart_and_only_on_a_whole_listing() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let id = lowtide.fleet(keeping(json!({"blockDevicesMode": "reattach"}))).await;
    let old = lowtide.settled(&id).await.remove(0);
    let all = |verb| SeatAction { verb, instance: None };
    lowtide.client.act_on_stateful(&id, &all(SeatVerb::Pause)).await.unwrap();
    assert!(lowtide.settled(&id).await.is_empty());

    account.inject(Fault::error("DescribeSnapshots", 403, "UnauthorizedOperation")).await;
    let lowtide = lowtide.restart().await;
    lowtide.client.act_on_stateful(&id, &all(SeatVerb::Resume)).await.unwrap();
    lowtide.trouble(&id, "ec2:DescribeSnapshots").await;
    assert!(account.instances().await.is_empty());
    account.heal().await;
    assert_eq!(volume_at(&lowtide.settled(&id).await[0], DATA), volume_at(&old, DATA));
}
