//! Only our own machines are ever terminated, and none of them leaks.

use lowtide_api::StackDestroy;
use lowtide_cloud::{
    Blow, LaunchRequest,
    fake::{Call, Faults, Mishap},
};
use lowtide_engine::Engine;
use lowtide_model::{EventKind, Launch, Lifecycle, Owner, Phase, Pool, ResourceId};
use lowtide_store::Store;
use serde_json::json;

use crate::rig::{Rig, STACK, files::fleet, secs};

async fn launch_behind_its_back(rig: &Rig, fleet: ResourceId) {
    let installation = rig.world.setup.store.installation().clone();
    let request = LaunchRequest {
        owner: Owner { installation, fleet, member: "m9-late".into() },
        pool: Pool::new("zone-a", "small"),
        lifecycle: Lifecycle::OnDemand,
        launch: Launch::default(),
    };
    rig.world.cloud.cloud().machines.launch(&request).await.unwrap();
}

async fn swap_database(rig: &mut Rig, store: Store) {
    rig.world.setup.store = store;
    rig.engine = Engine::open(rig.world.setup.clone()).await.unwrap();
}

#[tokio::test]
async fn a_new_database_terminates_nothing() {
    let mut rig = Rig::running([fleet("web", 3, json!({}))]).await;
    let theirs = rig.world.cloud.alive();
    swap_database(&mut rig, Store::in_memory().await.unwrap()).await;

    rig.apply([fleet("web", 1, json!({}))]).await;
    rig.settle().await;
    rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap();
    rig.run_for(secs(600)).await;
    assert_eq!(rig.world.cloud.alive(), theirs);
}

#[tokio::test]
async fn machines_of_a_fleet_that_an_old_backup_lacks_are_reported_once_and_left_alone() {
    let mut rig = Rig::running([fleet("web", 3, json!({}))]).await;
    let installation = rig.world.setup.store.installation().clone();
    swap_database(&mut rig, Store::in_memory_as(installation).await.unwrap()).await;

    rig.run_for(secs(600)).await;
    assert_eq!(rig.world.cloud.calls(Call::Terminate), 0);
    let reports = rig.events(EventKind::Trouble).await;
    assert!(matches!(&reports[..], [only] if only.message.contains("3 of its machines")));
}

#[tokio::test]
async fn a_machine_that_turns_up_after_its_fleet_was_deleted_is_terminated() {
    let mut rig = Rig::running([fleet("web", 1, json!({}))]).await;
    let id = rig.resource("web").id;
    rig.engine.delete(&id).await.unwrap();
    rig.run_until("gone", |rig| rig.resources().is_empty()).await;
    rig.crash(secs(1), false).await;

    launch_behind_its_back(&rig, id).await;
    rig.world.cloud.fail_next(Call::Terminate, Mishap::Throttled);
    rig.run_until("swept", |rig| rig.world.cloud.alive().is_empty()).await;
}

#[tokio::test]
async fn leaked_instance() {
    let spot = json!({"spotPercentage": 100, "maxSize": 2});
    let mut rig = Rig::running([fleet("web", 2, spot)]).await;
    rig.world.cloud.set_faults(Faults { late_visibility: 1.0, ..Faults::default() });
    rig.world.cloud.fail_next(Call::Launch, Mishap::TimeoutAfter);
    rig.world.cloud.strike(&rig.world.cloud.alive()[0].id, Blow::Notice);
    rig.run_until("replacing", |rig| rig.world.cloud.alive().len() == 3).await;
    assert!(rig.web().machines.iter().any(|it| it.machine.is_none()));

    rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap();
    rig.run_until("gone", |rig| rig.resources().is_empty()).await;
    assert_eq!(rig.world.cloud.alive(), []);
    rig.run_for(secs(600)).await;
    assert_eq!(rig.world.cloud.alive(), []);
}

#[tokio::test]
async fn eventual_consistency() {
    let mut rig = Rig::new(1).await;
    rig.world.cloud.set_faults(Faults { late_visibility: 1.0, ..Faults::default() });
    rig.apply([fleet("web", 3, json!({}))]).await;
    for _ in 0..20 {
        rig.engine.note_change(&rig.web().cloud);
        rig.run_for(secs(1)).await;
        let phases: Vec<_> = rig.web().machines.iter().map(|it| it.phase).collect();
        assert_eq!(phases, [Phase::Warming; 3]);
    }
    rig.run_for(secs(600)).await;
    let tags: Vec<_> = rig.world.cloud.alive().into_iter().map(|it| it.owner.member).collect();
    let members: Vec<_> = rig.web().machines.into_iter().map(|it| it.member).collect();
    assert_eq!((rig.web().serving, tags), (3, members));
    assert_eq!(
        (rig.world.cloud.calls(Call::Launch), rig.world.cloud.calls(Call::Terminate)),
        (3, 0)
    );
}
