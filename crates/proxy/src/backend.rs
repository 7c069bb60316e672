//! One port of one machine: its share of the load, its idle connections, and how to open more.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    sync::Semaphore,
    time::{self, Instant},
};

use crate::{
    caller::tune,
    grpc::{Channel, Channels},
    tls::{self, Connector},
    wire::{Fault, Link, Stream},
};

/// How long other backends are preferred to one that refused a connection.
const SIDELINED_FOR: Duration = Duration::from_secs(2);
const MAX_IDLE_LINKS: usize = 1024;
const IDLE_LINK_LIFE: Duration = Duration::from_secs(30);
/// Servers close idle connections after two seconds or more. A request that cannot be repeated
/// stays clear of that moment.
const SURELY_OPEN_FOR: Duration = Duration::from_secs(1);
const MAX_CONNECTS_AT_ONCE: usize = 16;
const FIRST_REDIAL: Duration = Duration::from_millis(15);
const LAST_REDIAL: Duration = Duration::from_millis(120);

/// The backends that share one target port.
#[derive(Default)]
pub(crate) struct Rotation {
    backends: Vec<Arc<Backend>>,
    next: usize,
}

pub(crate) enum Pick {
    Backend(Arc<Backend>),
    /// Every backend has only just refused a connection.
    Later,
    None,
}

impl Rotation {
    pub fn set(&mut self, machines: &[IpAddr], port: u16, tls: Option<Arc<Connector>>) {
        if self.backends.first().is_some_and(|backend| backend.tls != tls) {
            *self = Self::default();
        }
        let mut old: HashMap<_, _> =
            self.backends.drain(..).map(|backend| (backend.address.ip(), backend)).collect();
        let keep_or_add =
            |&ip| old.remove(&ip).unwrap_or_else(|| Backend::new((ip, port).into(), tls.clone()));
        self.backends = machines.iter().map(keep_or_add).collect();
        old.values().for_each(|backend| backend.retire());
    }

    /// The less busy of the next two in turn. Failing any that is sound, one to `avoid` or one that
    /// refused longer than `pause` ago.
    pub fn pick(&mut self, avoid: Option<&Arc<Backend>>, pause: Duration) -> Pick {
        if self.backends.is_empty() {
            return Pick::None;
        }
        self.next = (self.next + 1) % self.backends.len();
        let (earlier, later) = self.backends.split_at(self.next);
        let in_turn = || later.iter().chain(earlier);
        let sound = in_turn()
            .filter(|backend| !avoid.is_some_and(|avoid| Arc::ptr_eq(avoid, backend)))
            .filter_map(|backend| Some((backend, backend.load_unless_refused(SIDELINED_FOR)?)));
        let best = sound.take(2).min_by_key(|&(_, load)| load).map(|(backend, _)| backend);
        let last_resort = || in_turn().find(|b| b.load_unless_refused(pause).is_some());
        best.or_else(last_resort).map_or(Pick::Later, |backend| {
            backend.state.lock().in_flight += 1;
            Pick::Backend(backend.clone())
        })
    }

    /// Closes connections that have been idle for long, or that the machine has closed.
    pub fn sweep(&self) {
        for backend in &self.backends {
            let is_useful = |(link, since): &mut (Link, Instant)| {
                since.elapsed() < IDLE_LINK_LIFE && link.seems_open()
            };
            let mut state = backend.state.lock();
            state.idle.retain_mut(is_useful);
            state.channels.sweep();
        }
    }
}

impl Drop for Rotation {
    fn drop(&mut self) {
        self.backends.iter().for_each(|backend| backend.retire());
    }
}

pub(crate) struct Backend {
    address: SocketAddr,
    tls: Option<Arc<Connector>>,
    state: Mutex<State>,
    connects: Semaphore,
}

#[derive(Default)]
struct State {
    in_flight: u32,
    refused_at: Option<Instant>,
    /// The most recently used comes last.
    idle: Vec<(Link, Instant)>,
    channels: Channels,
}

/// Which idle connections a request may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Any,
    SurelyOpen,
    Never,
}

impl Backend {
    fn new(address: SocketAddr, tls: Option<Arc<Connector>>) -> Arc<Self> {
        let connects = Semaphore::new(MAX_CONNECTS_AT_ONCE);
        Arc::new(Self { address, tls, state: Mutex::default(), connects })
    }

    fn load_unless_refused(&self, within: Duration) -> Option<u32> {
        let state = self.state.lock();
        state.refused_at.is_none_or(|at| at.elapsed() >= within).then_some(state.in_flight)
    }

    /// Ends what `Rotation::pick` began.
    pub fn release(&self) {
        self.state.lock().in_flight -= 1;
    }

    fn retire(&self) {
        self.connects.close();
        let mut state = self.state.lock();
        state.idle.clear();
        state.channels = Channels::default();
    }

    fn is_retired(&self) -> bool {
        self.connects.is_closed()
    }

    /// A connection for one request, or none if the request should go elsewhere.
    pub async fn link(&self, reuse: Reuse, timeout: Duration) -> Result<Option<Link>, Fault> {
        if let Some(link) = self.take_idle(reuse) {
            return Ok(Some(link));
        }
        let open = |stream| std::future::ready(Ok(Link::new(stream)));
        Box::pin(self.connect(tls::HTTP_1, timeout, || self.take_idle(reuse), open)).await
    }

    /// The same for one gRPC call, which shares its connection with others.
    pub async fn channel(&self, timeout: Duration) -> Result<Option<Channel>, Fault> {
        let spare = || self.state.lock().channels.spare();
        if let Some(channel) = spare() {
            return Ok(Some(channel));
        }
        let open = |stream| async {
            let channel = Channel::open(stream).await?;
            self.state.lock().channels.add(&channel);
            Ok(channel)
        };
        self.connect(tls::HTTP_2, timeout, spare, open).await
    }

    pub fn keep(&self, link: Link) {
        let mut state = self.state.lock();
        if !self.is_retired() && state.idle.len() < MAX_IDLE_LINKS {
            state.idle.push((link, Instant::now()));
        }
    }

    fn take_idle(&self, reuse: Reuse) -> Option<Link> {
        if reuse == Reuse::Never {
            return None;
        }
        loop {
            let (mut link, since) = self.state.lock().idle.pop()?;
            let is_fit = match reuse {
                Reuse::SurelyOpen => since.elapsed() < SURELY_OPEN_FOR && link.is_open(),
                _ => link.seems_open(),
            };
            if is_fit {
                return Some(link);
            }
        }
    }

    /// Waits its turn, and then opens a connection unless a `spare` one has turned up.
    async fn connect<T, Opening: Future<Output = io::Result<T>>>(
        &self,
        protocol: &[u8],
        timeout: Duration,
        spare: impl Fn() -> Option<T>,
        open: impl FnOnce(Stream) -> Opening,
    ) -> Result<Option<T>, Fault> {
        let queued_at = Instant::now();
        let Ok(_turn) = self.connects.acquire().await else { return Ok(None) };
        if self.state.lock().refused_at.is_some_and(|at| at > queued_at) {
            return Ok(None);
        }
        if let Some(spare) = spare() {
            return Ok(Some(spare));
        }
        let attempt = time::timeout(timeout, async {
            let stream = dial(self.address).await?;
            tune(&stream)?;
            let stream = match &self.tls {
                Some(tls) => Stream::Right(Box::pin(tls.connect(stream, protocol)).await?.into()),
                None => Stream::Left(stream),
            };
            open(stream).await
        });
        let opened = attempt.await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        self.state.lock().refused_at = opened.is_err().then(Instant::now);
        match opened {
            Ok(opened) => Ok(Some(opened).filter(|_| !self.is_retired())),
            // Waiting would not mend a wrong certificate or protocol.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(Fault::Tls(error)),
            Err(error) => {
                tracing::debug!(machine = %self.address, %error, "cannot connect");
                Ok(None)
            }
        }
    }
}

/// A server whose listen backlog is full drops the attempt in silence, and the kernel would wait a
/// second before the next. So further attempts race the first, which a distant machine still wins.
async fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let redial = async {
        let mut patience = FIRST_REDIAL;
        time::sleep(patience).await;
        loop {
            if let Ok(result) = time::timeout(patience, TcpStream::connect(address)).await {
                return result;
            }
            patience = LAST_REDIAL.min(patience * 2);
        }
    };
    tokio::select! {
        biased;
        result = TcpStream::connect(address) => result,
        result = redial => result,
    }
}
