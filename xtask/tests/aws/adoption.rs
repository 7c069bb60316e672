//! Importing an Auto Scaling group, and taking over from it.

use lowtide_client::{api::ImportQuery, kinds::Elastigroup, spec::Resource as _};
use serde_json::{Value, json};

use crate::{
    balancers::{target_group, targets},
    rig::{AMD64_IMAGE, Account, Lowtide, tag},
};

fn query(group: &str) -> ImportQuery {
    ImportQuery { group: group.into(), region: "us-east-1".into(), cloud: None }
}

async fn create_group(account: &Account, mut input: Value) {
    let usual = json!({"AutoScalingGroupName": "web", "MinSize": 2, "MaxSize": 6, "DesiredCapacity": 3,
        "VPCZoneIdentifier": account.subnets.join(","),
        "Tags": [{"Key": "team", "Value": "web", "PropagateAtLaunch": true}, {"Key": "own", "Value": "x", "PropagateAtLaunch": false}]});
    input.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
    account.aws("autoscaling", "CreateAutoScalingGroup", input).await;
}

#[tokio::test]
async fn a_group_is_imported_and_gives_way_one_healthy_machine_at_a_time() {
    let account = Account::open().await;
    let group = target_group(&account, "web", "instance").await;
    let data = json!({"ImageId": AMD64_IMAGE, "InstanceType": "m5.large", "SecurityGroupIds": [account.firewall],
        "UserData": "ZWNobyBoaQo=", "MetadataOptions": {"HttpTokens": "required"},
        "BlockDeviceMappings": [{"DeviceName": "/dev/sdf", "Ebs": {"VolumeSize": 30, "VolumeType": "gp3"}}]});
    account
        .aws(
            "ec2",
            "CreateLaunchTemplate",
            json!({"LaunchTemplateName": "web", "LaunchTemplateData": data}),
        )
        .await;
    let template = json!({"LaunchTemplateName": "web", "Version": "1"});
    create_group(
        &account,
        json!({"LaunchTemplate": template, "TargetGroupARNs": [group], "HealthCheckType": "ELB"}),
    )
    .await;

    let lowtide = Lowtide::start(&account).await;
    let mut properties =
        Value::from(lowtide.client.import_group(&query("web")).await.unwrap().properties);
    assert_eq!(properties["healthCheckType"], "TARGET_GROUP");
    assert_eq!(properties["tags"], json!([{"key": "team", "value": "web"}]));
    account.configure(json!({"registering": ["*"]})).await;
    (properties["desiredCapacity"], properties["minSize"]) = (0.into(), 0.into());
    let id = lowtide.create(Elastigroup::TOKEN, properties).await.unwrap().id;
    lowtide
        .create("lowtide:Options", json!({"resourceId": id, "takeOverFrom": "web"}))
        .await
        .unwrap();
    lowtide.update(&id, json!({"desiredCapacity": 2})).await.unwrap();
    lowtide.trouble(&id, "raise `desiredCapacity`").await;
    lowtide.update(&id, json!({"desiredCapacity": 3})).await.unwrap();
    lowtide
        .until(&id, "it joins", |it| it.status.why.waiting_on.concat().contains("not yet in"))
        .await;
    assert_eq!(
        (
            account.calls("RunInstances").await.len(),
            account.calls("UpdateAutoScalingGroup").await.len()
        ),
        (1, 0)
    );

    account.configure(json!({"registering": []})).await;
    let ours = lowtide.settled(&id).await;
    let sizes: Vec<_> = account
        .calls("UpdateAutoScalingGroup")
        .await
        .iter()
        .map(|it| it["MaxSize"].clone())
        .collect();
    assert_eq!(sizes, [2, 1, 0]);
    assert_eq!(
        (ours.len(), account.instances().await.len(), tag(&ours[0], "team")),
        (3, 3, Some("web"))
    );
    let registered = targets(&account, &group).await;
    assert!(ours.iter().all(|it| registered.contains(&it["InstanceId"])));
    assert!(account.calls("TerminateInstances").await.is_empty());
    let launch = account.calls("RunInstances").await.remove(0);
    assert_eq!(
        (&launch["MetadataOptions"]["HttpTokens"], &launch["UserData"]),
        (&json!("required"), &data["UserData"])
    );
    assert_eq!(launch["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"], 30);
}

#[tokio::test]
async fn a_launch_configuration_is_imported_and_what_is_left_behind_is_said() {
    let account = Account::open().await;
    let input = json!({"LaunchConfigurationName": "web", "ImageId": AMD64_IMAGE, "InstanceType": "c5.large",
        "SecurityGroups": [account.firewall], "BlockDeviceMappings": [{"DeviceName": "/dev/sdf", "Ebs": {"VolumeSize": 9}}]});
    account.aws("autoscaling", "CreateLaunchConfiguration", input).await;
    create_group(&account, json!({"LaunchConfigurationName": "web"})).await;
    let policy = json!({"AutoScalingGroupName": "web", "PolicyName": "up", "AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": 1});
    account.aws("autoscaling", "PutScalingPolicy", policy).await;
    let lowtide = Lowtide::start(&account).await;
    let imported = lowtide.client.import_group(&query("web")).await.unwrap();
    assert_eq!(imported.properties["instanceTypesSpots"], json!(["c5.large"]));
    assert_eq!(imported.properties["ebsBlockDevices"][0]["volumeSize"], 9);
    assert!(imported.notes[0].contains("scaling policies (1)"));
    lowtide.create(Elastigroup::TOKEN, imported.properties.into()).await.unwrap();
    let missing = lowtide.client.import_group(&query("wbe")).await.unwrap_err().to_string();
    assert!(missing.contains("no Auto Scaling group \"wbe\""), "{missing}");
}
