//! What the proxy answers by itself: the progress page, heartbeats and redirects.

use lowtide_model::{Route, Scheme};

use crate::rig::*;

const NAVIGATES: &str = "Sec-Fetch-Mode: navigate\r\n";

fn request(line: &str, headers: &str) -> String {
    format!("{line} HTTP/1.1\r\nHost: web:81\r\nAccept: text/html\r\n{headers}\r\n")
}

#[tokio::test]
async fn a_browser_gets_a_page_that_is_told_when_a_machine_accepts() {
    let mut rig = Rig::asleep();
    rig.rule.name = "</title><b>&{script}".into();
    rig.sleep();
    for sign in [NAVIGATES, "Upgrade-Insecure-Requests: 1\r\n"] {
        let page = rig.call(&request("GET /cart", sign)).await.message().await;
        assert_eq!(page.refusal(), (503, "waking"));
        assert_eq!(page.header("cache-control"), Some("no-store"));
        assert!(page.body.contains("<bdi>&lt;/title>&lt;b>&amp;{script}</bdi>"));
        assert!(!page.body.contains("<b>") && !page.body.contains("://"));
    }
    assert_eq!((rig.wake_calls(), rig.counters().refused), (2, 0));

    let mut waiting = rig.call(&request("HEAD /cart", "Lowtide-Wait: 1\r\n")).await;
    rig.until_held(1).await;
    rig.wake();
    until(|| rig.counters().retries > 0).await;
    let machine = rig.start_machine().await.serve("up");
    assert_eq!(waiting.head().await.unwrap().refusal(), (200, "awake"));
    assert_eq!(rig.call(&request("GET /cart", NAVIGATES)).await.message().await.body, "up");
    assert_eq!(machine.requests.lock().len(), 1);
}

#[tokio::test]
async fn all_but_a_navigation_is_held_and_so_is_that_if_the_page_is_off() {
    let mut rig = Rig::asleep();
    let mut callers = Vec::new();
    for request in [
        request("POST /", NAVIGATES),
        request("DELETE /", NAVIGATES),
        request("GET /", &format!("{NAVIGATES}Content-Length: 1\r\n")) + "x",
        request("GET /", "Sec-Fetch-Mode: cors\r\nUpgrade-Insecure-Requests: 1\r\n"),
        request("GET /", ""),
    ] {
        callers.push(rig.call(&request).await);
    }
    rig.until_held(5).await;
    rig.rule.front.hides_progress = true;
    rig.sleep();
    callers.push(rig.call(&request("GET /", NAVIGATES)).await);
    rig.until_held(6).await;
    rig.rule.front.hides_progress = false;
    rig.sleep();
    // This one came last, so the others have waited longer than a page takes.
    assert_eq!(rig.call(&request("GET /", NAVIGATES)).await.message().await.status(), 503);

    let _machine = rig.start_machine().await.serve("up");
    for mut caller in callers {
        assert_eq!(caller.message().await.body, "up");
    }
}

#[tokio::test]
async fn a_heartbeat_is_use_but_wakes_nothing_and_reaches_no_machine() {
    let rig = Rig::asleep();
    let beat =
        async || rig.call(&request("POST /app/.lowtide/heartbeat", "")).await.message().await;
    assert_eq!(beat().await.refusal(), (503, "asleep"));
    let machine = rig.start_machine().await.serve("up");
    let before = rig.activity().last_use;
    until(|| lowtide_model::Time::now() > before).await;
    assert_eq!(beat().await.refusal(), (200, "awake"));
    assert!(rig.activity().last_use > before);
    assert_eq!((rig.wake_calls(), machine.requests.lock().len()), (0, 0));
}

#[tokio::test]
async fn a_redirect_keeps_host_path_and_query_and_wakes_nothing() {
    let mut rig = Rig::asleep();
    for (port, line, location) in [
        (443, "POST //a%20b?c=d", "https://web//a%20b?c=d"),
        (8443, "GET /", "https://web:8443/"),
        (443, "OPTIONS *", "https://web/"),
    ] {
        rig.rule.routes =
            vec![Route { target: Scheme::Https, redirects: true, ..Route::http(rig.port, port) }];
        rig.sleep();
        let reply = rig.call(&request(line, "")).await.message().await;
        assert_eq!((reply.status(), reply.header("location")), (308, Some(location)));
    }
    assert_eq!(rig.wake_calls(), 0);
}
