//! A connection to a machine.

use std::{
    io,
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::BytesMut;
use socket2::SockRef;
use tokio::net::{
    TcpStream,
    tcp::{OwnedReadHalf, OwnedWriteHalf},
};
use tokio_util::io::poll_read_buf;

use crate::caller::tune;

const FIRST_READ: usize = 8 * 1024;
const LARGEST_READ: usize = 128 * 1024;

pub(crate) struct Link {
    pub reader: Reader,
    pub writer: OwnedWriteHalf,
}

pub(crate) struct Reader {
    stream: OwnedReadHalf,
    /// Read and not yet understood.
    pub(super) buffer: BytesMut,
    next_read: usize,
}

impl Link {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        tune(&stream)?;
        let (stream, writer) = stream.into_split();
        let reader = Reader { stream, buffer: BytesMut::new(), next_read: FIRST_READ };
        Ok(Self { reader, writer })
    }

    /// Whether an idle link is open and silent, as far as the runtime has heard. Costs no system call.
    pub fn seems_open(&self) -> bool {
        is_silent(self.reader.stream.try_read(&mut [0]))
    }

    /// The same, from the kernel.
    pub fn is_open(&self) -> bool {
        is_silent(SockRef::from(self.reader.stream.as_ref()).peek(&mut [MaybeUninit::uninit()]))
    }
}

fn is_silent(read: io::Result<usize>) -> bool {
    read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

impl Reader {
    /// Adds to the buffer, and returns false at the end of the stream.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        ready!(self.stream.as_ref().poll_read_ready(cx))?;
        self.buffer.reserve(self.next_read);
        let read = ready!(poll_read_buf(Pin::new(&mut self.stream), cx, &mut self.buffer))?;
        if read >= self.next_read {
            self.next_read = LARGEST_READ.min(self.next_read * 4);
        }
        Poll::Ready(Ok(read > 0))
    }

    /// Gives up a buffer that grew for a large body, so that idle links stay small.
    pub(super) fn shrink(&mut self) {
        if self.next_read > FIRST_READ {
            (self.buffer, self.next_read) = (BytesMut::new(), FIRST_READ);
        }
    }

    pub fn into_parts(self) -> (BytesMut, OwnedReadHalf) {
        (self.buffer, self.stream)
    }
}
