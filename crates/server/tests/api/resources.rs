//! Resources through the client.

use lowtide_api::*;
use lowtide_client::{
    Lookup,
    kinds::{Elastigroup, HealthCheck},
};
use lowtide_model::{EventKind, Rate};
use lowtide_spec::Resource as _;
use serde_json::json;

use crate::{PATIENCE, Rig, empty_fleet};

const REVEALED: ReadQuery = ReadQuery { reveal_secrets: true };

fn untyped(fleet: &Elastigroup) -> Properties {
    serde_json::from_value(fleet.to_properties()).unwrap()
}

#[tokio::test]
async fn a_deleted_id_is_told_from_one_never_issued_even_after_a_restart() {
    let rig = Rig::start().await;
    let id = rig.client.create("web", &empty_fleet()).await.unwrap().id;
    rig.client.wait_settled(&id, PATIENCE).await.unwrap();
    rig.client.delete(&id).await.unwrap();
    rig.client.wait_gone(&id, PATIENCE).await.unwrap();
    let rig = rig.restart().await;
    rig.client.delete(&id).await.unwrap();
    assert_eq!(rig.client.lookup(&id, &REVEALED).await.unwrap(), Lookup::Deleted);

    let other = Rig::start().await;
    assert_eq!(other.client.lookup(&id, &REVEALED).await.unwrap(), Lookup::NeverIssued);
    assert_eq!(other.client.delete(&id).await.unwrap_err().code(), Some(ErrorCode::NotFound));
    assert_eq!(
        other.client.wait_gone(&id, PATIENCE).await.unwrap_err().code(),
        Some(ErrorCode::NotFound)
    );
}

#[tokio::test]
async fn a_repeated_create_makes_one_resource() {
    let rig = Rig::start().await;
    let new = NewResource {
        account: None,
        kind: "spotinst:aws:Elastigroup".into(),
        name: None,
        properties: untyped(&empty_fleet()),
        idempotency_key: Some("once".into()),
    };
    let (first, second) =
        tokio::join!(rig.client.create_resource(&new), rig.client.create_resource(&new));
    let id = first.unwrap().id;
    assert_eq!(second.unwrap().id, id);
    let rig = rig.restart().await;
    assert_eq!(rig.client.create_resource(&new).await.unwrap().id, id);
    assert_eq!(rig.client.list(&ResourceFilter::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_secret_is_redacted_and_survives_being_read_and_written_back() {
    let rig = Rig::start().await;
    let created = rig.client.create("web", &empty_fleet()).await.unwrap();
    let read: Elastigroup = rig.client.properties(&created.id).await.unwrap();
    assert_eq!(read.user_data.as_deref(), Some(REDACTED));
    let updated = rig.client.update(&created.id, &read.max_size(7)).await.unwrap();
    assert!(!json!([created, updated]).to_string().contains("hunter2"));
    let Lookup::Found(revealed) = rig.client.lookup(&created.id, &REVEALED).await.unwrap() else {
        panic!("the fleet is gone");
    };
    assert_eq!(
        json!([revealed.properties["userData"], revealed.properties["maxSize"]]),
        json!(["KEY=hunter2", 7])
    );
    assert!(rig.client.properties::<HealthCheck>(&created.id).await.is_err());
}

#[tokio::test]
async fn a_replacement_of_an_older_revision_is_stale() {
    let rig = Rig::start().await;
    let created = rig.client.create("web", &empty_fleet()).await.unwrap();
    let change = |max| Replacement {
        properties: untyped(&empty_fleet().max_size(max)),
        if_revision: Some(created.revision),
    };
    rig.client.replace(&created.id, &change(6)).await.unwrap();
    let error = rig.client.replace(&created.id, &change(7)).await.unwrap_err();
    assert_eq!(error.code(), Some(ErrorCode::Stale));
}

#[tokio::test]
async fn a_dry_run_gives_the_cost_or_the_faults_and_stores_nothing() {
    let rig = Rig::start().await;
    let check = async |fleet: Elastigroup| {
        let check = Check {
            kind: Elastigroup::TOKEN.into(),
            account: None,
            id: None,
            properties: untyped(&fleet),
        };
        rig.client.check(&check).await.unwrap()
    };
    let fleet =
        empty_fleet().desired_capacity(2).spot_percentage(0).instance_types_ondemand("small");
    let cost = check(fleet.clone()).await.cost.unwrap();
    assert_eq!((cost.per_hour, cost.notional), (Rate::from_usd(0.08), true));
    let faulty = fleet.instance_types_spots(["huge"]);
    assert!(
        check(faulty.clone())
            .await
            .diagnostics
            .iter()
            .any(|d| d.is_error() && d.path == "instanceTypesSpots[0]")
    );
    let refusal = rig.client.create("web", &faulty).await.unwrap_err();
    assert!(refusal.to_string().contains("instanceTypesSpots[0]"), "{refusal}");
    assert_eq!(rig.client.list(&ResourceFilter::default()).await.unwrap(), []);
}

#[tokio::test]
async fn a_waiting_read_of_events_answers_on_the_next_event_or_at_shutdown() {
    let rig = Rig::start().await;
    let after = |cursor| EventQuery {
        after: Some(cursor),
        wait_seconds: Some(60),
        ..EventQuery::default()
    };
    let (query, fleet) = (after(0), empty_fleet());
    let (page, created) = tokio::join!(rig.client.events(&query), rig.client.create("web", &fleet));
    let first = page.unwrap().events.remove(0);
    assert_eq!((first.resource, first.event.kind), (created.unwrap().id, EventKind::Created));

    let query = EventQuery { stack: Some("none".into()), ..after(first.seq) };
    let shutdown = async {
        rig.client.savings().await.unwrap();
        rig.server.shutdown().await.unwrap();
    };
    match tokio::join!(rig.client.events(&query), shutdown).0 {
        Ok(page) => assert_eq!(page.events, []),
        Err(error) => assert!(error.is_transient(), "{error}"),
    }
}

#[tokio::test]
async fn a_stack_of_any_name_can_be_applied_and_destroyed() {
    let rig = Rig::start().await;
    let name = "a/b ?#%2f ü";
    let web = Declaration {
        name: "web".into(),
        token: Elastigroup::TOKEN.into(),
        properties: empty_fleet().to_properties(),
    };
    let applied =
        rig.client.apply(name, &StackFile { resources: vec![web], expect: None }).await.unwrap();
    assert_eq!(applied.resources[0].stack.as_deref(), Some(name));
    let destroyed = rig.client.destroy(name, &StackDestroy::default()).await.unwrap();
    assert_eq!(destroyed.preview.changes[0].action, Action::Delete);
}
