//! Links to cloud accounts.

use lowtide_client::api::NewResource;
use lowtide_pulumi::protocol::*;
use serde_json::{Value, json};

use crate::world::*;

const CLOUD: &str = "urn:pulumi:dev::shop::lowtide:index/cloud:Cloud::prod";
const ACCOUNT: &str = "urn:pulumi:dev::shop::spotinst:aws/account:Account::account";
const CREDENTIALS: &str = "urn:pulumi:dev::shop::spotinst:aws/credentials:Credentials::role";
const ROLE: &str = "arn:aws:iam::123456789012:role/lowtide";

/// It reaches no AWS: the profile does not exist, and the endpoint is the test's own server.
fn cloud(world: &World, name: &str) -> Value {
    json!({
        "name": name, "profile": "lowtide-test-has-no-such-profile", "endpoint": world.server.url(),
        "roleArn": ROLE, "externalId": "hush",
    })
}

#[tokio::test]
async fn a_link_is_replaced_by_making_the_new_one_first() {
    let world = World::new().await;
    let link = world.create(CLOUD, cloud(&world, "one")).await.unwrap();
    assert_eq!(link.outputs["externalId"], secret("hush".into()));
    let account = world.create(ACCOUNT, json!({"name": "one"})).await.unwrap();
    let role = |account: &str| json!({"accountId": account, "iamrole": ROLE});
    let credentials = world.create(CREDENTIALS, role(&account.id)).await.unwrap();
    let successor = world.create(ACCOUNT, json!({"name": "two"})).await.unwrap();
    for (old, new) in [
        (&link, cloud(&world, "two")),
        (&credentials, role(&successor.id)),
        (&account, json!({"name": "three"})),
    ] {
        let diff = world.diff(old, new.clone(), &[]).await.unwrap();
        assert!(!diff.replaces.is_empty() && !diff.delete_before_replace, "{diff:?}");
        world.create(old.urn, new).await.unwrap();
        world.delete(old).await.unwrap();
    }
    world.end().await;
}

#[tokio::test]
async fn a_link_waits_for_a_fleet_that_is_deleted_beside_it() {
    let world = World::new().await;
    let link = world.create(CLOUD, cloud(&world, "one")).await.unwrap();
    let properties = json!({
        "region": "eu-west-1", "desiredCapacity": 0, "imageId": "ami-0123456789abcdef0",
        "instanceTypesOndemand": "m5.large", "instanceTypesSpots": ["m5.large"],
        "subnetIds": ["subnet-0aaaaaaaaaaaaaaaa"], "securityGroups": ["sg-0123456789abcdef0"],
    });
    let new = json!({"type": "spotinst:aws:Elastigroup", "properties": properties});
    let new: NewResource = serde_json::from_value(new).unwrap();
    let web = world.client.create_resource(&new).await.unwrap();
    world.client.delete(&link.id.as_str().into()).await.unwrap_err();
    let deletions = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        world.client.delete(&web.id).await.unwrap();
        until(async || world.read(&link).await.unwrap().is_none()).await;
    };
    // The link then stays until its fleet is known to have no machines, which takes a cloud.
    tokio::select! {
        outcome = world.delete(&link) => outcome.unwrap(),
        () = deletions => {}
    }
    world.end().await;
}
