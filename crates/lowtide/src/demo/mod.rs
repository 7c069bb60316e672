//! `lowtide demo`: a fleet of real processes loses machines while real requests go through it.

mod frame;
mod scene;
mod screen;
mod site;
mod story;
mod traffic;

use std::{future::poll_fn, task::Poll};

use anyhow::{Context, anyhow, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::{site::Site, story::Story};

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        tokio::runtime::Runtime::new().context("cannot start")?.block_on(demo())
    }
}

async fn demo() -> anyhow::Result<()> {
    // Listening starts before there is anything to leave behind.
    let told_to_stop = stop_signal()?;
    let site = Site::open().await?;
    let ended = tokio::select! {
        biased;
        () = told_to_stop => Err(anyhow!("the demo was interrupted")),
        ended = async { Story::begin(&site).await?.tell().await } => ended,
    };
    match (ended, site.close().await) {
        (Err(error), Err(cleaning)) => bail!("{error:#}\n{cleaning:#}"),
        (ended, closed) => ended.and(closed),
    }
}

fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let mut signals = [
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
        signal(SignalKind::quit())?,
    ];
    Ok(poll_fn(move |cx| {
        let mut polls = signals.iter_mut().map(|signal| signal.poll_recv(cx).map(drop));
        polls.find(|poll| poll.is_ready()).unwrap_or(Poll::Pending)
    }))
}
