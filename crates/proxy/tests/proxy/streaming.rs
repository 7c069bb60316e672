//! Bodies and tunnels pass as they come, and count as use until they end.

use std::time::Duration;

use lowtide_model::Time;
use tokio::{io::AsyncWriteExt, time};

use crate::rig::*;

const CHUNKED_POST: &str = "POST / HTTP/1.1\r\nHost: web\r\nTransfer-Encoding: chunked\r\n\r\n";
const CHUNKED_OK: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

fn upgrade(protocol: &str) -> String {
    format!(
        "GET / HTTP/1.1\r\nHost: web\r\nConnection: keep-alive, Upgrade\r\nUpgrade: {protocol}\r\n\r\n"
    )
}

/// Scenario: stopped during long request.
#[tokio::test]
async fn both_bodies_stream_at_once_and_idleness_starts_when_the_response_ends() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call(CHUNKED_POST).await;
    let mut link = machine.accept().await;
    link.head().await.unwrap();
    link.send(CHUNKED_OK).await;
    caller.head().await.unwrap();
    for chunk in ["3\r\none\r\n", "3\r\ntwo\r\n", "0\r\n\r\n"] {
        caller.send(chunk).await;
        link.expect(chunk).await;
        link.send("1\r\n.\r\n").await;
        caller.expect("1\r\n.\r\n").await;
        assert_eq!(rig.activity().in_flight, 1);
    }

    time::sleep(Duration::from_millis(5)).await;
    let ending = Time::now();
    link.send("0\r\n\r\n").await;
    caller.expect("0\r\n\r\n").await;
    rig.until_in_flight(0).await;
    assert!(rig.activity().last_use >= ending);
}

#[tokio::test]
async fn large_bodies_arrive_intact() {
    let (rig, machine) = Rig::awake().await;
    let body: String = (0..1_000_000).map(|number| format!("{number},")).collect();
    let caller = async { rig.call(&post(&body)).await.message().await.body };
    let echo = async {
        let (mut link, Message { body, .. }) = machine.request().await;
        link.send(&format!("{CHUNKED_OK}{:x}\r\n{body}\r\n0\r\n\r\n", body.len())).await;
    };
    assert!(tokio::join!(caller, echo).0 == body);
}

#[tokio::test]
async fn a_held_caller_is_told_to_continue_only_when_a_machine_is_there() {
    let rig = Rig::asleep();
    let head = "PUT / HTTP/1.1\r\nHost: web\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n";
    let mut caller = rig.call(head).await;
    rig.until_held(1).await;
    assert!(caller.0.get_ref().try_read(&mut [0]).is_err());
    let _machine = rig.start_machine().await.serve("up");
    assert_eq!(caller.message().await.status(), 100);
    caller.send("x").await;
    assert_eq!(caller.message().await.body, "up");
}

#[tokio::test]
async fn a_refusal_before_the_body_is_read_reaches_the_caller() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call(CHUNKED_POST).await;
    let mut link = machine.accept().await;
    link.head().await.unwrap();
    link.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n").await;
    assert_eq!(caller.message().await.status(), 413);
    assert_eq!(link.rest().await, "");
}

#[tokio::test]
async fn a_body_that_breaks_off_never_looks_whole() {
    let (rig, machine) = Rig::awake().await;
    let caller = rig.call(&format!("{CHUNKED_POST}3\r\none\r\n")).await;
    let mut link = machine.accept().await;
    link.head().await.unwrap();
    link.expect("3\r\none\r\n").await;
    drop(caller);
    assert_eq!(link.rest().await, "");

    for response in [&format!("{CHUNKED_OK}3\r\none\r\n"), &OK[..OK.len() - 1]] {
        let mut caller = rig.call(&get("/")).await;
        machine.request().await.0.send(response).await;
        assert!(caller.try_message().await.is_none());
    }
    rig.until_in_flight(0).await;
    assert_eq!(rig.counters().failed, 2);
}

#[tokio::test]
async fn a_caller_that_leaves_mid_response_frees_the_machine() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call(&get("/events")).await;
    let (mut link, _) = machine.request().await;
    link.send(CHUNKED_OK).await;
    caller.head().await.unwrap();
    drop(caller);
    assert_eq!(link.rest().await, "");
    rig.until_in_flight(0).await;
}

/// Scenario: open websocket is use.
#[tokio::test]
async fn a_websocket_wakes_its_rule_and_is_in_flight_until_it_closes() {
    let rig = Rig::asleep();
    let mut caller = rig.call(&upgrade("websocket")).await;
    rig.until_held(1).await;
    let machine = rig.start_machine().await;
    let (mut link, request) = machine.request().await;
    assert_eq!(request.header("upgrade"), Some("websocket"));
    link.send("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nearly")
        .await;
    let response = caller.head().await.unwrap();
    assert_eq!((response.status(), response.header("upgrade")), (101, Some("websocket")));
    assert_eq!(response.header("connection"), Some("upgrade"));
    caller.expect("early").await;

    rig.sleep();
    caller.send("ping").await;
    caller.0.shutdown().await.unwrap();
    assert_eq!(link.rest().await, "ping");
    link.send("pong").await;
    caller.expect("pong").await;
    assert_eq!(rig.activity().in_flight, 1);
    drop(link);
    rig.until_in_flight(0).await;
}

#[tokio::test]
async fn a_declined_upgrade_and_one_to_http_2_stay_ordinary_requests() {
    let (rig, machine) = Rig::awake().await;
    let machine = machine.serve("plain");
    let mut caller = rig.call("").await;
    for (protocol, passed_on) in [("websocket", true), ("h2c", false), ("websocket, H2C", false)] {
        caller.send(&upgrade(protocol)).await;
        assert_eq!(caller.message().await.body, "plain");
        assert_eq!(machine.requests.lock().pop().unwrap().header("upgrade").is_some(), passed_on);
    }
}
