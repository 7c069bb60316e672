//! Check, diff and preview.

use lowtide_pulumi::protocol::*;
use lowtide_spec::UNKNOWN;
use serde_json::{Value, json};

use crate::world::*;

#[tokio::test]
async fn a_missing_name_is_made_up_as_the_engine_asks() {
    let provider = provider().await;
    let name = async |urn: &str, olds: Value, mode: Option<AutonamingMode>| {
        let request = CheckRequest {
            urn: urn.into(),
            olds: from_json(olds),
            news: from_json(fleet(json!({}))),
            random_seed: vec![0x0a; 32],
            autonaming: mode
                .map(|mode| Autonaming { proposed_name: "given".into(), mode: mode.into() }),
        };
        let checked: CheckResponse = provider.call("Check", request).await.unwrap();
        let name = || to_json(checked.inputs.clone())["name"].as_str().unwrap().to_owned();
        checked.failures.first().map_or_else(name, |failure| failure.reason.clone())
    };
    assert_eq!(name(FLEET, Value::Null, None).await, "web-0a0a0a0");
    assert_eq!(name(FLEET, json!({"name": "web-1"}), None).await, "web-1");
    assert_eq!(name(FLEET, Value::Null, Some(AutonamingMode::Enforce)).await, "given");
    assert!(name(FLEET, Value::Null, Some(AutonamingMode::Disable)).await.contains("required"));
    let long = name(&format!("{FLEET}::{}", "é".repeat(300)), Value::Null, None).await;
    assert_eq!(long.chars().count(), 255);
}

#[tokio::test]
async fn a_preview_passes_over_unknown_values_and_makes_nothing() {
    let world = World::new().await;
    let declared =
        json!({"cloudConnectorId": "local", "scaleGroup": {"id": UNKNOWN, "desired": UNKNOWN}});
    let inputs = from_json(world.check(RULE, &Value::Null, declared).await);
    let request = CreateRequest { urn: RULE.into(), inputs, preview: true, timeout: 0.0 };
    let made: CreateResponse = world.provider.call("Create", request).await.unwrap();
    let outputs = to_json(made.outputs);
    assert_eq!((&outputs["identifier"], &outputs["idleTimeMins"]), (&json!(UNKNOWN), &json!(15)));
    assert_eq!(world.stored().await, []);
    world.end().await;
}

#[tokio::test]
async fn a_diff_names_each_path_and_what_takes_a_replacement() {
    let world = World::new().await;
    let web = world.create(FLEET, fleet(json!({"description": "old"}))).await.unwrap();
    let changed = fleet(json!({"region": UNKNOWN, "instanceTypesSpots": ["small", "large"]}));
    let paths = ["Delete description", "Add instanceTypesSpots[1]", "UpdateReplace region"];
    assert_eq!(world.changes(&web, changed.clone()).await, paths);
    let diff = world.diff(&web, changed, &["description"]).await.unwrap();
    assert_eq!(diff.diffs, ["instanceTypesSpots", "region"]);
    assert_eq!((diff.replaces, diff.delete_before_replace), (vec!["region".into()], false));

    let bridged = json!({"__defaults": ["name"], "spotPercentage": 100});
    let bridged = State { inputs: with(&web.inputs, bridged), ..web };
    assert_eq!(world.changes(&bridged, fleet(json!({"description": "old"}))).await, [""; 0]);
    world.end().await;
}

#[tokio::test]
async fn an_update_leaves_what_is_ignored_as_somebody_else_set_it() {
    let world = World::new().await;
    let web = world.create(FLEET, fleet(json!({}))).await.unwrap();
    world.meddle(&web, json!({"maxSize": 9})).await;
    let updated =
        world.update(&web, fleet(json!({"description": "new"})), &["maxSize"]).await.unwrap();
    let stored = world.live(&web).await.properties;
    assert_eq!((&stored["maxSize"], &stored["description"]), (&json!(9), &json!("new")));
    assert_eq!(updated.outputs["maxSize"], 9);
    world.end().await;
}

#[tokio::test]
async fn each_sdk_gets_the_type_of_identifier_that_it_expects() {
    let world = World::new().await;
    let web = world.create(FLEET, fleet(json!({}))).await.unwrap();
    let sleep = world.create(RULE, rule(&web, 1, json!({"name": "nap"}))).await.unwrap();
    let number: u32 = sleep.id.parse().unwrap();
    for (version, identifier) in [("0.10.0", json!(number)), ("0.17.4", json!(sleep.id))] {
        configure(&world.provider, with(&world.settings(), json!({"version": version})))
            .await
            .unwrap();
        assert_eq!(world.read(&sleep).await.unwrap().unwrap().outputs["identifier"], identifier);
        let tok = "harness:autostopping/getRuleScaleGroup:getRuleScaleGroup".into();
        let request = InvokeRequest { tok, args: from_json(json!({"name": "nap"})) };
        let found: InvokeResponse = world.provider.call("Invoke", request).await.unwrap();
        assert_eq!(to_json(found.result)["identifier"], identifier);
    }
    world.end().await;
}
