//! Callers that speak HTTP/2 without TLS.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::Request;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{net::TcpStream, sync::mpsc};

use crate::rig::*;

/// A body of unknown length, fed by the test.
pub struct Fed(pub mpsc::UnboundedReceiver<io::Result<Frame<Bytes>>>);

impl Body for Fed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_closed() && self.0.is_empty()
    }
}

pub async fn connect(rig: &Rig) -> SendRequest<Fed> {
    let stream = TokioIo::new(TcpStream::connect((LOCALHOST, rig.port)).await.unwrap());
    let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    sender
}

#[tokio::test]
async fn streams_are_held_one_by_one_and_arrive_as_http_1_1() {
    let rig = Rig::asleep();
    let mut sender = connect(&rig).await;
    let mut send = || {
        let request =
            Request::get("http://web/a?b").header("cookie", "a=1").header("cookie", "b=2");
        sender.send_request(request.body(Fed(mpsc::unbounded_channel().1)).unwrap())
    };
    let (kept, cancelled) = (send(), send());
    rig.until_held(2).await;
    drop(cancelled);
    rig.until_held(1).await;

    let machine = rig.start_machine().await.serve("up");
    let response = soon(kept).await.unwrap();
    assert_eq!(response.collect().await.unwrap().to_bytes(), "up");
    let [request] = &machine.requests.lock()[..] else { panic!("not one request") };
    assert!(request.head.starts_with("GET /a?b HTTP/1.1\r\nhost: web\r\ncookie: a=1; b=2\r\n"));
}

#[tokio::test]
async fn a_body_ends_for_the_machine_only_if_its_stream_was_not_reset() {
    let (rig, machine) = Rig::awake().await;
    let mut sender = connect(&rig).await;
    for is_reset in [true, false] {
        let (feed, body) = mpsc::unbounded_channel();
        let response = sender.send_request(Request::post("http://web/").body(Fed(body)).unwrap());
        feed.send(Ok(Frame::data("one".into()))).unwrap();
        let mut link = machine.accept().await;
        link.head().await.unwrap();
        link.expect("3\r\none\r\n").await;
        if is_reset {
            drop(response);
            feed.send(Err(io::ErrorKind::Other.into())).ok();
            assert_eq!(link.rest().await, "");
        } else {
            drop(feed);
            link.expect("0\r\n\r\n").await;
            link.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nSum: 1\r\n\r\n")
                .await;
            let body = soon(response).await.unwrap().collect().await.unwrap();
            assert_eq!(body.trailers().unwrap()["sum"], "1");
        }
    }
}
