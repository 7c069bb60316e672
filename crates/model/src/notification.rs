//! Who is told of a fleet's events.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use serde::{Deserialize, Serialize};

use crate::{Lifecycle, MachineId, Pool, ResourceId};

/// The metadata services of AWS and Google Cloud over IPv6, Azure's host agent and Alibaba's metadata service.
const CLOUD_SERVICES: [IpAddr; 4] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
];

/// Whether no probe or webhook may go there: it is link-local, unspecified or a cloud's own service.
pub fn is_off_limits(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    link_local || address.is_unspecified() || CLOUD_SERVICES.contains(&address)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
    pub fleet: ResourceId,
    pub topic: Topic,
    /// What the subscriber calls the topic.
    pub topic_name: String,
    pub recipient: Recipient,
    /// The message's fields. Their text may hold placeholders such as `%event%`.
    pub template: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Launched,
    /// A machine begins to drain, or ends without having drained.
    Ending,
    Ended,
    Unhealthy,
    /// A machine is given up without having signalled that it is ready.
    NeverReady,
    OnDemandRefused,
    RollHalted,
    RollFinished,
    AtMaximum,
    Updated,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Recipient {
    Webhook(String),
    Mail {
        address: String,
        as_json: bool,
    },
    /// A topic of the messaging service of the fleet's cloud.
    Channel(String),
}

/// A place in the object store of a fleet's cloud, to which its events are written.
#[derive(Clone, Debug, PartialEq)]
pub struct Archive {
    pub enabled: bool,
    pub bucket: String,
    /// Its parts, with no slashes.
    pub folder: Vec<String>,
}

/// The machine that an event is about, as it was then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub id: Option<MachineId>,
    pub pool: Pool,
    pub lifecycle: Lifecycle,
    pub address: Option<IpAddr>,
    /// It was to signal that it is ready, and has not.
    pub silent: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_addresses_are_off_limits_in_every_spelling() {
        let forbidden = |address: &str| is_off_limits(address.parse().unwrap());
        for address in ["169.254.0.7", "::ffff:169.254.0.7", "fe80::7", "0.0.0.0", "::"] {
            assert!(forbidden(address), "{address}");
        }
        assert!(CLOUD_SERVICES.into_iter().all(is_off_limits));
        for address in ["127.0.0.1", "10.0.0.7", "::1", "fd00::7"] {
            assert!(!forbidden(address), "{address}");
        }
    }
}
