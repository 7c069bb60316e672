//! One listening address, bound as soon as it is free.

use std::{future::poll_fn, io, net::SocketAddr, sync::Arc, task::Poll, time::Duration};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpSocket},
    time,
};
use tokio_util::sync::CancellationToken;

use crate::{connection, proxy::Shared, routes::Routes, tls};

const REBIND_AFTER: Duration = Duration::from_millis(500);
const REACCEPT_AFTER: Duration = Duration::from_millis(50);
const BACKLOG: u32 = 4096;

/// Dropping it frees the port at once, and closes each connection after its present request.
pub(crate) struct Listener(Arc<Port>);

struct Port {
    address: SocketAddr,
    socket: Mutex<io::Result<TcpListener>>,
    routes: Arc<Routes>,
    closing: CancellationToken,
}

impl Listener {
    pub fn open(address: SocketAddr, shared: &Arc<Shared>) -> Self {
        let _runtime = shared.runtime.enter();
        let port = Arc::new(Port {
            address,
            socket: Mutex::new(bind(address)),
            routes: Arc::default(),
            closing: CancellationToken::new(),
        });
        let accepting = port.clone().accept(shared.clone());
        shared.tasks.spawn(port.closing.clone().run_until_cancelled_owned(accepting));
        Self(port)
    }

    pub fn routes(&self) -> &Routes {
        &self.0.routes
    }

    pub fn error(&self) -> Option<String> {
        let socket = self.0.socket.lock();
        socket.as_ref().err().map(|error| format!("cannot listen on {}: {error}", self.0.address))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.0.closing.cancel();
        *self.0.socket.lock() = Err(io::ErrorKind::NotConnected.into());
    }
}

impl Port {
    async fn accept(self: Arc<Self>, shared: Arc<Shared>) {
        let tls = tls::acceptor(self.routes.clone(), shared.proofs.clone());
        loop {
            let accepted = poll_fn(|cx| match &*self.socket.lock() {
                Ok(socket) => socket.poll_accept(cx).map(Some),
                Err(_) => Poll::Ready(None),
            });
            match accepted.await {
                Some(Ok((stream, peer))) => {
                    let (routes, closing) = (self.routes.clone(), self.closing.child_token());
                    connection::spawn(stream, peer.ip(), routes, closing, &tls, &shared);
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Some(Err(error)) => {
                    tracing::warn!(address = %self.address, %error, "cannot accept a connection");
                    time::sleep(REACCEPT_AFTER).await;
                }
                None => {
                    time::sleep(REBIND_AFTER).await;
                    let mut socket = self.socket.lock();
                    if !self.closing.is_cancelled() {
                        *socket = bind(self.address);
                    }
                }
            }
        }
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
