//! A response's body, on its way from a machine.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Fault, Link,
    framing::Framing,
    link::{Reader, Writer},
    response::Terms,
};

pub(crate) struct Download {
    /// Present until the link is taken.
    halves: Option<(Reader, Sending)>,
    terms: Terms,
}

/// How far the request had got when the response began.
pub(super) enum Sending {
    Done(Writer),
    Going { _task: AbortOnDropHandle<Result<Option<Writer>, Fault>> },
    Refused,
}

impl Download {
    pub(super) fn new(reader: Reader, sending: Sending, terms: Terms) -> Self {
        Self { halves: Some((reader, sending)), terms }
    }

    /// The bytes still to come, if the machine said.
    pub fn remaining(&self) -> Option<u64> {
        if let Framing::Length(left) = self.terms.framing { Some(left) } else { None }
    }

    pub fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Frame<Bytes>>, Fault>> {
        let framing = &mut self.terms.framing;
        while let Some((reader, _)) = &mut self.halves {
            let frame = framing.decode(&mut reader.buffer)?;
            if frame.is_some() || *framing == Framing::DONE {
                return Poll::Ready(Ok(frame));
            }
            match ready!(reader.poll_fill(cx)) {
                Ok(true) => {}
                Ok(false) if *framing == Framing::UntilClose => *framing = Framing::DONE,
                _ => break,
            }
        }
        Poll::Ready(Err(Fault::Truncated))
    }

    /// The link, if both messages ended exactly where they said they would.
    pub fn take_reusable_link(&mut self) -> Option<Link> {
        let is_over = self.terms.keep_alive && self.terms.framing == Framing::DONE;
        let mut link = self.take_link().filter(|link| is_over && link.reader.buffer.is_empty())?;
        link.reader.shrink();
        Some(link)
    }

    /// The link as it is, unless the request's body has it.
    pub fn take_link(&mut self) -> Option<Link> {
        match self.halves.take()? {
            (reader, Sending::Done(writer)) => Some(Link { reader, writer }),
            _ => None,
        }
    }
}
