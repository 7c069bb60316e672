//! Callers that neither wake a target nor keep it awake.

use std::net::IpAddr;

use http::{HeaderMap, header::USER_AGENT};
use lowtide_model::IgnoredCallers;

use crate::path::Prefix;

pub(crate) struct Ignored {
    prefixes: Vec<Prefix>,
    agents: Vec<String>,
    networks: Vec<(IpAddr, u8)>,
}

impl Ignored {
    pub fn new(callers: &IgnoredCallers) -> Self {
        Self {
            prefixes: callers.path_prefixes.iter().map(|prefix| Prefix::new(prefix)).collect(),
            agents: callers.agents.iter().filter(|part| !part.is_empty()).cloned().collect(),
            networks: callers.networks.clone(),
        }
    }

    pub fn matches(&self, path: &[u8], headers: &HeaderMap, peer: IpAddr) -> bool {
        let in_agent = |part: &String| {
            headers.get(USER_AGENT).is_some_and(|agent| {
                let mut windows = agent.as_bytes().windows(part.len());
                windows.any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
            })
        };
        self.prefixes.iter().any(|prefix| prefix.covers(path))
            || self.agents.iter().any(in_agent)
            || self.matches_address(peer)
    }

    pub fn matches_address(&self, peer: IpAddr) -> bool {
        self.networks.iter().any(|&network| contains(network, peer))
    }
}

fn contains((network, length): (IpAddr, u8), address: IpAddr) -> bool {
    let common_bits = match (network, address) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    common_bits >= length.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn networks_end_at_their_prefix_length() {
        let inside = |network: &str, length, address: &str| {
            contains((network.parse().unwrap(), length), address.parse().unwrap())
        };
        assert!(inside("10.1.0.0", 23, "10.1.1.255") && !inside("10.1.0.0", 23, "10.1.2.0"));
        assert!(inside("10.1.0.7", 32, "10.1.0.7") && !inside("10.1.0.7", 32, "10.1.0.6"));
        assert!(inside("0.0.0.0", 0, "192.0.2.1") && !inside("0.0.0.0", 0, "::1"));
        assert!(inside("fd00::", 8, "fdff::1") && !inside("fd00::", 8, "fe80::1"));
    }
}
