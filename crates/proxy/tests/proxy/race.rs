//! Requests against stops, with the engine's side of the protocol played as fast as it will go.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use lowtide_model::{Gate, Route, Scheme};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::{task, time};

use crate::rig::*;

const CALLERS: u64 = 2;
/// Races run side by side, since each mostly waits. Together they make 10,000 stops.
const RACES: u64 = 20;
const STOPS: u32 = 500;

async fn dawdle(rng: &mut ChaCha8Rng) {
    match rng.random_range(0..40) {
        0..10 => time::sleep(Duration::from_millis(rng.random_range(0..3))).await,
        turns => {
            for _ in 10..turns {
                task::yield_now().await;
            }
        }
    }
}

/// Sends writes, which are never repeated, so any that met a stopped machine would fail.
async fn keep_calling(rig: Arc<Rig>, seed: u64, done: Arc<OnceLock<()>>) -> Vec<String> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (mut caller, mut sent) = (None, Vec::new());
    while done.get().is_none() {
        let body = format!("{seed}-{}", sent.len());
        let mut peer = match caller.take() {
            Some(peer) => peer,
            None => rig.call("").await,
        };
        peer.send(&post(&body)).await;
        assert_eq!(peer.message().await.status(), 200, "request {body}");
        // A plain connection that stayed open would prevent every stop.
        caller = Some(peer).filter(|_| rig.rule.routes[0].source != Scheme::Tcp);
        sent.push(body);
        dawdle(&mut rng).await;
        time::sleep(Duration::from_millis(rng.random_range(0..3))).await;
    }
    sent
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn no_request_is_lost_or_doubled_by_ten_thousand_stops() {
    task::JoinSet::from_iter((0..RACES).map(race)).join_all().await;
}

async fn race(number: u64) {
    let (mut rig, machine) = Rig::awake().await;
    if number.is_multiple_of(4) {
        rig.rule.routes = vec![Route::tcp(rig.port, rig.target_port)];
        rig.wake();
    }
    let seed = number * (CALLERS + 1);
    let (rig, done) = (Arc::new(rig), Arc::default());
    let mut machine = machine.serve("up");
    let callers: Vec<_> = (seed + 1..=seed + CALLERS)
        .map(|seed| tokio::spawn(keep_calling(rig.clone(), seed, Arc::clone(&done))))
        .collect();

    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (mut received, mut stops) = (Vec::new(), 0);
    while stops < STOPS {
        dawdle(&mut rng).await;
        rig.proxy.set(&rig.rule, Gate::Shut, &[LOCALHOST]);
        let wake_calls = rig.wake_calls();
        let activity = rig.activity();
        assert_eq!(activity.gate, Gate::Shut);
        if (activity.in_flight, activity.held) == (0, 0) {
            stops += 1;
            let requests = machine.requests.clone();
            let at_stop = requests.lock().len();
            machine.kill().await;
            until(|| rig.wake_calls() > wake_calls).await;
            assert_eq!((requests.lock().len(), rig.activity().in_flight), (at_stop, 0));
            received.append(&mut requests.lock());
            rig.sleep();
            machine = rig.start_machine().await.serve("up");
        }
        rig.wake();
    }

    done.set(()).unwrap();
    let mut sent = Vec::new();
    for caller in callers {
        sent.extend(soon(caller).await.unwrap());
    }
    received.append(&mut machine.requests.lock());
    let mut received: Vec<_> = received.into_iter().map(|request| request.body).collect();
    sent.sort();
    received.sort();
    assert_eq!(sent, received);
    assert_eq!((rig.counters().failed, rig.counters().retries), (0, 0));
}
