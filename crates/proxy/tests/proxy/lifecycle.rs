//! Timeouts and shutdown.

use std::time::Duration;

use lowtide_proxy::Settings;
use tokio::{io::AsyncWriteExt, net::TcpStream, time};

use crate::rig::*;

const SHORT: Duration = Duration::from_millis(300);
const NEVER: Duration = Duration::from_secs(3600);

fn patient() -> Settings {
    Settings { header_timeout: NEVER, idle_timeout: NEVER, ..Settings::default() }
}

#[tokio::test]
async fn a_head_that_never_comes_or_only_trickles_loses_its_connection() {
    let rig = Rig::new(Settings { header_timeout: SHORT, ..patient() });
    let _machine = rig.start_machine().await.serve("up");
    assert_eq!(rig.call("").await.rest().await, "");

    let mut caller = rig.call(&get("/")).await;
    caller.message().await;
    time::sleep(2 * SHORT).await;
    caller.send(&get("/")).await;
    caller.message().await;
    caller.send("GET / HTTP/1.1\r\nX: ").await;
    soon(async {
        while caller.0.write_all(b"y").await.is_ok() {
            time::sleep(SHORT / 20).await;
        }
    })
    .await;
}

#[tokio::test]
async fn an_idle_connection_closes_but_a_held_or_slow_request_does_not() {
    let rig = Rig::new(Settings { idle_timeout: SHORT, ..patient() });
    let mut caller = rig.call(&get("/")).await;
    time::sleep(2 * SHORT).await;
    let (mut link, _) = rig.start_machine().await.request().await;
    time::sleep(2 * SHORT).await;
    link.send(OK).await;
    assert_eq!(caller.message().await.body, "ok");
    assert_eq!(caller.rest().await, "");
}

#[tokio::test]
async fn a_stalled_request_cannot_keep_its_rule_awake_and_holding_is_no_stall() {
    let rig = Rig::new(Settings { stall_timeout: SHORT, ..patient() });
    let mut caller = rig.call(&get("/")).await;
    time::sleep(2 * SHORT).await;
    rig.until_held(1).await;
    let _link = rig.start_machine().await.request().await;
    assert_eq!(caller.rest().await, "");
    rig.until_in_flight(0).await;
}

#[tokio::test]
async fn shutdown_finishes_what_is_in_flight_and_turns_away_the_rest() {
    let (rig, machine) = Rig::awake().await;
    let (mut idle, mut served) = (rig.call("").await, rig.call(&get("/")).await);
    let (mut link, _) = machine.request().await;
    rig.sleep();
    let mut held = rig.call(&get("/")).await;
    rig.until_held(1).await;

    let callers = async {
        assert_eq!(held.message().await.refusal(), (503, "withdrawn"));
        assert_eq!(idle.rest().await, "");
        rig.wake();
        assert!(TcpStream::connect((LOCALHOST, rig.port)).await.is_err());
        link.send(OK).await;
        assert_eq!(served.message().await.body, "ok");
    };
    soon(async { tokio::join!(rig.proxy.shutdown(NEVER), callers) }).await;
}

#[tokio::test]
async fn shutdown_cuts_what_outlasts_its_grace() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call(&get("/")).await;
    let (mut link, _) = machine.request().await;
    soon(rig.proxy.shutdown(SHORT)).await;
    assert_eq!((caller.rest().await, link.rest().await), (String::new(), String::new()));
}
