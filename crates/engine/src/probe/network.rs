//! Probes over real sockets.

use std::{
    error::Error,
    iter,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use async_trait::async_trait;
use lowtide_model::{Probe, ProbeProtocol, Span};
use reqwest::{Client, redirect};
use tokio::{net::TcpStream, time::timeout};

use super::Prober;

/// The metadata services of AWS and Google Cloud over IPv6, and Azure's host agent. None is link-local.
const CLOUD_SERVICES: [IpAddr; 3] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
];

/// Talks to the machine itself and nothing else: it follows no redirect and uses no proxy.
pub struct NetworkProber(Client);

impl NetworkProber {
    pub fn new() -> Result<Self, reqwest::Error> {
        let client = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            // A kept connection would hide a machine that accepts no new ones.
            .pool_max_idle_per_host(0)
            // No certificate names a machine's address, and a probe sends nothing secret.
            .tls_danger_accept_invalid_certs(true)
            .user_agent("lowtide-probe");
        client.build().map(Self)
    }

    async fn attempt(&self, target: SocketAddr, probe: &Probe) -> Result<(), String> {
        let scheme = match probe.protocol {
            ProbeProtocol::Tcp => {
                return TcpStream::connect(target).await.map(drop).map_err(|error| cause(&error));
            }
            ProbeProtocol::Http => "http",
            ProbeProtocol::Https => "https",
        };
        // The slash is ours, so no path can be read as part of the host.
        let path = probe.path.strip_prefix('/').unwrap_or(&probe.path);
        let response = self.0.get(format!("{scheme}://{target}/{path}")).send().await;
        let status = response.map_err(|error| cause(&error.without_url()))?.status().as_u16();
        if probe.statuses.contains(&status) { Ok(()) } else { Err(format!("status {status}")) }
    }
}

#[async_trait]
impl Prober for NetworkProber {
    async fn probe(&self, address: IpAddr, probe: &Probe) -> Result<(), String> {
        if is_forbidden(address) {
            return Err(format!("{address} is link-local or reserved, and is never probed"));
        }
        let attempt = self.attempt(SocketAddr::new(address, probe.port), probe);
        let late = |_| Err(format!("no answer within {}", Span(probe.timeout)));
        let outcome = timeout(probe.timeout, attempt).await.unwrap_or_else(late);
        outcome.map_err(|seen| format!("port {}: {seen}", probe.port))
    }
}

fn is_forbidden(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    link_local || address.is_unspecified() || CLOUD_SERVICES.contains(&address)
}

fn cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_addresses_are_forbidden_in_every_spelling() {
        let forbidden = |address: &str| is_forbidden(address.parse().unwrap());
        for address in ["169.254.0.7", "::ffff:169.254.0.7", "fe80::7", "0.0.0.0", "::"] {
            assert!(forbidden(address), "{address}");
        }
        assert!(CLOUD_SERVICES.into_iter().all(is_forbidden));
        for address in ["127.0.0.1", "10.0.0.7", "::1", "fd00::7"] {
            assert!(!forbidden(address), "{address}");
        }
    }
}
