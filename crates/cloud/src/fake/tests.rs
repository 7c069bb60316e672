use std::collections::HashSet;

use lowtide_model::{MachineState, RefusalKind};

use super::*;
use crate::{
    CallError, Interruption, Interruptions, Listing, Machines, ManualClock, Outcome, Scope,
    conformance::{self, assert_refused, request},
};

const SECOND: Duration = Duration::from_secs(1);

fn fake(seed: u64, faults: Faults) -> (FakeCloud, ManualClock) {
    let clock = ManualClock::default();
    let fake = FakeCloud::new(seed, sample_market(), clock.clone());
    fake.set_faults(faults);
    (fake, clock)
}

fn pool() -> Pool {
    Pool::new("zone-a", "small")
}

async fn launch(fake: &FakeCloud, member: usize, lifecycle: Lifecycle) -> Outcome<Machine> {
    fake.launch(&request("us", &member.to_string(), &pool(), lifecycle)).await
}

async fn list(fake: &FakeCloud) -> Outcome<Listing> {
    fake.list(&"us".into()).await
}

#[tokio::test]
async fn it_conforms_even_with_late_visibility() {
    for late_visibility in [0.0, 1.0] {
        let (fake, clock) = fake(1, Faults { late_visibility, ..Faults::default() });
        conformance::check(&fake.cloud(), async |time| clock.advance(time)).await;
        assert_eq!(fake.alive(), []);
    }
}

/// Checks every answer against the record, and returns the answers.
async fn storm(seed: u64) -> Vec<String> {
    let (fake, clock) = fake(seed, Faults::all(0.2));
    let lag = sample_market().pace.visibility_lag;
    let mut answers = Vec::new();
    for step in 0..120 {
        let before = fake.launches().len();
        let launched = launch(&fake, step / 3, Lifecycle::Spot).await;
        let record = fake.launches();
        match &launched {
            Ok(machine) => assert_eq!(fake.machine(&machine.id).as_ref(), Some(machine)),
            Err(CallError::Refused(_)) => assert_eq!(record.len(), before),
            Err(CallError::Unknown(_)) => {}
        }
        let listing = list(&fake).await;
        if let Ok(Listing { complete: true, started_at, machines, .. }) = &listing {
            let mut due = fake.alive();
            due.retain(|machine| machine.launched_at + lag <= *started_at);
            assert!(due.iter().all(|machine| machines.contains(machine)), "seed {seed}");
        }
        let mut tokens = HashSet::new();
        assert!(record.iter().all(|it| tokens.insert(&it.machine.owner.member)), "seed {seed}");
        answers.push(format!("{launched:?} {:?}", listing.map(|it| it.machines.len())));
        clock.advance(7 * SECOND);
    }
    answers
}

#[tokio::test]
async fn faults_never_make_it_lie_and_a_seed_repeats_them() {
    let mut storms = HashSet::new();
    for seed in 0..20 {
        let answers = storm(seed).await;
        assert_eq!(storm(seed).await, answers);
        assert!(storms.insert(answers));
    }
}

#[tokio::test]
async fn a_timeout_comes_before_or_after_the_effect() {
    let (fake, _) = fake(1, Faults::default());
    for (mishap, launched) in [(Mishap::TimeoutBefore, 0), (Mishap::TimeoutAfter, 1)] {
        fake.fail_next(Call::Launch, mishap);
        assert!(matches!(launch(&fake, 0, Lifecycle::Spot).await, Err(CallError::Unknown(_))));
        assert_eq!(fake.alive().len(), launched);
    }
    fake.fail_next(Call::Terminate, Mishap::TimeoutAfter);
    assert!(fake.terminate(&"us".into(), &fake.alive()[0].id).await.is_err());
    assert_eq!(fake.alive(), []);
    assert_eq!([Call::Launch, Call::Terminate, Call::List].map(|it| fake.calls(it)), [2, 1, 0]);
}

#[tokio::test]
async fn listings_can_lag_fail_or_be_partial() {
    let (fake, clock) = fake(1, Faults { late_visibility: 1.0, ..Faults::default() });
    for member in 0..40 {
        launch(&fake, member, Lifecycle::Spot).await.unwrap();
    }
    assert_eq!(list(&fake).await.unwrap().machines, []);
    clock.advance(sample_market().pace.visibility_lag);
    assert_eq!(list(&fake).await.unwrap().machines.len(), 40);

    fake.set_faults(Faults { partial_listing: 1.0, ..Faults::default() });
    let partial = list(&fake).await.unwrap();
    assert!(!partial.complete && (1..40).contains(&partial.machines.len()));
    fake.set_faults(Faults { throttle: 1.0, ..Faults::default() });
    assert_refused(list(&fake).await, RefusalKind::Throttled);
}

#[tokio::test]
async fn capacity_and_quota_come_back_when_a_machine_ends() {
    for (lifecycle, kind) in
        [(Lifecycle::Spot, RefusalKind::NoCapacity), (Lifecycle::OnDemand, RefusalKind::Quota)]
    {
        let (fake, _) = fake(1, Faults::default());
        fake.set_capacity(&pool(), 1);
        fake.set_quota(Lifecycle::OnDemand, 1);
        let first = launch(&fake, 0, lifecycle).await.unwrap();
        assert_refused(launch(&fake, 1, lifecycle).await, kind);
        fake.end(&first.id, EndCause::Terminated);
        launch(&fake, 1, lifecycle).await.unwrap();
    }
}

#[tokio::test]
async fn an_outage_ends_by_itself() {
    let (fake, clock) = fake(1, Faults::default());
    let outage = Interruption { scope: Scope::Pool(pool()), blow: Blow::Hint, outage: 9 * SECOND };
    fake.interrupt(&"us".into(), &outage).await.unwrap();
    clock.advance(8 * SECOND);
    assert_refused(launch(&fake, 0, Lifecycle::Spot).await, RefusalKind::NoCapacity);
    clock.advance(SECOND);
    launch(&fake, 0, Lifecycle::Spot).await.unwrap();
}

#[tokio::test]
async fn a_fate_plays_out_at_its_own_time_however_far_the_clock_jumps() {
    let faults = Faults { notice: 1.0, spot_life: 60 * SECOND, ..Faults::default() };
    let (fake, clock) = fake(1, faults);
    launch(&fake, 0, Lifecycle::Spot).await.unwrap();
    let on_demand = launch(&fake, 1, Lifecycle::OnDemand).await.unwrap();
    fake.set_faults(Faults { boot_failure: 1.0, ..Faults::default() });
    launch(&fake, 2, Lifecycle::Spot).await.unwrap();

    let mut changes = fake.changes();
    clock.advance(3600 * SECOND);
    fake.catch_up();
    assert!(changes.take() && !changes.take());
    let [noticed, _, failed] = &fake.launches()[..] else { panic!("three launches") };
    assert_eq!(noticed.machine.state, MachineState::Ended(EndCause::Reclaimed));
    assert_eq!(noticed.ended_at, noticed.machine.reclaim_at);
    assert!(matches!(failed.machine.state, MachineState::Ended(EndCause::Failed(_))));
    assert_eq!(failed.ended_at, Some(Time::EPOCH + sample_market().pace.boot));
    let listed = list(&fake).await.unwrap().machines;
    assert_eq!(listed, [Machine { state: MachineState::Running, ..on_demand }]);
    assert_eq!(fake.next_step_at(), None);
}

#[tokio::test]
async fn it_holds_fifty_thousand_machines() {
    let (fake, clock) = fake(1, Faults::default());
    for member in 0..50_000 {
        launch(&fake, member, Lifecycle::Spot).await.unwrap();
    }
    clock.advance(60 * SECOND);
    let machines = list(&fake).await.unwrap().machines;
    assert_eq!(machines.iter().map(|it| it.address).collect::<HashSet<_>>().len(), 50_000);
    for machine in machines {
        fake.terminate(&machine.owner.installation, &machine.id).await.unwrap();
    }
    assert_eq!(fake.alive(), []);
}
