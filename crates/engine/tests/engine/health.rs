//! Thresholds and pace of probing.

use lowtide_model::{EventKind, Health};
use serde_json::json;

use crate::rig::{
    Rig,
    files::{fleet, health_check},
    secs,
};

#[tokio::test]
async fn a_verdict_turns_only_after_its_threshold() {
    let check = json!({"port": 8000, "interval": 10, "healthy": 2, "unhealthy": 3});
    let web = fleet("web", 1, json!({"autoHealing": false}));
    let mut rig = Rig::running([web, health_check(check)]).await;
    let address = rig.web().machines[0].address.unwrap();

    for (sick, results_needed) in [(true, 3), (false, 2)] {
        *rig.world.prober.sick.lock() = sick.then_some(address).into_iter().collect();
        let (probes, began) = (*rig.world.prober.probes.lock(), rig.now());
        rig.run_until("turned", |rig| (rig.web().serving == 0) == sick).await;
        assert_eq!(*rig.world.prober.probes.lock() - probes, results_needed);
        assert_eq!(rig.now().since(began), secs(10) * results_needed as u32);
    }
}

#[tokio::test]
async fn an_unhealthy_machine_is_replaced_after_its_grace() {
    let web = fleet("web", 1, json!({"healthCheckGracePeriod": 60}));
    let mut rig = Rig::running([web, health_check(json!({"port": 8000}))]).await;
    let sick = rig.web().machines.remove(0);
    rig.world.prober.sick.lock().extend(sick.address);
    rig.run_for(secs(25)).await;
    assert_eq!(rig.web().machines[0].health, Health::Failing("connection refused".into()));
    rig.settle().await;
    assert_ne!(rig.web().machines[0].member, sick.member);
    assert_eq!(rig.world.cloud.launches().len(), 2);
}

#[tokio::test]
async fn probes_of_a_slow_starter_back_off() {
    let mut rig = Rig::new(1).await;
    *rig.world.prober.nothing_passes_before.lock() = rig.now() + secs(280);
    rig.apply([fleet("web", 1, json!({})), health_check(json!({"port": 8000}))]).await;
    rig.run_for(secs(31)).await;
    assert!(*rig.world.prober.probes.lock() > 15);
    rig.settle().await;
    assert!(*rig.world.prober.probes.lock() < 100);
}

#[tokio::test]
async fn one_failed_probe_after_a_restart_takes_no_machine_out() {
    let check = health_check(json!({"port": 8000, "interval": 10, "unhealthy": 2}));
    let mut rig = Rig::running([fleet("web", 3, json!({})), check]).await;
    rig.crash(secs(600), false).await;
    *rig.world.prober.nothing_passes_before.lock() = rig.now() + secs(10);
    rig.run_for(secs(60)).await;
    assert_eq!(rig.events(EventKind::Unhealthy).await, []);
    assert!(rig.web().machines.iter().all(|it| it.health == Health::Passing));
}
