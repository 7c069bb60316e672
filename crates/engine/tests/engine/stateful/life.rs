//! One thing at a time.

use lowtide_api::{RollState, SeatState};
use lowtide_cloud::{
    Blow,
    fake::{Call, Mishap},
};
use lowtide_model::{
    AssetKind::{Disk, Image, Interface, Snapshot},
    EventKind, Lifecycle, Pool, SeatVerb,
};
use serde_json::{Value, json};

use super::{DATA, delete_all, group, linked, scribe::Scribe};
use crate::rig::{Rig, Step, files::health_check, secs};

pub struct Scene {
    pub rig: Rig,
    scribe: Scribe,
}

impl Scene {
    async fn new(changes: Value) -> Self {
        Self::of(group(changes)).await
    }

    pub async fn of(resources: impl IntoIterator<Item = lowtide_api::Declaration>) -> Self {
        let mut scene = Self { rig: linked(1).await, scribe: Scribe::default() };
        scene.rig.apply(resources).await;
        scene.run(600).await;
        assert!(scene.rig.is_settled(), "{:#?}", scene.rig.resource("web").status);
        scene
    }

    /// Returns the least capacity that served.
    pub async fn run(&mut self, seconds: u64) -> u32 {
        let (end, mut least) = (self.rig.now() + secs(seconds), u32::MAX);
        while self.rig.now() < end {
            if self.rig.step(self.rig.now() + secs(5)).await == Step::Waited {
                self.scribe.write(&self.rig.world.cloud);
                least = least.min(self.rig.web().serving);
            }
        }
        least
    }

    fn trouble(&self) -> String {
        self.rig.resource("web").status.trouble.unwrap_or_default()
    }

    fn states(&self) -> Vec<SeatState> {
        self.rig.web().stateful.iter().map(|seat| seat.state).collect()
    }

    fn lose_machine(&self) {
        self.rig.world.cloud.strike(&self.rig.only_machine().id, Blow::Loss);
    }
}

#[tokio::test]
async fn disks_and_address_survive_an_interruption_in_either_mode() {
    for (mode, is_same_disk) in [("reattach", true), ("onLaunch", false)] {
        let mut scene = Scene::new(json!({"blockDevicesMode": mode})).await;
        let (old, seat) = (scene.rig.only_machine(), scene.rig.seat());
        scene.rig.world.cloud.strike(&old.id, Blow::Notice);
        scene.run(900).await;
        let (new, now) = (scene.rig.only_machine(), scene.rig.seat());
        assert!(new.id != old.id && new.address == old.address && scene.rig.is_settled());
        assert_eq!(now.disks[DATA] == seat.disks[DATA], is_same_disk, "{mode}");
        assert_ne!(now.disks["root"], seat.disks["root"]);
        let counts = [Disk, Interface, Image, Snapshot].map(|kind| scene.rig.count(kind));
        assert_eq!(counts, [2, 1, 0, 2 - usize::from(is_same_disk)], "{mode}");
    }
}

#[tokio::test]
async fn a_disk_moves_by_snapshot_when_its_zone_is_given_up() {
    let within = |zone| json!({"blockDevicesMode": "reattach", "persistPrivateIp": false, "availabilityZones": [zone]});
    let mut scene = Scene::new(within("zone-a")).await;
    scene.rig.apply(group(within("zone-b"))).await;
    scene.run(900).await;
    assert_eq!(scene.rig.only_machine().pool.zone.as_str(), "zone-b");
    assert!(scene.rig.is_settled() && scene.rig.count(Disk) == 2);
}

#[tokio::test]
async fn a_full_zone_is_bridged_on_demand_and_left_for_spot_again() {
    let mut scene = Scene::new(json!({"instanceTypesSpots": ["small"]})).await;
    let pool: Pool = scene.rig.only_machine().pool;
    scene.rig.world.cloud.set_capacity(&pool, 0);
    scene.lose_machine();
    scene.run(900).await;
    let bridge = scene.rig.only_machine();
    assert_eq!((bridge.lifecycle, &bridge.pool), (Lifecycle::OnDemand, &pool));
    scene.rig.world.cloud.set_capacity(&pool, 9);
    scene.run(3 * 3600).await;
    assert_eq!(scene.rig.only_machine().lifecycle, Lifecycle::Spot);
}

#[tokio::test]
async fn nothing_is_deleted_until_a_successor_is_healthy() {
    let [link, web] = group(json!({}));
    let mut scene = Scene::of([link, web, health_check(json!({"port": 80}))]).await;
    let old = scene.rig.seat().disks;
    *scene.rig.world.prober.nothing_passes_before.lock() = scene.rig.now() + secs(7200);
    scene.lose_machine();
    scene.run(7300).await;
    let stored = scene.rig.world.cloud.stored();
    assert!(old.values().all(|id| stored.iter().any(|it| it.asset.id == *id)));
    assert!(scene.trouble().contains("never proved healthy"), "{}", scene.trouble());
    scene.rig.order(SeatVerb::Resume, None).await.unwrap();
    scene.run(1500).await;
    assert!(scene.rig.is_settled() && scene.rig.count(Disk) == 2);
}

#[tokio::test]
async fn a_listing_that_fails_is_no_missing_disk_and_a_missing_disk_is_no_blank_one() {
    let mut scene = Scene::new(json!({"blockDevicesMode": "reattach"})).await;
    let cloud = scene.rig.world.cloud.clone();
    for mishap in [Mishap::Partial, Mishap::Rejected, Mishap::TimeoutBefore].repeat(10) {
        cloud.fail_next(Call::Assets, mishap);
    }
    scene.lose_machine();
    scene.run(600).await;
    assert!(scene.trouble().contains("cannot be asked for its disks"), "{}", scene.trouble());
    assert_eq!(cloud.launches().len(), 1);
    scene.run(900).await;
    assert!(scene.rig.is_settled());

    scene.lose_machine();
    let seat = scene.rig.seat();
    scene.scribe.given_up.insert(seat.id);
    cloud.lose(&seat.disks[DATA]);
    scene.run(600).await;
    assert!(scene.trouble().contains(&format!("has lost {}", seat.disks[DATA])));
    assert_eq!(cloud.launches().len(), 2);
}

#[tokio::test]
async fn actions_work_by_command_and_once_by_property() {
    let mut scene = Scene::new(json!({"desiredCapacity": 2})).await;
    let (cloud, id) = (scene.rig.world.cloud.clone(), scene.rig.seat().id);
    let declare = |verb| {
        let actions = json!([{"statefulInstanceId": id, "type": verb}]);
        group(json!({"desiredCapacity": 2, "statefulInstanceActions": actions}))
    };
    scene.rig.apply(declare("pause")).await;
    scene.run(600).await;
    assert_eq!(scene.states(), [SeatState::Paused, SeatState::Active]);
    assert!(cloud.alive().len() == 1 && scene.rig.is_settled());

    scene.rig.order(SeatVerb::Resume, Some(id.clone())).await.unwrap();
    scene.run(600).await;
    assert_eq!((cloud.alive().len(), cloud.launches().len()), (2, 3));
    scene.rig.apply(declare("recycle")).await;
    scene.run(900).await;
    assert_eq!((cloud.alive().len(), cloud.launches().len()), (2, 4));
    scene.rig.order(SeatVerb::Recycle, None).await.unwrap();
    assert_eq!(scene.run(1200).await, 1);
    assert_eq!((cloud.alive().len(), cloud.launches().len()), (2, 6));

    let unnamed = scene.rig.order(SeatVerb::Deallocate, None).await.unwrap_err();
    assert!(unnamed.contains("name the stateful instance"), "{unnamed}");
    scene.scribe.given_up.insert(id.clone());
    scene.rig.apply(declare("deallocate")).await;
    scene.run(600).await;
    assert!(cloud.stored().iter().all(|it| it.asset.seat != id));
    assert_eq!((scene.states(), cloud.alive().len()), (vec![SeatState::Active], 1));
}

#[tokio::test]
async fn shrinking_keeps_the_data_and_growing_uses_it_again() {
    for resumes in [false, true] {
        let sized = |size| json!({"desiredCapacity": size, "updatePolicy": {"shouldResumeStateful": resumes}});
        let mut scene = Scene::new(sized(3)).await;
        scene.rig.apply(group(sized(2))).await;
        scene.run(300).await;
        assert_eq!(scene.states(), [SeatState::Parked, SeatState::Active, SeatState::Active]);
        scene
            .rig
            .order(SeatVerb::Pause, Some(scene.rig.web().stateful[1].id.clone()))
            .await
            .unwrap();
        scene.run(300).await;
        scene.rig.apply(group(sized(3))).await;
        scene.run(600).await;
        assert_eq!((scene.states().len(), scene.rig.web().serving), (3, 2 + u32::from(resumes)));
    }
}

#[tokio::test]
async fn declared_addresses_are_given_out() {
    let listed = ["127.9.0.1", "127.9.0.2"];
    let scene = Scene::new(json!({"desiredCapacity": 2, "privateIps": listed})).await;
    let alive = scene.rig.world.cloud.alive();
    let mut addresses: Vec<_> = alive.iter().map(|it| it.address.unwrap().to_string()).collect();
    addresses.sort();
    assert_eq!(addresses, listed);
}

#[tokio::test]
async fn a_roll_stops_one_machine_at_a_time() {
    let running = |script| json!({"desiredCapacity": 3, "userData": script, "updatePolicy": {"shouldRoll": true}});
    let mut scene = Scene::new(running("#!/bin/sh\none")).await;
    scene.rig.apply(group(running("#!/bin/sh\ntwo"))).await;
    assert_eq!(scene.run(2400).await, 2);
    assert_eq!(scene.rig.web().roll.unwrap().state, RollState::Finished);
    assert_eq!((scene.rig.world.cloud.launches().len(), scene.rig.count(Disk)), (6, 6));
}

#[tokio::test]
async fn a_destroy_deletes_only_what_the_resource_says() {
    let flags = delete_all();
    let kinds = [
        ("shouldDeleteVolumes", Disk),
        ("shouldDeleteSnapshots", Snapshot),
        ("shouldDeleteNetworkInterfaces", Interface),
        ("shouldDeleteImages", Image),
    ];
    for chosen in [None].into_iter().chain(kinds.map(Some)) {
        let deallocation = chosen.map(|(flag, _)| json!({flag: flags[flag]}));
        let mut scene = Scene::new(json!({"statefulDeallocation": deallocation})).await;
        // An image exists from a hand-over until the successor has proved itself.
        scene.lose_machine();
        scene.rig.run_until("replaced", |rig| rig.world.cloud.launches().len() == 2).await;
        scene.rig.destroy_web().await;
        for (_, kind) in kinds {
            let (left, goes) = (scene.rig.count(kind), chosen.is_some_and(|it| it.1 == kind));
            // The image that stays needs its snapshot.
            assert_eq!(left <= usize::from(goes && kind == Snapshot), goes, "{chosen:?} {kind:?}");
        }
        let last = scene.rig.events(EventKind::Stateful).await;
        assert!(last.iter().any(|event| event.message.contains("is gone, and has left")));
    }
}
