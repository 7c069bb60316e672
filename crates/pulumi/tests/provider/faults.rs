//! Wrong servers, and operations that end badly.

use lowtide_pulumi::protocol::*;
use prost::Message;
use serde_json::{Value, json};
use tonic::Status;

use crate::world::*;

fn recorded(failure: &Status) -> State {
    let status = RpcStatus::decode(failure.details()).unwrap();
    let InitFailed { id, inputs, outputs, .. } =
        InitFailed::decode(&*status.details[0].value).unwrap();
    State { urn: FLEET, id, inputs: to_json(inputs), outputs: to_json(outputs) }
}

fn failing() -> Value {
    fleet(json!({"desiredCapacity": 1, "userData": "exit 1"}))
}

#[tokio::test]
async fn an_id_from_elsewhere_is_an_error_in_every_call() {
    let world = World::new().await;
    let declared = fleet(json!({}));
    let foreign = State {
        urn: FLEET,
        id: "sig-0badc0de".into(),
        inputs: declared.clone(),
        outputs: declared.clone(),
    };
    for error in [
        world.read(&foreign).await.unwrap_err(),
        world.diff(&foreign, declared.clone(), &[]).await.unwrap_err(),
        world.update(&foreign, declared.clone(), &[]).await.unwrap_err(),
        world.delete(&foreign).await.unwrap_err(),
    ] {
        assert!(
            error.message().contains("never issued") && error.message().contains(FLEET),
            "{error}"
        );
    }
    let web = world.create(FLEET, declared).await.unwrap();
    world.delete(&State { urn: RULE, ..web }).await.unwrap_err();
    assert_eq!(world.stored().await.len(), 1);
    world.end().await;
}

#[tokio::test]
async fn a_wrong_token_and_a_dead_server_are_told_at_once() {
    let world = World::new().await;
    let (settings, provider) = (world.settings(), provider().await);
    let wrong =
        configure(&provider, with(&settings, json!({"token": "lt_wrong"}))).await.unwrap_err();
    assert!(wrong.message().contains("refused the token"), "{wrong}");
    world.end().await;
    let dead = configure(&provider, settings).await.unwrap_err();
    assert!(dead.message().contains("cannot reach"), "{dead}");
}

#[tokio::test]
async fn a_fleet_that_does_not_come_up_keeps_its_id_until_an_update_mends_it() {
    let world = World::new().await;
    let broken = recorded(&world.create(FLEET, failing()).await.unwrap_err());
    assert_eq!(broken.outputs["userData"], secret("exit 1".into()));
    world.update(&broken, fleet(json!({"desiredCapacity": 1})), &[]).await.unwrap();
    assert_eq!(world.live(&broken).await.status.fleet.unwrap().serving, 1);
    world.end().await;
}

#[tokio::test]
async fn a_cancelled_create_still_tells_the_id() {
    let world = World::new().await;
    let cancel = async {
        until(async || !world.stored().await.is_empty()).await;
        world.provider.call::<_, ()>("Cancel", ()).await.unwrap();
    };
    let (made, ()) = tokio::join!(world.create(FLEET, failing()), cancel);
    let failure = made.unwrap_err();
    assert!(failure.message().contains("cancelled"), "{failure}");
    assert_eq!(recorded(&failure).id, world.stored().await[0].id.as_str());
    world.end().await;
}

#[tokio::test]
async fn a_create_whose_answer_was_lost_is_found_by_the_next() {
    let world = World::new().await;
    tokio::select! {
        answer = world.create(FLEET, failing()) => panic!("it answered: {answer:?}"),
        () = until(async || !world.stored().await.is_empty()) => {}
    }
    let again = recorded(&world.create(FLEET, failing()).await.unwrap_err());
    assert_eq!(world.stored().await.len(), 1);
    assert_eq!(world.live(&again).await.properties["name"], again.inputs["name"]);
    world.end().await;
}

#[tokio::test]
async fn a_replacement_with_the_same_inputs_is_a_resource_of_its_own() {
    let world = World::new().await;
    let declared = fleet(json!({"name": "fixed"}));
    let old = world.create(FLEET, declared.clone()).await.unwrap();
    let new = world.create(FLEET, declared).await.unwrap();
    world.delete(&old).await.unwrap();
    assert_eq!(world.read(&new).await.unwrap(), Some(new));
    world.end().await;
}

#[tokio::test]
async fn a_cancellation_lasts_until_the_next_run_attaches() {
    let world = World::new().await;
    world.provider.call::<_, ()>("Cancel", ()).await.unwrap();
    world.create(FLEET, fleet(json!({}))).await.unwrap_err();
    assert_eq!(world.stored().await, []);
    world.provider.call::<_, ()>("Attach", HandshakeRequest::default()).await.unwrap();
    world.create(FLEET, fleet(json!({}))).await.unwrap();
    world.end().await;
}

#[tokio::test]
async fn an_undone_roll_is_a_change_that_fails_until_the_program_is_mended() {
    let world = World::new().await;
    let release = |script: &str| {
        let roll = json!({"shouldRoll": true, "rollConfig": {"batchSizePercentage": 100}});
        fleet(json!({"userData": script, "updatePolicy": roll}))
    };
    let (first, second) = (release("exec sleep 300"), release("exec sleep 301"));
    let web = world.create(FLEET, first.clone()).await.unwrap();
    let web = world.update(&web, second.clone(), &[]).await.unwrap();
    world.client.undo(&web.id.as_str().into()).await.unwrap();
    until(async || world.live(&web).await.status.reverted).await;

    let web = world.read(&web).await.unwrap().unwrap();
    assert_eq!(world.diff(&web, second.clone(), &[]).await.unwrap().changes(), Changes::Some);
    let failure = world.update(&web, second, &[]).await.unwrap_err();
    assert!(failure.message().contains(&format!("lowtide roll {}", web.id)), "{failure}");

    let web = world.update(&recorded(&failure), first.clone(), &[]).await.unwrap();
    assert_eq!(world.changes(&web, first).await, [""; 0]);
    world.end().await;
}
