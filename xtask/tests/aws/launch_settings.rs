//! From an Elastigroup's properties to what EC2 is asked for.

use serde_json::{Value, json};

use crate::rig::{AMD64_IMAGE, ARM64_IMAGE, Account, Lowtide, eventually, tag};

/// `echo hi`, compressed.
const GZIP: &str = "H4sIAAAAAAACA0tNzshXyMgEACDaHfkHAAAA";

#[tokio::test]
async fn every_setting_reaches_ec2() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let volume = json!({"AvailabilityZone": "us-east-1b", "Size": 1});
    let volume = account.aws("ec2", "CreateVolume", volume).await;
    let snapshot =
        account.aws("ec2", "CreateSnapshot", json!({"VolumeId": volume["VolumeId"]})).await;
    account.aws("iam", "CreateInstanceProfile", json!({"InstanceProfileName": "web"})).await;
    let grows = |resource, base, each| json!({"resource": resource, "baseSize": base, "sizePerResourceUnit": each});
    let id = lowtide
        .fleet(json!({
            "region": null,
            "subnetIds": null,
            "availabilityZones": [format!("us-east-1b:{}:rack", account.subnets[1])],
            "instanceTypesSpots": ["t3.medium"],
            "product": "Linux/UNIX (Amazon VPC)",
            "userData": GZIP,
            "iamInstanceProfile": "web",
            "keyName": "ops",
            "ebsOptimized": true,
            "enableMonitoring": true,
            "placementTenancy": "dedicated",
            "cpuCredits": "standard",
            "cpuOptions": {"threadsPerCore": 1},
            "metadataOptions": {"httpTokens": "required", "httpPutResponseHopLimit": 2, "instanceMetadataTags": "enabled"},
            "ebsBlockDevices": [
                {"deviceName": "/dev/xvdb", "volumeType": "GP3", "volumeSize": 20, "iops": 3000, "throughput": 200,
                    "snapshotId": snapshot["SnapshotId"], "encrypted": false, "deleteOnTermination": false},
                {"deviceName": "/dev/xvdc", "kmsKeyId": "alias/aws/ebs",
                    "dynamicVolumeSize": grows("CPU", 50, 20), "dynamicIops": grows("MEMORY", 3000, 100)},
            ],
            "ephemeralBlockDevices": [{"deviceName": "/dev/xvdd", "virtualName": "ephemeral0"}],
            "networkInterfaces": [{"deviceIndex": "0", "description": "front", "associatePublicIpAddress": true,
                "associateIpv6Address": true, "secondaryPrivateIpAddressCount": "2", "deleteOnTermination": false}],
            "tags": [{"key": "team", "value": "a&b <c>"}],
            "resourceTagSpecifications": [{"shouldTagVolumes": true}],
        }))
        .await;
    assert_eq!(tag(&lowtide.settled(&id).await[0], "team"), Some("a&b <c>"));

    let mut sent = account.calls("RunInstances").await.remove(0);
    let tagged = sent["TagSpecifications"].take();
    let tagged = tagged.as_array().unwrap().iter();
    assert!(tagged.clone().all(|it| tag(it, "lowtide:fleet") == Some(id.as_str())));
    let tagged: Vec<_> = tagged
        .map(|it| (it["ResourceType"].as_str().unwrap(), tag(it, "team").is_some()))
        .collect();
    assert_eq!(
        tagged,
        [
            ("instance", true),
            ("volume", true),
            ("network-interface", false),
            ("spot-instances-request", true)
        ]
    );
    sent.as_object_mut().unwrap().retain(|name, value| name != "ClientToken" && !value.is_null());
    let spot = json!({"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"});
    assert_eq!(
        sent,
        json!({
            "MinCount": 1,
            "MaxCount": 1,
            "ImageId": AMD64_IMAGE,
            "InstanceType": "t3.medium",
            "InstanceMarketOptions": {"MarketType": "spot", "SpotOptions": spot},
            "InstanceInitiatedShutdownBehavior": "terminate",
            "Placement": {"AvailabilityZone": "us-east-1b", "GroupName": "rack", "Tenancy": "dedicated"},
            "UserData": GZIP,
            "IamInstanceProfile": {"Name": "web"},
            "KeyName": "ops",
            "EbsOptimized": true,
            "Monitoring": {"Enabled": true},
            "CreditSpecification": {"CpuCredits": "standard"},
            "CpuOptions": {"CoreCount": 1, "ThreadsPerCore": 1},
            "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 2, "InstanceMetadataTags": "enabled"},
            "BlockDeviceMappings": [
                {"DeviceName": "/dev/xvdb", "Ebs": {"VolumeType": "gp3", "VolumeSize": 20, "Iops": 3000, "Throughput": 200,
                    "SnapshotId": snapshot["SnapshotId"], "Encrypted": false, "DeleteOnTermination": false}},
                {"DeviceName": "/dev/xvdc", "Ebs": {"VolumeSize": 90, "Iops": 3400, "Encrypted": true,
                    "KmsKeyId": "alias/aws/ebs", "DeleteOnTermination": true}},
                {"DeviceName": "/dev/xvdd", "VirtualName": "ephemeral0"},
            ],
            "NetworkInterfaces": [{"DeviceIndex": 0, "Description": "front", "SubnetId": account.subnets[1],
                "Groups": [account.firewall], "AssociatePublicIpAddress": true, "Ipv6AddressCount": 1,
                "SecondaryPrivateIpAddressCount": 2, "DeleteOnTermination": false}],
        })
    );
}

#[tokio::test]
async fn images_subnets_and_requirements_narrow_what_is_bought() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let both = json!([{"images": [{"id": AMD64_IMAGE}, {"id": ARM64_IMAGE}]}]);
    let types = json!(["m6g.large", "m5.large"]);
    let needs = json!([{"requiredVcpuMaximum": 4, "requiredMemoryMinimum": 16, "excludedInstanceFamilies": ["r"]}]);
    let cases = [
        (
            json!({"instanceTypesSpots": types, "cpuCredits": "unlimited"}),
            ["m5.large", AMD64_IMAGE, "us-east-1a"],
        ),
        (
            json!({"instanceTypesSpots": types, "imageId": null, "images": both}),
            ["m6g.large", ARM64_IMAGE, "us-east-1a"],
        ),
        (json!({"subnetIds": [account.subnets[2]]}), ["c5.large", AMD64_IMAGE, "us-east-1c"]),
        (
            json!({"instanceTypesSpots": null, "resourceRequirements": needs}),
            ["m5.xlarge", AMD64_IMAGE, "us-east-1a"],
        ),
    ];
    let mut fleets = Vec::new();
    for (changes, expected) in cases {
        fleets.push((lowtide.fleet(changes).await, expected));
    }
    for (id, expected) in fleets {
        let it = &lowtide.settled(&id).await[0];
        assert_eq!(
            [&it["InstanceType"], &it["ImageId"], &it["Placement"]["AvailabilityZone"]],
            expected
        );
    }
    assert_eq!(account.calls("RunInstances").await.len(), 4);
    for (read, count) in [("DescribeImages", 2), ("DescribeSubnets", 3), ("GetProducts", 1)] {
        assert_eq!(account.calls(read).await.len(), count, "{read}");
    }
}

#[tokio::test]
async fn a_given_address_or_interface_is_used() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let subnet = &account.subnets[0];
    let made = account.aws("ec2", "CreateNetworkInterface", json!({"SubnetId": subnet})).await;
    let (interface, address) = (
        &made["NetworkInterface"]["NetworkInterfaceId"],
        &made["NetworkInterface"]["PrivateIpAddress"],
    );
    let free = format!("{}.200", address.as_str().unwrap().rsplit_once('.').unwrap().0).into();
    for (name, given, expected) in
        [("networkInterfaceId", interface, address), ("privateIpAddress", &free, &free)]
    {
        let interfaces = json!([{"deviceIndex": 0, name: given}]);
        let id = lowtide
            .fleet(json!({"maxSize": 1, "subnetIds": [subnet], "networkInterfaces": interfaces}))
            .await;
        assert_eq!(lowtide.settled(&id).await[0]["PrivateIpAddress"], *expected);
    }
}

#[tokio::test]
async fn changed_tags_reach_running_machines_and_spare_those_of_others() {
    let account = Account::open().await;
    let lowtide = Lowtide::start(&account).await;
    let id = lowtide
        .fleet(json!({
            "tags": [{"key": "team", "value": "a"}, {"key": "old", "value": "x"}],
            "resourceTagSpecifications": [{"shouldTagVolumes": true}],
            "updatePolicy": {"shouldRoll": true, "autoApplyTags": true},
        }))
        .await;
    let instance = lowtide.settled(&id).await.remove(0);
    let foreign = json!({"Resources": [instance["InstanceId"]], "Tags": [{"Key": "backup", "Value": "daily"}]});
    account.aws("ec2", "CreateTags", foreign).await;
    lowtide.update(&id, json!({"tags": [{"key": "team", "value": "b"}]})).await.unwrap();

    let retagged = eventually("new tags", async || {
        account.instances().await.pop().filter(|it| tag(it, "team") == Some("b"))
    })
    .await;
    let tags = |it: &Value| ["team", "old", "backup"].map(|key| tag(it, key).map(str::to_owned));
    assert_eq!(tags(&retagged), [Some("b".into()), None, Some("daily".into())]);
    let volume = json!({"VolumeIds": [instance["BlockDeviceMappings"][0]["Ebs"]["VolumeId"]]});
    let volume = &account.aws("ec2", "DescribeVolumes", volume).await["Volumes"][0];
    assert_eq!(tags(volume), [Some("b".into()), None, None]);
    lowtide.settled(&id).await;
    assert_eq!(account.calls("RunInstances").await.len(), 1);
}
