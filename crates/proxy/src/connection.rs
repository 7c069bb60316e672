//! One caller's connection, in HTTP/1 or HTTP/2, from accept to close.

use std::{
    net::IpAddr,
    pin::pin,
    sync::{Arc, LazyLock},
};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use lowtide_model::Scheme;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::{
    caller::{Caller, Socket},
    forward::forward,
    proxy::Shared,
    routes::Routes,
    tcp,
    wire::MAX_HEAD_BYTES,
};

static HTTP: LazyLock<Builder<TokioExecutor>> = LazyLock::new(|| {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().max_buf_size(MAX_HEAD_BYTES);
    http.http2().max_header_list_size(MAX_HEAD_BYTES as u32);
    http
});

pub(crate) fn spawn(
    stream: TcpStream,
    peer: IpAddr,
    routes: Arc<Routes>,
    closing: CancellationToken,
    tls: &TlsAcceptor,
    shared: &Arc<Shared>,
) {
    let Some(scheme) = routes.scheme() else { return };
    // This fails only if the caller has already gone.
    let Ok(caller) = Caller::new(stream, peer, scheme, shared.clone()) else { return };
    match scheme {
        Scheme::Tcp => shared.tasks.spawn(tcp::serve(caller, routes)),
        Scheme::Http => shared.tasks.spawn(serve(Socket(caller.clone()), caller, routes, closing)),
        Scheme::Https => shared.tasks.spawn(serve_tls(tls.clone(), caller, routes, closing)),
    };
}

async fn serve_tls(
    tls: TlsAcceptor,
    caller: Arc<Caller>,
    routes: Arc<Routes>,
    closing: CancellationToken,
) {
    let handshake = Box::pin(tls.accept(Socket(caller.clone())));
    let handshake = time::timeout(caller.shared.settings.header_timeout, handshake);
    let stream = match closing.run_until_cancelled(handshake).await {
        Some(Ok(Ok(stream))) => Box::new(stream),
        Some(Ok(Err(error))) => return tracing::debug!(peer = %caller.peer, %error, "no handshake"),
        _ => return,
    };
    serve(stream, caller, routes, closing).await;
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    caller: Arc<Caller>,
    routes: Arc<Routes>,
    closing: CancellationToken,
) {
    let service = service_fn(|request| forward(request, &routes, &caller));
    let socket = TokioIo::new(stream);
    let mut connection = pin!(HTTP.serve_connection_with_upgrades(socket, service));
    let timed_out = tokio::select! {
        biased;
        _ = &mut connection => return,
        () = closing.cancelled() => false,
        () = caller.timed_out() => true,
    };
    if timed_out && caller.has_open_request() {
        return;
    }

    connection.as_mut().graceful_shutdown();
    let last_chance = async {
        if timed_out {
            time::sleep(caller.tick()).await;
        }
        if !timed_out || caller.has_open_request() {
            caller.timed_out().await;
        }
    };
    tokio::select! {
        _ = connection => {}
        () = last_chance => {}
        () = caller.shared.abort.cancelled() => {}
    }
}
