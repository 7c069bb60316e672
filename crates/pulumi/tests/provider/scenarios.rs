//! Faults that users of similar providers have met.

use lowtide_client::api::EventQuery;
use serde_json::{Value, json};

use crate::world::*;

#[tokio::test]
async fn changing_a_tag_leaves_the_capacity_that_the_fleet_has_reached() {
    for declared in [json!(0), Value::Null] {
        let world = World::new().await;
        let tagged = |team| {
            fleet(json!({"desiredCapacity": declared, "tags": [{"key": "team", "value": team}]}))
        };
        let web = world.create(FLEET, tagged("blue")).await.unwrap();
        world.create(RULE, rule(&web, 6, json!({}))).await.unwrap();
        world.until_machines(&web, 6).await;

        assert_eq!(world.read(&web).await.unwrap().as_ref(), Some(&web));
        assert_eq!(world.changes(&web, tagged("green")).await, ["Update tags[0].value"]);
        world.update(&web, tagged("green"), &[]).await.unwrap();
        let after = world.live(&web).await.status.fleet.unwrap();
        assert_eq!((after.target, after.serving), (6, 6));
        world.end().await;
    }
}

#[tokio::test]
async fn every_input_survives_a_write_and_a_read() {
    let world = World::new().await;
    let declared = fleet(json!({
        "name": "web",
        "orientation": "COST_ORIENTED",
        "minSize": "0",
        "securityGroups": [],
        "tags": [{"key": "b", "value": ""}, {"key": "a.b", "value": "1"}, {"key": "b"}],
        "revertToSpot": {"performAt": "timeWindow", "timeWindows": ["Mon:01:00-Mon:03:00"]},
    }));
    let made = world.create(FLEET, declared.clone()).await.unwrap();
    assert_eq!(world.read(&made).await.unwrap().as_ref(), Some(&made));
    assert_eq!(world.changes(&made, declared.clone()).await, [""; 0]);

    let only_the_id = State { inputs: Value::Null, outputs: Value::Null, ..made };
    let imported = world.read(&only_the_id).await.unwrap().unwrap();
    assert_eq!(imported.inputs["tags"], declared["tags"]);
    assert_eq!(world.changes(&imported, declared).await, [""; 0]);
    world.end().await;
}

#[tokio::test]
async fn what_was_deleted_outside_is_gone_and_can_be_made_again() {
    let world = World::new().await;
    let declared = fleet(json!({"desiredCapacity": 1}));
    let first = world.create(FLEET, declared.clone()).await.unwrap();
    world.client.delete(&first.id.as_str().into()).await.unwrap();

    assert_eq!(world.read(&first).await.unwrap(), None);
    let refusal = world.update(&first, declared.clone(), &[]).await.unwrap_err();
    assert!(refusal.message().contains("--refresh"), "{refusal}");
    world.delete(&first).await.unwrap();
    assert_eq!(world.read(&first).await.unwrap(), None);
    let second = world.create(FLEET, declared).await.unwrap();
    assert_ne!(second.id, first.id);
    assert_eq!(world.live(&second).await.status.fleet.unwrap().serving, 1);
    world.end().await;
}

#[tokio::test]
async fn a_dry_run_only_records_until_it_is_switched_off() {
    let world = World::new().await;
    let web = world.create(FLEET, fleet(json!({"desiredCapacity": 1}))).await.unwrap();
    let idle = |dry_run| rule(&web, 1, json!({"idleTimeMins": 0.005, "dryRun": dry_run}));
    let dry = world.create(RULE, idle(true)).await.unwrap();
    until(async || {
        let page = world.client.events(&EventQuery::default()).await.unwrap();
        serde_json::to_string(&page).unwrap().contains("dry run")
    })
    .await;
    assert_eq!(world.live(&web).await.status.fleet.unwrap().serving, 1);

    assert_eq!(world.changes(&dry, idle(false)).await, ["Update dryRun"]);
    let real = world.update(&dry, idle(false), &[]).await.unwrap();
    world.until_machines(&web, 0).await;
    let refreshed = world.read(&real).await.unwrap().unwrap();
    assert_eq!(world.changes(&refreshed, idle(false)).await, [""; 0]);
    world.end().await;
}
