//! Reserved instances and savings plans are used first.

use serde_json::{Value, json};

use crate::rig::{AMD64_IMAGE, Account, Lowtide, eventually};

fn on_demand(instances: &[Value]) -> Vec<&str> {
    let on_demand = instances.iter().filter(|it| it["InstanceLifecycle"] != "spot");
    on_demand.map(|it| it["InstanceType"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn fleets_share_what_others_leave_of_a_reservation_until_it_ends() {
    let account = Account::open().await;
    account.configure(json!({"reserved": [["m5.2xlarge", 1, null]]})).await;
    let theirs =
        json!({"ImageId": AMD64_IMAGE, "InstanceType": "m5.large", "MinCount": 1, "MaxCount": 1});
    account.aws("ec2", "RunInstances", theirs).await;
    let lowtide = Lowtide::start(&account).await;
    let fleet = json!({"desiredCapacity": 2, "utilizeReservedInstances": true});
    let fleets = [lowtide.fleet(fleet.clone()).await, lowtide.fleet(fleet).await];
    let instances = [lowtide.settled(&fleets[0]).await, lowtide.settled(&fleets[1]).await].concat();
    assert_eq!((instances.len(), on_demand(&instances)), (4, vec!["m5.large"; 3]));
    assert_eq!(account.calls("RunInstances").await.len(), 4);

    account.configure(json!({"reserved": [["c5.large", 1, "us-east-1c"]]})).await;
    eventually("the fleets follow the reservations", async || {
        let instances = account.instances().await;
        let in_zone =
            instances.iter().filter(|it| it["Placement"]["AvailabilityZone"] == "us-east-1c");
        (instances.len() == 4
            && on_demand(&instances) == ["c5.large"]
            && on_demand(&in_zone.cloned().collect::<Vec<_>>()).len() == 1)
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_savings_plan_is_filled_by_a_fleet_that_asks_for_it() {
    let account = Account::open().await;
    account.configure(json!({"savings_plan": 0.15})).await;
    let lowtide = Lowtide::start(&account).await;
    let reservations_only = lowtide.fleet(json!({"utilizeReservedInstances": true})).await;
    assert_eq!(on_demand(&lowtide.settled(&reservations_only).await), [""; 0]);
    let id = lowtide.fleet(json!({"desiredCapacity": 3, "utilizeCommitments": true})).await;
    assert_eq!(on_demand(&lowtide.settled(&id).await), ["c5.large"; 2]);
}
