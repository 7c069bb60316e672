//! Previewing, applying and destroying stacks.

use lowtide_api::{Action, Declaration, Error, ErrorCode, Preview, StackDestroy, StackFile};
use lowtide_model::Rate;
use serde_json::json;

use crate::rig::{
    Rig, STACK,
    files::{file, fleet, health_check, rule},
    secs,
};

fn actions(preview: &Preview) -> Vec<(&str, Action)> {
    preview.changes.iter().map(|change| (change.name.as_str(), change.action)).collect()
}

fn places(error: &Error) -> Vec<String> {
    error.diagnostics.iter().filter(|it| it.is_error()).map(|it| it.place()).collect()
}

#[tokio::test]
async fn a_preview_changes_nothing_and_shows_what_the_apply_does() {
    let rig = Rig::new(1).await;
    let stack = || file([rule(2, json!({})), fleet("web", 2, json!({}))]);
    let preview = rig.engine.preview(STACK, stack()).await.unwrap();
    assert_eq!(actions(&preview), [("web", Action::Create), ("sleep", Action::Create)]);
    assert_eq!(preview.per_hour(), (Rate::ZERO, Rate::from_usd(0.2)));
    assert!(!serde_json::to_string(&preview).unwrap().contains("serve one"));
    assert_eq!((rig.resources(), &preview.changes[0].id), (vec![], &None));

    let expect = Some(preview.fingerprint.clone());
    let applied = rig.engine.apply(STACK, StackFile { expect, ..stack() }).await.unwrap();
    assert_eq!(applied.preview.changes[1].properties, preview.changes[1].properties);
    assert_eq!(
        rig.resource("sleep").properties["scaleGroup"]["id"],
        rig.resource("web").id.as_str()
    );
}

#[tokio::test]
async fn applying_again_updates_the_same_resources_and_deletes_those_dropped() {
    let check = || health_check(json!({"port": 8000}));
    let mut rig =
        Rig::running([fleet("web", 2, json!({})), check(), fleet("old", 1, json!({}))]).await;
    let web = rig.resource("web").id;
    rig.crash(secs(1), false).await;

    let changed = json!({"userData": "#!/bin/sh\nserve two"});
    let preview = rig.apply([fleet("web", 4, changed), check()]).await.preview;
    let expected = [("web", Action::Update), ("health", Action::Same), ("old", Action::Delete)];
    assert_eq!(actions(&preview), expected);
    assert_eq!(preview.per_hour(), (Rate::from_usd(0.3), Rate::from_usd(0.4)));
    assert!(preview.changes[0].effects[0].contains("until a roll"));
    assert!(!rig.resource("web").status.settled);

    rig.settle().await;
    let revisions: Vec<_> = rig.resources().iter().map(|it| it.revision).collect();
    assert_eq!((rig.resource("web").id, revisions), (web, vec![1, 2]));
    assert_eq!(rig.world.cloud.alive().len(), 4);
}

#[tokio::test]
async fn a_stack_applied_while_its_namesake_is_deleted_gets_new_ids() {
    let mut rig = Rig::running([fleet("web", 1, json!({}))]).await;
    let mut ids = std::collections::BTreeSet::from([rig.resource("web").id]);
    for pause in [0, 600, 0] {
        rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap();
        rig.run_for(secs(pause)).await;
        rig.apply([fleet("web", 1, json!({}))]).await;
        assert!(ids.insert(rig.resource("web").id));
    }
    rig.settle().await;
    assert_eq!(rig.world.cloud.alive().len(), 1);
}

#[tokio::test]
async fn a_name_that_changes_its_type_is_replaced() {
    let named = |it: Declaration| Declaration { name: "extra".into(), ..it };
    let web = || fleet("web", 1, json!({}));
    let mut rig = Rig::running([web(), named(web())]).await;
    let applied = rig.apply([web(), named(health_check(json!({"port": 8000})))]).await;
    assert_eq!(actions(&applied.preview)[1], ("extra", Action::Replace));
    rig.settle().await;
    assert_eq!((rig.resources().len(), rig.world.cloud.alive().len()), (2, 1));
}

#[tokio::test]
async fn a_bad_stack_gets_each_error_once_and_changes_nothing() {
    let rig = Rig::running([fleet("web", 1, json!({})), fleet("old", 1, json!({}))]).await;
    let before = rig.resources();
    let lost = json!({"resourceId": "sig-00000000", "check": {"port": 1}});
    let bad = [
        fleet("web", 2, json!({"minSise": 1})),
        rule(2, json!({})),
        Declaration { properties: lost, ..health_check(json!({})) },
        fleet("fine", 1, json!({})),
    ];
    let error = rig.engine.apply(STACK, file(bad)).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::Invalid);
    assert_eq!(places(&error), ["web.minSise", "health.resourceId"]);
    assert_eq!(rig.resources(), before);
}

#[tokio::test]
async fn an_apply_is_stale_if_the_stack_or_the_file_changed_since_its_preview() {
    let rig = Rig::running([fleet("web", 1, json!({}))]).await;
    let sized = |capacity| file([fleet("web", capacity, json!({}))]);
    let expect = Some(rig.engine.preview(STACK, sized(2)).await.unwrap().fingerprint);
    let other_file = StackFile { expect: expect.clone(), ..sized(3) };
    assert_eq!(rig.engine.apply(STACK, other_file).await.unwrap_err().code, ErrorCode::Stale);
    rig.engine.apply(STACK, sized(4)).await.unwrap();
    let error = rig.engine.apply(STACK, StackFile { expect, ..sized(2) }).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::Stale);
}

#[tokio::test]
async fn stacks_neither_share_a_port_nor_pull_a_fleet_from_under_each_other() {
    let stack = || [fleet("web", 1, json!({})), rule(1, json!({}))];
    let rig = Rig::running(stack()).await;
    let error = rig.engine.apply("other", file(stack())).await.unwrap_err();
    assert_eq!(places(&error), ["sleep.https[0].routings[0].sourcePort"]);
    assert!(error.to_string().contains("shop/sleep"), "{error}");

    let properties = json!({"resourceId": rig.resource("web").id, "check": {"port": 1}});
    let check = Declaration { properties, ..health_check(json!({})) };
    rig.engine.apply("other", file([check])).await.unwrap();
    let error = rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap_err();
    assert!(error.to_string().contains("while `other/health"), "{error}");

    rig.engine.destroy("other", StackDestroy::default()).await.unwrap();
    let dry_run = StackDestroy { dry_run: true, expect: None };
    let expect = Some(rig.engine.destroy(STACK, dry_run).await.unwrap().preview.fingerprint);
    assert!(!rig.resource("web").status.deleting);
    let left = rig.engine.destroy(STACK, StackDestroy { dry_run: false, expect }).await.unwrap();
    assert!(matches!(&left.resources[..], [web] if web.status.deleting));
}

#[tokio::test]
async fn with_the_local_cloud_off_its_fleets_are_refused_and_those_it_has_are_left_alone() {
    let mut rig = Rig::running([fleet("web", 1, json!({}))]).await;
    rig.world.setup.clouds.clear();
    rig.crash(secs(1), false).await;
    rig.run_for(secs(60)).await;
    let error = rig.engine.apply("other", file([fleet("new", 1, json!({}))])).await.unwrap_err();
    assert_eq!(places(&error), ["new.region"]);
    assert!(rig.resource("web").status.trouble.unwrap().contains("switched off"));
    assert_eq!(rig.world.cloud.alive().len(), 1);
}

#[tokio::test]
async fn five_hundred_resources_are_stored_together() {
    let mut rig = Rig::new(1).await;
    let stack = || (0..500).map(|n| fleet(&format!("web{n}"), 0, json!({})));
    rig.apply(stack()).await;
    rig.crash(secs(1), false).await;
    let again = rig.apply(stack()).await;
    assert_eq!((again.resources.len(), again.preview.changes_anything()), (500, false));
}

#[tokio::test]
async fn a_preview_says_that_a_rule_outlasts_a_change_to_its_fleets_size() {
    let stack = |own, ruled| [fleet("web", own, json!({})), rule(ruled, json!({}))];
    let rig = Rig::running(stack(2, 2)).await;
    let effects = async |own, ruled| {
        let preview = rig.engine.preview(STACK, file(stack(own, ruled))).await.unwrap();
        preview.changes[0].effects.concat()
    };
    assert!(effects(5, 2).await.contains("aims at 5 only until it sleeps; its rule wakes it to 2"));
    assert_eq!(effects(5, 5).await, "");
}
