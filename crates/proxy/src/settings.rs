//! What an operator may tune.

use std::{
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Where a route listens if it names no address.
    pub listen_address: IpAddr,
    /// How many requests one rule may hold. The next gets a 503 at once.
    pub max_held: u32,
    /// How long a caller has to finish a request's head.
    pub header_timeout: Duration,
    /// How long a caller's connection is kept between requests.
    pub idle_timeout: Duration,
    /// How long a machine has to accept a connection before another is tried.
    pub connect_timeout: Duration,
    /// How long a request that a machine has may go without a byte to or from its caller.
    pub stall_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen_address: Ipv4Addr::LOCALHOST.into(),
            max_held: 10_000,
            header_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(75),
            connect_timeout: Duration::from_secs(3),
            stall_timeout: Duration::from_secs(3600),
        }
    }
}
