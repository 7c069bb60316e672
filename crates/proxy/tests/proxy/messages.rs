//! What a machine and a caller each get, byte for byte, and what is refused.

use crate::rig::*;

#[tokio::test]
async fn hop_by_hop_headers_stop_and_forwarded_ones_are_the_proxys_own() {
    let (rig, machine) = Rig::awake().await;
    let request = "GET /a%20b?c=d HTTP/1.1\r\nHost: Web:80\r\nAccept: a\r\nAccept: b\r\n\
        Connection: X-Private, Host, X-Forwarded-Proto\r\nX-Private: 1\r\nKeep-Alive: 5\r\nTE: gzip\r\n\
        Proxy-Authorization: x\r\nUpgrade: websocket\r\nX-Forwarded-For: 10.0.0.1\r\n\
        X-Forwarded-Proto: https\r\nX_Forwarded_Host: evil\r\nForwarded: for=x\r\nX-Real-IP: x\r\n\r\n";
    let mut caller = rig.call(request).await;
    let (mut link, request) = machine.request().await;
    let expected = format!(
        "GET /a%20b?c=d HTTP/1.1\r\nhost: Web:80\r\naccept: a\r\naccept: b\r\n\
        x-forwarded-for: 10.0.0.1, 127.0.0.1\r\nx-forwarded-proto: http\r\n\
        x-forwarded-host: Web:80\r\nx-forwarded-port: {}\r\n\r\n",
        rig.port
    );
    assert_eq!(request.head, expected);

    link.send(
        "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.1 200 Fine\r\nSet-Cookie: a\r\n\
        Set-Cookie: b\r\nDate: today\r\nX-Private: 1\r\nConnection: close, X-Private\r\n\
        Keep-Alive: 5\r\nContent-Length: 2\r\n\r\nok",
    )
    .await;
    let expected = "HTTP/1.1 200 Fine\r\nset-cookie: a\r\nset-cookie: b\r\ndate: today\r\n\
        content-length: 2\r\n\r\nok";
    caller.expect(expected).await;
}

#[tokio::test]
async fn ambiguous_requests_reach_no_machine() {
    let (rig, machine) = Rig::awake().await;
    let machine = machine.serve("up");
    let many_headers = "X: y\r\n".repeat(200);
    for (headers, status) in [
        ("", 400),
        ("Host: a\r\nHost: b\r\n", 400),
        ("Host: a/b\r\n", 400),
        ("Host: a:b@c\r\n", 400),
        ("Host: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n", 400),
        ("Host: a\r\nContent-Length: +1\r\n", 400),
        ("Host: a\r\nTransfer-Encoding : chunked\r\n", 400),
        ("Host: a\r\nTransfer-Encoding: chunked, gzip\r\n", 400),
        ("Host: a\r\nX: folded\r\n over\r\n", 400),
        ("Host: a\r\nTransfer-Encoding: gzip, chunked\r\n", 501),
        (&many_headers, 431),
    ] {
        let request = format!("POST / HTTP/1.1\r\n{headers}\r\n0\r\n\r\n{}", get("/smuggled"));
        let mut caller = rig.call(&request).await;
        assert_eq!(caller.message().await.status(), status, "{headers}");
        assert_eq!(caller.rest().await, "", "{headers}");
    }
    let mut connect = rig.call("CONNECT web:80 HTTP/1.1\r\nHost: web\r\n\r\n").await;
    assert_eq!(connect.message().await.status(), 501);
    assert_eq!(machine.requests.lock().len(), 0);
}

#[tokio::test]
async fn a_request_is_framed_anew_so_its_body_stays_a_body() {
    let (rig, machine) = Rig::awake().await;
    let machine = machine.serve("up");
    let inner = get("/smuggled");
    let chunked = format!("{:x};ext\r\n{inner}\r\n0\r\nSum: 1\r\nHost: evil\r\n\r\n", inner.len());
    for rest in [
        format!("Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n{chunked}"),
        format!("Connection: transfer-encoding\r\nTransfer-Encoding: chunked\r\n\r\n{chunked}"),
        format!("Connection: content-length\r\nContent-Length: {}\r\n\r\n{inner}", inner.len()),
    ] {
        let mut caller = rig.call(&format!("GET / HTTP/1.1\r\nHost: web\r\n{rest}")).await;
        assert_eq!(caller.message().await.body, "up");
        let [request] = &machine.requests.lock().split_off(0)[..] else {
            panic!("not one request")
        };
        assert_eq!(request.body, inner);
        let is_chunked = request.header("transfer-encoding").is_some();
        assert_ne!(request.header("content-length").is_some(), is_chunked);
        assert_eq!(request.header("sum").is_some(), is_chunked);
        assert!(!request.head.contains("evil"));
    }
}

#[tokio::test]
async fn one_connection_carries_responses_of_every_framing() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call("HEAD / HTTP/1.1\r\nHost: web\r\n\r\n").await;
    let (mut link, _) = machine.request().await;
    link.send("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n").await;
    assert_eq!(caller.head().await.unwrap().header("content-length"), Some("99"));

    for (response, status, body) in [
        ("HTTP/1.1 204 No Content\r\n\r\n", 204, ""),
        ("HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n", 304, ""),
        ("HTTP/1.1 404\r\nContent-Length: 0\r\n\r\n", 404, ""),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 200, "ok"),
        ("HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2, 2\r\n\r\nok", 200, "ok"),
        ("HTTP/1.0 200 OK\n\nuntil the end", 200, "until the end"),
    ] {
        caller.send(&get("/")).await;
        link.message().await;
        link.send(response).await;
        if body == "until the end" {
            tokio::io::AsyncWriteExt::shutdown(&mut link.0).await.unwrap();
        }
        let response = caller.message().await;
        assert_eq!((response.status(), response.body.as_str()), (status, body));
    }
}

#[tokio::test]
async fn an_http_1_0_caller_needs_no_host_and_gets_no_chunks() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call("GET / HTTP/1.0\r\n\r\n").await;
    let (mut link, request) = machine.request().await;
    assert_eq!(request.header("host").unwrap(), format!("127.0.0.1:{}", rig.port));
    link.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n").await;
    assert!(caller.rest().await.ends_with("\r\n\r\nok"));
}

#[tokio::test]
async fn what_follows_a_response_is_never_taken_for_the_next() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call(&get("/")).await;
    let (mut link, _) = machine.request().await;
    link.send(&OK.repeat(2)).await;
    assert_eq!(caller.message().await.body, "ok");
    let _machine = machine.serve("fresh");
    assert_eq!(rig.call(&get("/")).await.message().await.body, "fresh");
}

#[tokio::test]
async fn a_malformed_response_is_a_502_and_is_not_asked_for_again() {
    let (rig, machine) = Rig::awake().await;
    let endless = format!("HTTP/1.1 200 OK\r\nX: {}", "y".repeat(66_000));
    let responses = [
        "SSH-2.0\r\n",
        "HTTP/1.1 200 OK\r\nContent-",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: h2c\r\n\r\n",
        &endless,
    ];
    for response in responses {
        let mut caller = rig.call(&get("/")).await;
        machine.request().await.0.send(response).await;
        assert_eq!(caller.message().await.refusal(), (502, "machine-failed"), "{response:.60}");
    }
    assert_eq!((rig.counters().failed, rig.counters().retries), (responses.len() as u64, 0));
}

#[tokio::test]
async fn only_a_repeatable_request_is_repeated_and_only_twice() {
    let (rig, machine) = Rig::awake().await;
    let put = "PUT / HTTP/1.1\r\nHost: web\r\nContent-Length: 1\r\n\r\nx";
    for (request, deliveries) in [(&*post(""), 1), (&post("x"), 1), (put, 1), (&get("/"), 3)] {
        let retries = rig.counters().retries;
        let mut caller = rig.call(request).await;
        for _ in 0..deliveries {
            machine.request().await;
        }
        assert_eq!(caller.message().await.refusal(), (502, "machine-failed"), "{request}");
        assert_eq!(rig.counters().retries - retries, deliveries - 1, "{request}");
    }
}

#[tokio::test]
async fn a_write_survives_a_pooled_connection_that_the_machine_has_closed() {
    let (rig, machine) = Rig::awake().await;
    let mut caller = rig.call("").await;
    for _ in 0..20 {
        caller.send(&post("x")).await;
        machine.request().await.0.send(OK).await;
        assert_eq!(caller.message().await.body, "ok");
    }
}
