//! Requests that arrive while no machine can take them.

use std::{collections::BTreeSet, time::Duration};

use lowtide_model::{Gate, IgnoredCallers};
use lowtide_proxy::Settings;
use tokio::{net::TcpSocket, time};

use crate::rig::*;

#[tokio::test]
async fn a_held_request_wakes_its_rule_and_is_delivered_once() {
    let rig = Rig::asleep();
    let request = "POST /cart?key=secret HTTP/1.1\r\nHost: web\r\nContent-Length: 4\r\n\r\nmilk";
    let mut caller = rig.call(request).await;
    rig.until_held(1).await;
    assert_eq!(rig.wake_calls(), 1);
    assert_eq!(rig.activity().last_held.unwrap(), "POST /cart from 127.0.0.1");

    let machine = rig.start_machine().await.serve("up");
    assert_eq!(caller.message().await.body, "up");
    let bodies: Vec<_> = machine.requests.lock().iter().map(|r| r.body.clone()).collect();
    assert_eq!(bodies, ["milk"]);
    assert_eq!((rig.counters().requests, rig.counters().held, rig.activity().held), (1, 1, 0));
}

#[tokio::test]
async fn a_shut_gate_holds_even_with_a_machine_and_an_open_one_holds_without() {
    let (rig, machine) = Rig::awake().await;
    let _machine = machine.serve("up");
    for (gate, machines) in [(Gate::Shut, &[LOCALHOST][..]), (Gate::Open, &[])] {
        rig.proxy.set(&rig.rule, gate, machines);
        let mut caller = rig.call(&get("/")).await;
        rig.until_held(1).await;
        rig.wake();
        assert_eq!(caller.message().await.body, "up");
    }
    assert_eq!(rig.wake_calls(), 2);
}

/// Scenario: first request fails.
#[tokio::test]
async fn a_machine_that_looks_ready_before_it_listens_gets_the_request_once_it_does() {
    let rig = Rig::asleep();
    let mut caller = rig.call(&post("order")).await;
    rig.until_held(1).await;
    rig.wake();
    until(|| rig.counters().retries >= 3).await;
    let activity = rig.activity();
    assert_eq!(activity.held + activity.in_flight, 1);

    let machine = rig.start_machine().await.serve("up");
    assert_eq!(caller.message().await.body, "up");
    assert_eq!((machine.requests.lock().len(), rig.wake_calls()), (1, 1));
}

#[tokio::test]
async fn the_wake_deadline_ends_in_a_503_whether_machines_are_absent_or_refuse() {
    let mut rig = Rig::asleep();
    rig.rule.wake_deadline = Duration::from_millis(200);
    for change in [Rig::sleep, Rig::wake] {
        change(&rig);
        let response = rig.call(&get("/")).await.message().await;
        assert_eq!(response.refusal(), (503, "wake-deadline"));
        assert_eq!(
            response.body,
            "lowtide: no machine of this service became ready within 200ms\n"
        );
    }
    assert_eq!((rig.counters().refused, rig.activity().held, rig.activity().in_flight), (2, 0, 0));
}

#[tokio::test]
async fn a_full_queue_refuses_the_next_request_at_once() {
    let rig = Rig::new(Settings { max_held: 2, ..Settings::default() });
    let _held = [rig.call(&get("/")).await, rig.call(&get("/")).await];
    rig.until_held(2).await;
    assert_eq!(rig.call(&get("/")).await.message().await.refusal(), (503, "queue-full"));
    assert_eq!(rig.activity().held, 2);
}

#[tokio::test]
async fn a_caller_that_hangs_up_is_released_even_behind_an_unread_body() {
    let rig = Rig::asleep();
    for request in [get("/"), post("small"), post(&"x".repeat(40_000))] {
        let caller = rig.call(&request).await;
        rig.until_held(1).await;
        drop(caller);
        rig.until_held(0).await;
    }
    assert_eq!(rig.counters().abandoned, 3);
}

/// Scenario: monitor prevents sleep.
#[tokio::test]
async fn ignored_callers_neither_wake_nor_keep_awake() {
    let mut rig = Rig::asleep();
    rig.rule.ignored.path_prefixes = vec!["/health".into()];
    rig.rule.ignored.agents = vec!["uptimerobot".into()];
    rig.sleep();
    let before = rig.activity();
    let monitor = "GET / HTTP/1.1\r\nHost: web\r\nUser-Agent: Mozilla (UptimeRobot/2)\r\n\r\n";
    let write = "DELETE /health HTTP/1.1\r\nHost: web\r\n\r\n";
    for (request, status) in [(monitor, 200), (&get("/health/db"), 200), (write, 503)] {
        assert_eq!(rig.call(request).await.message().await.refusal(), (status, "asleep"));
    }
    rig.proxy.set(&rig.rule, Gate::Open, &[]);
    assert_eq!(rig.call(monitor).await.message().await.refusal(), (503, "no-machine"));

    let machine = rig.start_machine().await;
    time::sleep(Duration::from_millis(5)).await;
    let mut caller = rig.call(monitor).await;
    let (mut link, _) = machine.request().await;
    assert_eq!(rig.activity().in_flight, 0);
    link.send(OK).await;
    assert_eq!(caller.message().await.body, "ok");
    rig.sleep();
    assert_eq!((rig.activity(), rig.wake_calls(), rig.counters().ignored), (before, 0, 5));

    let _real = [rig.call(&get("/healthy")).await, rig.call(&get("/health/../admin")).await];
    rig.until_held(2).await;
}

#[tokio::test]
async fn an_ignored_network_goes_by_the_peer_and_not_by_what_it_claims() {
    let mut rig = Rig::asleep();
    let request = "GET / HTTP/1.1\r\nHost: web\r\nX-Forwarded-For: 10.0.0.1\r\n\r\n";
    let network =
        |ip: [u8; 4]| IgnoredCallers { networks: vec![(ip.into(), 8)], ..Default::default() };
    rig.rule.ignored = network([127, 0, 0, 0]);
    rig.sleep();
    assert_eq!(rig.call(request).await.message().await.refusal(), (200, "asleep"));
    rig.rule.ignored = network([10, 0, 0, 0]);
    rig.sleep();
    let _caller = rig.call(request).await;
    rig.until_held(1).await;
}

#[tokio::test]
async fn a_thousand_held_requests_all_reach_an_http_1_0_server_with_a_backlog_of_five() {
    let rig = Rig::asleep();
    let mut callers = Vec::new();
    for number in 0..1000 {
        callers.push(rig.call(&post(&number.to_string())).await);
    }
    rig.until_held(1000).await;

    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((LOCALHOST, rig.target_port).into()).unwrap();
    let machine = Machine(socket.listen(5).unwrap());
    rig.wake();
    let mut seen = BTreeSet::new();
    while seen.len() < 1000 {
        let mut link = machine.accept().await;
        // Of two attempts to connect that both succeed, one is closed unused.
        let Some(Message { body, .. }) = link.try_message().await else { continue };
        link.send(&format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
            .await;
        assert!(seen.insert(body));
    }
    for (number, caller) in callers.iter_mut().enumerate() {
        assert_eq!(caller.message().await.body, number.to_string());
    }
}
