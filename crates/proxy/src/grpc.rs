//! gRPC, which needs HTTP/2 as far as the machine. Calls are spread one by one, and none is repeated.

use std::{io, sync::Arc};

use bytes::Bytes;
use http::{Response, Version, header::CONTENT_TYPE, request::Parts};
use http_body_util::{Either, Empty};
use hyper::{
    body::Incoming,
    client::conn::http2::{Builder, SendRequest},
};
use hyper_util::rt::{TokioExecutor, TokioIo};

use crate::{
    body::Body,
    caller::OpenRequest,
    reply::Reply,
    ticket::Ticket,
    wire::{Fault, MAX_HEAD_BYTES, Outbound, Stream, Upload},
};

/// The least that HTTP/2 asks a server to allow on one connection.
const MAX_CALLS: u32 = 100;
const CALL_WINDOW: u32 = 512 * 1024;

/// gRPC-Web is left out, since it is made to pass as HTTP/1.1.
pub(crate) fn is_call(head: &Parts) -> bool {
    head.version == Version::HTTP_2
        && head.headers.get(CONTENT_TYPE).is_some_and(|kind| {
            let rest = kind.as_bytes().strip_prefix(b"application/grpc");
            matches!(rest, Some([] | [b'+' | b';', ..]))
        })
}

/// A connection to a machine. Each call on it keeps a clone.
#[derive(Clone)]
pub(crate) struct Channel(Arc<SendRequest<Either<Upload, Empty<Bytes>>>>);

impl Channel {
    pub async fn open(stream: Stream) -> io::Result<Self> {
        let mut http = Builder::new(TokioExecutor::new());
        // Callers that stop reading cannot use up the window of those that share their connection.
        http.initial_stream_window_size(CALL_WINDOW)
            .initial_connection_window_size(2 * MAX_CALLS * CALL_WINDOW)
            .max_header_list_size(MAX_HEAD_BYTES as u32);
        let handshake = http.handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self(Arc::new(sender)))
    }

    /// Of one that is kept in `Channels`.
    fn calls(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

/// Those of one backend.
#[derive(Default)]
pub(crate) struct Channels(Vec<Channel>);

impl Channels {
    pub fn add(&mut self, channel: &Channel) {
        self.0.push(channel.clone());
    }

    pub fn spare(&mut self) -> Option<Channel> {
        self.0.retain(|channel| !channel.0.is_closed());
        self.0.iter().find(|channel| channel.calls() < MAX_CALLS as usize).cloned()
    }

    /// An idle connection is soon let go, before the machine's own timeout can race a call.
    pub fn sweep(&mut self) {
        self.0.retain(|channel| channel.calls() > 0);
    }
}

/// A response's body, with all that must last as long as it does.
pub(crate) struct Call {
    pub messages: Incoming,
    pub ticket: Ticket,
    _held: (Channel, OpenRequest),
}

pub(crate) async fn deliver(
    mut ticket: Ticket,
    mut outbound: Outbound,
    open: OpenRequest,
) -> Result<Response<Body>, Reply> {
    let caller = &open.0;
    let request = outbound.take_for_http2(ticket.destination.route.target);
    let mut request = request.ok_or(Reply::Malformed("the path is not valid"))?;
    let (response, channel) = loop {
        let backend = ticket.backend(&outbound, caller).await?;
        let channel = backend.channel(caller.shared.settings.connect_timeout).await;
        let Some(channel) = channel.map_err(|fault| ticket.bad_gateway(fault))? else { continue };
        let mut sender = SendRequest::clone(&channel.0);
        request = match sender.try_send_request(request).await {
            Ok(response) => break (response, channel),
            Err(mut error) => {
                error.take_message().ok_or_else(|| ticket.bad_gateway(Fault::Unanswered))?
            }
        };
    };
    // A status among the headers must end the stream in the same frame.
    let is_whole = response.headers().contains_key("grpc-status");
    Ok(response.map(|messages| match is_whole {
        true => Body::Text(None),
        false => Body::Call(Call { messages, ticket, _held: (channel, open) }),
    }))
}
