//! Random interruptions, orders, changes, faults and crashes lose no write and leave nothing behind.

use std::collections::BTreeSet;

use lowtide_cloud::{Blow, fake::Faults};
use lowtide_model::{AssetKind, SeatVerb};
use rand::{RngExt, seq::IndexedRandom};
use serde_json::json;

use super::{delete_all, group, linked, scribe::Scribe};
use crate::rig::{Rig, Step, secs};

#[tokio::test]
async fn no_write_is_lost_and_nothing_leaks() {
    let seeds = std::env::var("LOWTIDE_STATEFUL_SEEDS").map_or(16, |count| count.parse().unwrap());
    let (mut crashes, mut machines, mut writes) = (0, 0, 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut rig = linked(seed).await;
        let mut scribe = Scribe::default();
        crashes += storm(&mut rig, &mut scribe, seed).await;
        calm(&mut rig, &mut scribe).await;
        (machines, writes) = (machines + rig.world.cloud.launches().len(), writes + scribe.writes);
    }
    println!("{crashes} crashes, {machines} machines, {writes} writes");
    assert!(crashes > 8 * seeds && machines as u64 > 4 * seeds && writes > 200 * seeds);
}

/// The seed's low bits choose what is kept, and how.
async fn storm(rig: &mut Rig, scribe: &mut Scribe, seed: u64) -> u64 {
    let bit = |index: u32| seed >> index & 1 == 1;
    let version = |capacity: u32, script: u32| {
        group(json!({
            "desiredCapacity": capacity, "userData": format!("#!/bin/sh\nserve {script}"),
            "blockDevicesMode": if bit(0) { "reattach" } else { "onLaunch" },
            "persistRootDevice": bit(1), "persistPrivateIp": bit(2),
            "privateIps": (bit(2) && bit(3)).then_some(["127.9.0.1", "127.9.0.2", "127.9.0.3"]),
            "statefulDeallocation": delete_all(), "updatePolicy": {"shouldRoll": true},
        }))
    };
    let cloud = rig.world.cloud.clone();
    rig.apply(version(2, 0)).await;
    rig.latency = secs(8);
    cloud.set_faults(Faults { late_visibility: 0.5, ..Faults::all(0.1) });
    let (end, mut crashes, mut next_event) = (rig.now() + secs(3600), 0, rig.now());
    while rig.now() < end {
        let step = rig.step(rig.now() + secs(10)).await;
        if step == Step::Waited {
            scribe.write(&cloud);
        } else if rig.rng.random_ratio(1, 50) {
            let (downtime, stragglers) = (secs(rig.rng.random_range(0..90)), rig.rng.random());
            rig.crash(downtime, stragglers).await;
            crashes += 1;
        }
        // An order waits for a step, which here only the test can take.
        if rig.now() < next_event || step != Step::Decided || !rig.can_take_orders() {
            continue;
        }
        next_event = rig.now() + secs(rig.rng.random_range(30..300));
        let seat = rig.web().stateful.choose(&mut rig.rng).map(|seat| seat.id.clone());
        let machine = cloud.alive().choose(&mut rig.rng).cloned();
        match (rig.rng.random_range(0..12), machine) {
            (0 | 1, Some(machine)) => cloud.strike(&machine.id, Blow::Notice),
            (2 | 3, Some(machine)) => {
                cloud.set_capacity(&machine.pool, 0);
                cloud.strike(&machine.id, Blow::Loss);
            }
            (4, _) => drop(rig.order(SeatVerb::Pause, seat).await),
            (5 | 6, _) => drop(rig.order(SeatVerb::Resume, None).await),
            (7, _) => drop(rig.order(SeatVerb::Recycle, seat).await),
            (8, _) => {
                scribe.given_up.extend(seat.clone());
                drop(rig.order(SeatVerb::Deallocate, seat).await);
            }
            _ => {
                let (capacity, script) = (rig.rng.random_range(1..=3), rig.rng.random_range(0..3));
                rig.apply(version(capacity, script)).await;
            }
        }
    }
    crashes
}

/// With the faults over, the seats hold just what they need, and a destroy leaves nothing.
async fn calm(rig: &mut Rig, scribe: &mut Scribe) {
    let cloud = rig.world.cloud.clone();
    cloud.set_faults(Faults::default());
    let (end, mut resumed) = (rig.now() + secs(2400), false);
    while rig.now() < end {
        match rig.step(rig.now() + secs(30)).await {
            Step::Waited => scribe.write(&cloud),
            Step::Decided if !resumed && rig.can_take_orders() => {
                drop(rig.order(SeatVerb::Resume, None).await);
                resumed = true;
            }
            _ => {}
        }
    }
    rig.settle().await;
    let (web, stored) = (rig.web(), cloud.stored());
    assert_eq!((web.serving, cloud.alive().len() as u32), (web.target, web.target));
    let seats: BTreeSet<_> = web.stateful.iter().map(|seat| &seat.id).collect();
    assert!(stored.iter().all(|it| seats.contains(&it.asset.seat)), "{stored:?}");
    for seat in web.stateful.iter().filter(|seat| seat.member.is_some()) {
        let has = |kind| {
            stored.iter().filter(|it| it.asset.seat == seat.id && it.asset.kind == kind).count()
        };
        // The next snapshot may be under way beside the last.
        let is_lean = has(AssetKind::Disk) == seat.disks.len()
            && has(AssetKind::Interface) == usize::from(seat.address.is_some())
            && has(AssetKind::Snapshot) <= 2 * seat.disks.len()
            && has(AssetKind::Image) == 0;
        assert!(is_lean, "{seat:?}: {:#?}", Vec::from_iter(stored.iter().map(|it| &it.asset)));
    }
    cloud.set_faults(Faults::all(0.1));
    rig.apply([super::link()]).await;
    let end = rig.now() + secs(3600);
    while rig.resources().len() > 1 {
        assert!(rig.now() < end, "{:#?}", rig.resources());
        if rig.step(end).await != Step::Waited && rig.rng.random_ratio(1, 20) {
            rig.crash(secs(5), true).await;
        }
    }
    assert_eq!((cloud.stored(), cloud.alive()), (vec![], vec![]));
}

impl Rig {
    fn can_take_orders(&self) -> bool {
        let waits = self.resource("web").status.why.waiting_on;
        !waits.iter().any(|wait| wait.starts_with("the cloud's prices"))
    }
}
