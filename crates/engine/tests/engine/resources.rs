//! Resources one at a time, as the Pulumi provider handles them.

use lowtide_api::{Check, Declaration, ErrorCode, NewResource, REDACTED, ReadQuery, Replacement};
use lowtide_model::{Rate, ResourceId};
use lowtide_spec::UNKNOWN;
use serde_json::json;

use crate::rig::{
    Rig,
    files::{fleet, rule},
    secs,
};

fn new(declared: Declaration) -> NewResource {
    let properties = declared.properties.as_object().unwrap().clone();
    NewResource {
        kind: declared.token,
        name: None,
        properties,
        idempotency_key: None,
        account: None,
    }
}

#[tokio::test]
async fn a_deleted_id_is_told_from_one_that_was_never_issued() {
    let mut rig = Rig::new(1).await;
    let id = rig.engine.create(new(fleet("", 1, json!({})))).await.unwrap().id;
    rig.settle().await;
    for _ in 0..2 {
        assert!(rig.engine.delete(&id).await.unwrap().status.deleting);
    }
    rig.run_until("gone", |rig| rig.resources().is_empty()).await;
    rig.crash(secs(1), false).await;
    let code = |id: &ResourceId| rig.engine.get(id, &ReadQuery::default()).unwrap_err().code;
    assert_eq!(
        (code(&id), code(&"sig-00000000".into())),
        (ErrorCode::Deleted, ErrorCode::NotFound)
    );
}

#[tokio::test]
async fn a_create_that_is_repeated_makes_one_resource() {
    let mut rig = Rig::new(1).await;
    let keyed =
        NewResource { idempotency_key: Some("once".into()), ..new(fleet("", 1, json!({}))) };
    let (first, racing) =
        tokio::join!(rig.engine.create(keyed.clone()), rig.engine.create(keyed.clone()));
    rig.crash(secs(1), false).await;
    let later = rig.engine.create(keyed.clone()).await.unwrap().id;
    assert_eq!([first.unwrap().id, racing.unwrap().id], [later.clone(), later.clone()]);
    let unkeyed = rig.engine.create(NewResource { idempotency_key: None, ..keyed }).await.unwrap();
    assert_ne!(unkeyed.id, later);
}

#[tokio::test]
async fn what_was_read_can_be_written_back_without_losing_its_secret() {
    let rig = Rig::new(1).await;
    let created = rig.engine.create(new(fleet("", 1, json!({})))).await.unwrap();
    let mut properties = created.properties;
    assert_eq!(properties["userData"], REDACTED);
    properties["desiredCapacity"] = 2.into();

    let replacement = Replacement { properties: properties.clone(), if_revision: Some(1) };
    assert_eq!(rig.engine.replace(&created.id, replacement.clone()).await.unwrap().revision, 2);
    assert_eq!(
        rig.engine.replace(&created.id, replacement).await.unwrap_err().code,
        ErrorCode::Stale
    );
    let revealed = rig.engine.get(&created.id, &ReadQuery { reveal_secrets: true }).unwrap();
    assert_eq!(revealed.properties["userData"], "#!/bin/sh\nserve one");

    let copy = NewResource { properties, ..new(fleet("", 1, json!({}))) };
    assert!(rig.engine.create(copy).await.unwrap_err().to_string().contains("userData"));
}

#[tokio::test]
async fn a_fleet_is_deleted_only_after_its_rule() {
    let rig = Rig::running([fleet("web", 1, json!({})), rule(1, json!({}))]).await;
    let (web, sleep) = (rig.resource("web").id, rig.resource("sleep").id);
    assert_eq!(rig.engine.delete(&web).await.unwrap_err().code, ErrorCode::Conflict);
    rig.engine.delete(&sleep).await.unwrap();
    rig.engine.delete(&web).await.unwrap();

    let late = new(rule(1, json!({"scaleGroup": {"id": web, "desired": 1}})));
    assert_eq!(rig.engine.create(late).await.unwrap_err().code, ErrorCode::Invalid);
}

#[tokio::test]
async fn a_check_gives_faults_and_cost_and_judges_nothing_unknown() {
    let rig = Rig::new(1).await;
    let check = async |declared| {
        let NewResource { kind, properties, .. } = new(declared);
        let checked =
            rig.engine.check(Check { kind, id: None, properties, account: None }).await.unwrap();
        let errors = checked.diagnostics.into_iter().filter(|it| it.is_error());
        (errors.map(|it| it.path).collect::<Vec<_>>(), checked.cost.map(|cost| cost.per_hour))
    };
    assert_eq!(check(fleet("", 3, json!({}))).await, (vec![], Some(Rate::from_usd(0.3))));
    let naming = |id| rule(1, json!({"scaleGroup": {"id": id, "desired": 1}}));
    assert_eq!(check(naming("sig-00000000")).await, (vec!["scaleGroup.id".into()], None));
    assert_eq!(check(naming(UNKNOWN)).await, (vec![], None));
    assert_eq!(rig.resources(), []);
}
