//! Real requests through the proxy, and the count of what became of them. None is sent twice.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{self, Instant},
};

const CALLERS: usize = 4;
const PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Default)]
pub struct Tally {
    pub served: u64,
    pub failed: u64,
    pub first_failure: Option<String>,
    pub by_machine: HashMap<IpAddr, u64>,
    /// The longest wait for an answer since the last [`Traffic::take_slowest`].
    slowest: Duration,
}

pub struct Traffic {
    http: reqwest::Client,
    url: String,
    tally: watch::Sender<Tally>,
    flowing: watch::Sender<bool>,
    callers: JoinSet<()>,
}

impl Traffic {
    pub fn new(address: SocketAddr) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        Ok(Self {
            http: http.retry(reqwest::retry::never()).build()?,
            url: format!("http://{address}/"),
            tally: watch::Sender::default(),
            flowing: watch::Sender::default(),
            callers: JoinSet::new(),
        })
    }

    pub fn start(&mut self) {
        self.flowing.send_replace(true);
        for _ in 0..CALLERS {
            let (http, url) = (self.http.clone(), self.url.clone());
            let (tally, flowing) = (self.tally.clone(), self.flowing.subscribe());
            self.callers.spawn(async move {
                while *flowing.borrow() {
                    let sent_at = Instant::now();
                    let answer = ask(&http, &url).await;
                    tally.send_modify(|tally| tally.record(answer, sent_at.elapsed()));
                    time::sleep(PAUSE).await;
                }
            });
        }
    }

    /// Returns once every request that was sent has been counted.
    pub async fn stop(&mut self) {
        self.flowing.send_replace(false);
        while self.callers.join_next().await.is_some() {}
    }

    pub fn tally(&self) -> Tally {
        self.tally.borrow().clone()
    }

    pub fn take_slowest(&self) -> Duration {
        let mut slowest = Duration::ZERO;
        self.tally.send_modify(|tally| slowest = std::mem::take(&mut tally.slowest));
        slowest
    }
}

impl Tally {
    fn record(&mut self, answer: anyhow::Result<IpAddr>, waited: Duration) {
        self.slowest = self.slowest.max(waited);
        match answer {
            Ok(machine) => {
                self.served += 1;
                *self.by_machine.entry(machine).or_default() += 1;
            }
            Err(error) => {
                self.failed += 1;
                self.first_failure.get_or_insert_with(|| format!("{error:#}"));
            }
        }
    }
}

/// A request is served only if a machine answers it with its own address.
async fn ask(http: &reqwest::Client, url: &str) -> anyhow::Result<IpAddr> {
    let response = http.get(url).send().await?;
    let (status, body) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "{status}: {}", body.trim());
    let machine = body.trim().strip_prefix("hello from ").and_then(|address| address.parse().ok());
    machine.with_context(|| format!("no machine wrote this answer: {}", body.trim()))
}

#[cfg(test)]
mod tests {
    use axum::{Router, http::StatusCode};

    use super::*;

    #[tokio::test]
    async fn an_error_or_an_answer_from_no_machine_counts_as_failed() {
        for (status, body, failure) in [
            (StatusCode::BAD_GATEWAY, "hello from 127.0.0.1", "502 Bad Gateway: "),
            (StatusCode::OK, "asleep", "no machine wrote this answer: asleep"),
        ] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut traffic = Traffic::new(listener.local_addr().unwrap()).unwrap();
            let answer = Router::new().fallback(async move || (status, body));
            tokio::spawn(axum::serve(listener, answer).into_future());
            traffic.start();
            traffic.tally.subscribe().changed().await.unwrap();
            traffic.stop().await;
            let tally = traffic.tally();
            assert!(tally.served == 0 && tally.failed > 0);
            assert!(tally.first_failure.unwrap().starts_with(failure));
        }
    }
}
