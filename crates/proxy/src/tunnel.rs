//! An upgraded connection, such as a WebSocket. It is in flight for as long as it is open.

use std::{io, pin::pin, time::Duration};

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    time,
};

use crate::{
    caller::OpenRequest,
    ticket::Ticket,
    wire::{Download, Link},
};

/// A caller that never closes its half must not keep the target awake once the machine has.
const LINGER: Duration = Duration::from_secs(5);

pub(crate) fn spawn(upgrade: OnUpgrade, mut download: Download, ticket: Ticket, open: OpenRequest) {
    let Some(link) = download.take_link() else { return };
    let shared = open.0.shared.clone();
    shared.tasks.spawn(async move {
        let caller = &open.0;
        tokio::select! {
            _ = relay(upgrade, link) => {}
            () = caller.timed_out() => {}
            () = caller.shared.abort.cancelled() => {}
        }
        drop((ticket, open));
    });
}

async fn relay(upgrade: OnUpgrade, link: Link) -> io::Result<()> {
    let upgraded = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
    let (from_caller, to_caller) = tokio::io::split(upgraded);
    let Link { reader, writer } = link;
    let (early, from_machine) = reader.into_parts();
    let mut up = pin!(pipe(from_caller, writer));
    let mut down = pin!(pipe(AsyncReadExt::chain(&early[..], from_machine), to_caller));
    tokio::select! {
        result = &mut up => {
            result?;
            down.await
        }
        result = &mut down => {
            result?;
            time::timeout(LINGER, up).await?
        }
    }
}

async fn pipe(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    tokio::io::copy(&mut from, &mut to).await?;
    to.shutdown().await
}
