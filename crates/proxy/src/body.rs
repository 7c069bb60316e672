//! The body of a response. While a machine's is being read, its request stays in flight.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::{
    backend::Backend,
    caller::OpenRequest,
    grpc::Call,
    ticket::Ticket,
    wire::{Download, Fault},
};

pub(crate) enum Body {
    Text(Option<Bytes>),
    Streamed(Streamed),
    Call(Call),
}

pub(crate) struct Streamed {
    download: Download,
    backend: Arc<Backend>,
    ticket: Ticket,
    _open: OpenRequest,
}

impl Body {
    pub fn streamed(
        download: Download,
        backend: Arc<Backend>,
        ticket: Ticket,
        open: OpenRequest,
    ) -> Self {
        Self::Streamed(Streamed { download, backend, ticket, _open: open })
    }
}

impl Drop for Streamed {
    fn drop(&mut self) {
        if let Some(link) = self.download.take_reusable_link() {
            self.backend.keep(link);
        }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Fault;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Fault>>> {
        match self.get_mut() {
            Self::Text(text) => Poll::Ready(text.take().map(|text| Ok(Frame::data(text)))),
            Self::Streamed(Streamed { download, ticket, .. }) => download
                .poll_frame(cx)
                .map(|frame| frame.inspect_err(|fault| ticket.fail(fault)).transpose()),
            Self::Call(Call { messages, ticket, .. }) => {
                Pin::new(messages).poll_frame(cx).map_err(|error| {
                    ticket.fail(&error);
                    Fault::Truncated
                })
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        let remaining = match self {
            Self::Text(text) => Some(text.as_ref().map_or(0, |text| text.len() as u64)),
            Self::Streamed(streamed) => streamed.download.remaining(),
            Self::Call(_) => None,
        };
        remaining.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
