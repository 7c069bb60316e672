//! HTTP/1.1 towards a machine, on the caller's own task.
//!
//! hyper's client would add a task and three channels to every request, and does not say whether
//! any of a response arrived, which decides whether a request may be repeated. Nothing that a caller
//! framed is passed on: hyper decodes it, and this module frames it anew.

mod download;
mod framing;
mod hop;
mod host;
mod link;
mod request;
mod response;
mod upload;

use std::io;

use http::{HeaderMap, Response};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::{
    download::Download,
    host::{authority, host_name, split_port},
    link::{Link, Stream, Writer},
    request::Outbound,
    upload::Upload,
};
use self::{download::Sending, response::read_head};

pub(crate) const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_HEADERS: usize = 256;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// The machine never had the request's whole head.
    #[error("the request could not be sent to the machine: {0}")]
    Unsent(io::Error),
    /// Not one byte came back.
    #[error(
        "the machine closed the connection without answering; it may have acted on the request"
    )]
    Unanswered,
    #[error("the machine broke off its response")]
    Truncated,
    #[error("the machine's response has {0}")]
    Invalid(&'static str),
    #[error("TLS with the machine failed: {0}")]
    Tls(io::Error),
    #[error("the caller broke off its request")]
    CallerBody,
}

/// Sends a request and reads the head of its response into `headers`, which it then takes.
pub(crate) async fn exchange(
    link: Link,
    request: &mut Outbound,
    headers: &mut HeaderMap,
) -> Result<Response<Download>, Fault> {
    let Link { mut reader, mut writer } = link;
    link::send(&mut writer, &request.head[..]).await.map_err(Fault::Unsent)?;
    let Some(body) = request.body.take() else {
        let head = read_head(&mut reader, request, headers).await?;
        return Ok(head.map(|terms| Download::new(reader, Sending::Done(writer), terms)));
    };

    // A machine may answer before it has read the body, and go on to read it while it answers.
    let mut upload = Box::pin(body.send(writer));
    let (head, sending) = {
        let mut head = std::pin::pin!(read_head(&mut reader, request, headers));
        tokio::select! {
            biased;
            sent = &mut upload => {
                let sending = sent?.map_or(Sending::Refused, Sending::Done);
                (head.await?, sending)
            }
            head = &mut head => {
                (head?, Sending::Going { _task: AbortOnDropHandle::new(tokio::spawn(upload)) })
            }
        }
    };
    Ok(head.map(|terms| Download::new(reader, sending, terms)))
}
