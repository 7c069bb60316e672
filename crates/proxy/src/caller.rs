//! A caller's socket, and the watch over it that ends slow heads, idle connections and stalls.
//! Requests only set flags here: a timer of their own would cost more than parsing them does.

use std::{
    io::{self, IoSlice},
    mem,
    net::{IpAddr, SocketAddr},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use lowtide_model::Scheme;
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready},
    net::TcpStream,
    time,
};

use crate::{Settings, proxy::Shared};

const PROBE_SILENT_PEER_AFTER: Duration = Duration::from_secs(60);
const CHECK_FOR_HANG_UP_EVERY: Duration = Duration::from_millis(250);

pub(crate) struct Caller {
    pub shared: Arc<Shared>,
    pub peer: IpAddr,
    pub local: SocketAddr,
    pub scheme: Scheme,
    /// `peer` and the local port, written out once for the headers of every request.
    pub peer_text: String,
    pub port_text: String,
    state: Mutex<State>,
}

struct State {
    stream: TcpStream,
    open_requests: u32,
    /// Reads and writes so far.
    transfers: u64,
    /// Something has happened that restarts the clock.
    progressed: bool,
    /// With no request open, bytes have come that must become one.
    owes_head: bool,
}

/// Lives as long as a request and its response do.
pub(crate) struct OpenRequest(pub Arc<Caller>);

/// The stream, as hyper reads and writes it.
pub(crate) struct Socket(pub Arc<Caller>);

impl Caller {
    pub fn new(
        stream: TcpStream,
        peer: IpAddr,
        scheme: Scheme,
        shared: Arc<Shared>,
    ) -> io::Result<Arc<Self>> {
        tune(&stream)?;
        let (peer, local) = (peer.to_canonical(), stream.local_addr()?);
        let state =
            State { stream, open_requests: 0, transfers: 0, progressed: false, owes_head: true };
        let (peer_text, port_text) = (peer.to_string(), local.port().to_string());
        Ok(Arc::new(Self {
            shared,
            peer,
            local,
            scheme,
            peer_text,
            port_text,
            state: Mutex::new(state),
        }))
    }

    pub fn open_request(self: &Arc<Self>) -> OpenRequest {
        self.state.lock().open_requests += 1;
        OpenRequest(self.clone())
    }

    pub fn has_open_request(&self) -> bool {
        self.state.lock().open_requests > 0
    }

    /// How often the watch looks, and so how late a timeout may be.
    pub fn tick(&self) -> Duration {
        let Settings { header_timeout, idle_timeout, stall_timeout, .. } = self.shared.settings;
        (header_timeout.min(idle_timeout).min(stall_timeout) / 6).max(Duration::from_millis(1))
    }

    /// Ends when the connection has been quiet for longer than its present state allows.
    pub async fn timed_out(&self) {
        let (settings, tick) = (&self.shared.settings, self.tick());
        let (mut quiet, mut owed_head) = (Duration::ZERO, true);
        loop {
            time::sleep(tick).await;
            let mut state = self.state.lock();
            let began_head = !mem::replace(&mut owed_head, state.owes_head) && state.owes_head;
            let restarts = mem::take(&mut state.progressed) || began_head;
            quiet = if restarts { Duration::ZERO } else { quiet + tick };
            let limit = match (state.open_requests, state.owes_head) {
                (0, true) => settings.header_timeout,
                (0, false) => settings.idle_timeout,
                _ => settings.stall_timeout,
            };
            if quiet >= limit {
                return;
            }
        }
    }

    /// Ends when no byte has gone either way for this long.
    pub async fn silent_for(&self, limit: Duration) {
        loop {
            let before = self.state.lock().transfers;
            time::sleep(limit).await;
            if self.state.lock().transfers == before {
                return;
            }
        }
    }

    /// Makes the close a reset, so that the caller cannot take what it got for all there was.
    pub fn reset_on_close(&self) {
        reset_on_close(&self.state.lock().stream);
    }

    /// For as long as a request is held: keeps that from counting as a stall, and ends if the
    /// caller leaves. hyper sees that by itself, except behind a body that nobody is reading yet.
    pub async fn hung_up(&self, has_body: bool) {
        let tick = self.tick();
        loop {
            time::sleep(if has_body { tick.min(CHECK_FOR_HANG_UP_EVERY) } else { tick }).await;
            let mut state = self.state.lock();
            state.progressed = true;
            // Over plain TCP, a caller that has said all it had to may still want the answer.
            let (interest, is_gone): (_, fn(Ready) -> bool) = match self.scheme {
                Scheme::Tcp => (Interest::WRITABLE, Ready::is_write_closed),
                _ => (Interest::READABLE, Ready::is_read_closed),
            };
            let ready = pin!(state.stream.ready(interest));
            if let Poll::Ready(ready) = ready.poll(&mut Context::from_waker(Waker::noop()))
                && ready.ok().is_none_or(is_gone)
            {
                return;
            }
        }
    }
}

/// Sends small writes at once, and finds out when the other end has vanished without a word.
pub(crate) fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let probes = TcpKeepalive::new().with_time(PROBE_SILENT_PEER_AFTER);
    SockRef::from(stream).set_tcp_keepalive(&probes.with_interval(PROBE_SILENT_PEER_AFTER / 6))
}

pub(crate) fn reset_on_close(stream: &TcpStream) {
    // This fails only if the connection is already gone.
    SockRef::from(stream).set_linger(Some(Duration::ZERO)).ok();
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.open_requests -= 1;
        state.progressed = true;
        state.owes_head = false;
    }
}

impl Socket {
    fn write(
        &self,
        write: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.state.lock();
        let written = write(Pin::new(&mut state.stream));
        state.progressed |= written.is_ready();
        state.transfers += u64::from(written.is_ready());
        written
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut state = self.0.state.lock();
        let read = Pin::new(&mut state.stream).poll_read(cx, buffer);
        if read.is_ready() {
            state.transfers += 1;
            // A head that trickles in must not restart the clock.
            state.progressed |= state.open_requests > 0;
            state.owes_head |= state.open_requests == 0;
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| stream.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.state.lock().stream).poll_shutdown(cx)
    }
}
