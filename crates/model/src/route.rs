//! The ways from a proxy's ports to a rule's machines.

use std::{fmt, net::IpAddr};

/// From a port of the proxy to a port of the machines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The proxy's own default if unset.
    pub listen_address: Option<IpAddr>,
    pub listen_port: u16,
    /// What callers speak. All routes of one port agree on it.
    pub source: Scheme,
    /// Begins with `/` and matches whole segments. The longest match wins.
    pub path_prefix: String,
    pub target_port: u16,
}

impl Route {
    /// Plain HTTP on both sides, for every path.
    pub fn http(listen_port: u16, target_port: u16) -> Self {
        Self {
            listen_address: None,
            listen_port,
            source: Scheme::Http,
            path_prefix: "/".into(),
            target_port,
        }
    }

    /// Bytes as they come. It takes the whole port, whatever hosts its rule names.
    pub fn tcp(listen_port: u16, target_port: u16) -> Self {
        Self { source: Scheme::Tcp, ..Self::http(listen_port, target_port) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Tcp,
    Http,
}

impl Scheme {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Http => "http",
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
