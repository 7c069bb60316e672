//! A connection to a machine.

use std::{
    io,
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
};

use bytes::{Buf, BytesMut};
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWriteExt, ReadBuf, ReadHalf, WriteHalf},
    net::{
        TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
};
use tokio_rustls::client::TlsStream;
use tokio_util::{either::Either, io::poll_read_buf};

type Tls = Box<TlsStream<TcpStream>>;
pub(crate) type Stream = Either<TcpStream, Tls>;
pub(crate) type Writer = Either<OwnedWriteHalf, WriteHalf<Tls>>;
type Source = Either<OwnedReadHalf, ReadHalf<Tls>>;

const FIRST_READ: usize = 8 * 1024;
const LARGEST_READ: usize = 128 * 1024;

pub(crate) struct Link {
    pub reader: Reader,
    pub writer: Writer,
}

pub(crate) struct Reader {
    stream: Source,
    /// Read and not yet understood.
    pub(super) buffer: BytesMut,
    next_read: usize,
}

impl Link {
    pub fn new(stream: Stream) -> Self {
        let (stream, writer) = match stream {
            Stream::Left(plain) => {
                let (read, write) = plain.into_split();
                (Either::Left(read), Either::Left(write))
            }
            Stream::Right(tls) => {
                let (read, write) = tokio::io::split(tls);
                (Either::Right(read), Either::Right(write))
            }
        };
        Self { reader: Reader { stream, buffer: BytesMut::new(), next_read: FIRST_READ }, writer }
    }

    /// Whether an idle link is open and silent, as far as the runtime has heard. Costs no system call.
    pub fn seems_open(&mut self) -> bool {
        match &mut self.reader.stream {
            Either::Left(plain) => is_silent(plain.try_read(&mut [0])),
            Either::Right(tls) => {
                let mut cx = Context::from_waker(Waker::noop());
                Pin::new(tls).poll_read(&mut cx, &mut ReadBuf::new(&mut [0])).is_pending()
            }
        }
    }

    /// The same, from the kernel. Under TLS, bytes that wait there need not be an answer or a close.
    pub fn is_open(&mut self) -> bool {
        let Either::Left(plain) = &self.reader.stream else { return self.seems_open() };
        is_silent(SockRef::from(plain.as_ref()).peek(&mut [MaybeUninit::uninit()]))
    }
}

/// TLS keeps back what it is not told to flush.
pub(super) async fn send(writer: &mut Writer, mut bytes: impl Buf) -> io::Result<()> {
    match writer {
        Either::Left(plain) => plain.write_all_buf(&mut bytes).await,
        Either::Right(tls) => {
            tls.write_all_buf(&mut bytes).await?;
            tls.flush().await
        }
    }
}

fn is_silent(read: io::Result<usize>) -> bool {
    read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

impl Reader {
    /// Adds to the buffer, and returns false at the end of the stream.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        if let Either::Left(plain) = &self.stream {
            ready!(plain.as_ref().poll_read_ready(cx))?;
        }
        self.buffer.reserve(self.next_read);
        let read = match ready!(poll_read_buf(Pin::new(&mut self.stream), cx, &mut self.buffer)) {
            // Many servers end TLS by just closing the socket.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => 0,
            read => read?,
        };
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

    pub fn into_parts(self) -> (BytesMut, Source) {
        (self.buffer, self.stream)
    }
}
