//! gRPC calls, which reach the machine in HTTP/2.

use std::io;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http2::Builder, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::sync::{mpsc, oneshot};

use crate::{
    http2::{Fed, connect},
    rig::*,
};

type Feed = mpsc::UnboundedSender<io::Result<Frame<Bytes>>>;
type Calls = mpsc::UnboundedReceiver<(Request<Incoming>, oneshot::Sender<Response<Fed>>)>;

/// Hands each call to the test. It allows as few calls on a connection as servers commonly do.
fn serve(machine: Machine) -> Calls {
    let (calls, receiver) = mpsc::unbounded_channel();
    let service = service_fn(move |request| {
        let (answer, response) = oneshot::channel();
        calls.send((request, answer)).unwrap();
        response
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = machine.0.accept().await {
            let mut http = Builder::new(TokioExecutor::new());
            let http = http.max_concurrent_streams(100);
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service.clone()));
        }
    });
    receiver
}

fn fed() -> (Feed, Fed) {
    let (feed, body) = mpsc::unbounded_channel();
    (feed, Fed(body))
}

fn call(body: Fed) -> Request<Fed> {
    let request = Request::post("http://web/shop.Cart/Watch").header("x-real-ip", "10.0.0.1");
    request.header("content-type", "application/grpc+proto").body(body).unwrap()
}

async fn next(body: &mut Incoming) -> Frame<Bytes> {
    soon(body.frame()).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_held_call_streams_both_ways_and_ends_with_its_trailers() {
    let rig = Rig::asleep();
    let mut sender = connect(&rig).await;
    let ((say, said), (reply, replied)) = (fed(), fed());
    let response = sender.send_request(call(said));
    rig.until_held(1).await;
    let mut calls = serve(rig.start_machine().await);
    let (request, answer) = soon(calls.recv()).await.unwrap();
    assert_eq!(request.uri(), "http://web/shop.Cart/Watch");
    let headers = request.headers();
    assert!(headers["te"] == "trailers" && headers["x-forwarded-for"] == "127.0.0.1");
    assert!(!headers.contains_key("x-real-ip"));

    answer.send(Response::new(replied)).ok();
    let (mut heard, mut got) = (request.into_body(), soon(response).await.unwrap().into_body());
    for word in ["one", "two"] {
        say.send(Ok(Frame::data(word.into()))).unwrap();
        reply.send(Ok(next(&mut heard).await)).unwrap();
        assert_eq!(next(&mut got).await.into_data().unwrap(), word);
    }
    drop(say);
    assert!(soon(heard.collect()).await.unwrap().to_bytes().is_empty());
    assert_eq!(rig.activity().in_flight, 1);
    let status = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    reply.send(Ok(Frame::trailers(status.clone()))).unwrap();
    assert_eq!(next(&mut got).await.into_trailers().unwrap(), status);
    rig.until_in_flight(0).await;
}

#[tokio::test]
async fn a_bare_status_stays_one_frame_and_a_cancelled_call_is_cancelled() {
    let (rig, machine) = Rig::awake().await;
    let (mut calls, mut sender) = (serve(machine), connect(&rig).await);
    let response = sender.send_request(call(fed().1));
    let refusal = Response::builder().header("grpc-status", 12).body(fed().1).unwrap();
    soon(calls.recv()).await.unwrap().1.send(refusal).ok();
    assert!(soon(response).await.unwrap().body().is_end_stream());

    let response = sender.send_request(call(fed().1));
    let (_, mut answer) = soon(calls.recv()).await.unwrap();
    drop(response);
    soon(answer.closed()).await;
    rig.until_in_flight(0).await;
}

#[tokio::test]
async fn long_calls_do_not_queue_behind_the_machines_limit_for_one_connection() {
    let (rig, machine) = Rig::awake().await;
    let (mut calls, mut sender) = (serve(machine), connect(&rig).await);
    let mut open = Vec::new();
    for _ in 0..120 {
        open.push((sender.send_request(call(fed().1)), soon(calls.recv()).await));
    }
    assert_eq!(rig.activity().in_flight, 120);
}
