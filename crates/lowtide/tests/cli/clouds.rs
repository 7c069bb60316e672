//! Linking a cloud, short of reaching one. The AWS rig goes on from here.

use serde_json::Value;

use crate::rig::{Rig, assert_has};

#[test]
fn the_manuals_example_is_valid() {
    let manual = include_str!("../../../../docs/aws.md").replace("\r\n", "\n");
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let rig = Rig::without_server();
    rig.write("shop.yaml", example);
    rig.ok("validate -f shop.yaml");
}

/// A profile is used alone, so nothing looks for an instance's metadata service.
#[test]
fn a_check_names_what_fails_and_still_prints_the_policy() {
    let rig = Rig::start();
    assert_has(&rig.fails("cloud check").err, &["no cloud is linked"]);
    rig.apply(
        "name: shop\nresources:\n  prod:\n    type: lowtide:Cloud\n    properties:\n      \
         {profile: no-such-profile, endpoint: 'http://127.0.0.1:1'}\n",
    );
    let failed = rig.fails("cloud check prod");
    assert_has(&failed.out, &["signing in", "profile `no-such-profile`", "ec2:RunInstances"]);
    assert_has(&failed.err, &["1 of the checks failed"]);
    assert_has(&rig.fails("cloud check --region x.test/").err, &["is not a region"]);
    let policy: Value = serde_json::from_str(&rig.ok("cloud check --policy").out).unwrap();
    assert_eq!(policy["Version"], "2012-10-17");
}

#[test]
fn a_fleet_whose_link_never_worked_can_be_destroyed() {
    let rig = Rig::start();
    let file = "name: shop
resources:
  prod:
    type: lowtide:Cloud
    properties: {profile: no-such-profile, endpoint: 'http://127.0.0.1:1'}
  web:
    type: spotinst:aws:Elastigroup
    properties: {region: eu-west-1, desiredCapacity: 1, imageId: ami-1, instanceTypesSpots: [m5.large],
      subnetIds: [subnet-1], securityGroups: [sg-1]}
";
    rig.write("shop.yaml", file);
    rig.fails("apply -f shop.yaml --yes --timeout 1s");
    assert_has(&rig.ok("get").out, &["web"]);
    rig.ok("destroy -f shop.yaml --yes --timeout 2m");
    assert!(!rig.ok("get").out.contains("shop"));
}
