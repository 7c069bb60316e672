//! Several machines: sharing the load, and losing one.

use std::net::IpAddr;

use lowtide_model::Gate;

use crate::rig::*;

fn ip(number: u8) -> IpAddr {
    [127, 0, 1, number].into()
}

impl Rig {
    fn serve_from(&self, numbers: impl IntoIterator<Item = u8>) {
        let machines: Vec<_> = numbers.into_iter().map(ip).collect();
        self.proxy.set(&self.rule, Gate::Open, &machines);
    }

    async fn machine(&self, number: u8) -> Machine {
        Machine::at(ip(number), self.target_port).await
    }

    async fn expect_all_served(&self, request: &str, times: usize) {
        let mut caller = self.call("").await;
        for _ in 0..times {
            caller.send(request).await;
            assert_eq!(caller.message().await.status(), 200);
        }
    }
}

#[tokio::test]
async fn idle_machines_share_requests_evenly() {
    let rig = Rig::asleep();
    let mut machines = Vec::new();
    for number in 1..=3 {
        machines.push(rig.machine(number).await.serve("up"));
    }
    rig.serve_from(1..=3);
    rig.expect_all_served(&get("/"), 30).await;
    assert!(machines.iter().all(|machine| machine.requests.lock().len() == 10));
}

#[tokio::test]
async fn a_busy_machine_is_passed_over_and_a_removed_one_finishes_its_own() {
    let rig = Rig::asleep();
    let slow = rig.machine(1).await;
    rig.serve_from([1]);
    let mut waiting = rig.call(&get("/slow")).await;
    let (mut link, _) = slow.request().await;

    let quick = rig.machine(2).await.serve("quick");
    rig.serve_from([1, 2]);
    rig.expect_all_served(&get("/"), 4).await;
    rig.serve_from([2]);
    link.send(OK).await;
    assert_eq!(waiting.message().await.body, "ok");
    rig.expect_all_served(&get("/"), 4).await;
    assert_eq!((link.rest().await.as_str(), quick.requests.lock().len()), ("", 8));
}

#[tokio::test]
async fn writes_go_round_a_dead_machine_which_is_then_left_alone() {
    let rig = Rig::asleep();
    let (dying, living) = (rig.machine(1).await.serve("a"), rig.machine(2).await.serve("b"));
    rig.serve_from([1, 2]);
    rig.expect_all_served(&post("x"), 4).await;
    dying.kill().await;
    rig.expect_all_served(&post("x"), 100).await;
    assert_eq!(living.requests.lock().len(), 102);
    assert!((1..25).contains(&rig.counters().retries), "{:?}", rig.counters());
}

#[tokio::test]
async fn a_read_that_a_machine_died_with_goes_to_another() {
    let rig = Rig::asleep();
    let dying = rig.machine(1).await;
    rig.serve_from([1]);
    let mut caller = rig.call(&get("/")).await;
    let (link, _) = dying.request().await;
    let _living = rig.machine(2).await.serve("other");
    rig.serve_from([1, 2]);
    drop(link);
    assert_eq!(caller.message().await.body, "other");
}
