//! `lowtide machine`: a web server for a local machine's user data, so that the demo and the tests need no other program.

use std::{fs::File, net::IpAddr, path::PathBuf, process, thread, time::Duration};

use anyhow::Context;
use axum::Router;
use tokio::net::TcpListener;

use crate::duration;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, env = "LOWTIDE_MACHINE_IP")]
    address: IpAddr,
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Every answer is "GREETING from ADDRESS"
    #[arg(long, default_value = "hello")]
    greeting: String,
    /// How long to take before listening
    #[arg(long, default_value = "0s", value_parser = duration::parse)]
    boot: Duration,
    /// How long to take over each answer
    #[arg(long, default_value = "0s", value_parser = duration::parse)]
    latency: Duration,
    /// End once no other process has this file locked
    #[arg(long, value_name = "FILE")]
    until_unlocked: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { address, port, greeting, boot, latency, until_unlocked } = self;
        if let Some(path) = until_unlocked {
            let file =
                File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
            thread::spawn(move || process::exit(file.lock_shared().is_err().into()));
        }
        let body = format!("{greeting} from {address}\n");
        let answer = move || async move {
            tokio::time::sleep(latency).await;
            body
        };
        thread::sleep(boot);
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = TcpListener::bind((address, port)).await;
            let listener =
                listener.with_context(|| format!("cannot listen on {address}:{port}"))?;
            Ok(axum::serve(listener, Router::new().fallback(answer)).await?)
        })
    }
}
