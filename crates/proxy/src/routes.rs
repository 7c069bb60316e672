//! Which rule a request belongs to: by host, then by the longest path prefix.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use lowtide_model::{Route, Rule};
use parking_lot::RwLock;

use crate::{ignored::Ignored, path::Prefix, target::Target};

/// Stands for the host of a rule that names none.
const ANY_HOST: &str = "";

/// One route of a rule, for one host name.
pub(crate) struct Destination {
    pub address: SocketAddr,
    host: String,
    prefix: Prefix,
    route: Route,
    pub ignored: Arc<Ignored>,
    pub target: Arc<Target>,
}

impl Destination {
    pub fn all_of(rule: &Rule, target: &Arc<Target>) -> Vec<Arc<Self>> {
        let any = [ANY_HOST.to_owned()];
        let hosts = if rule.hosts.is_empty() { &any[..] } else { &rule.hosts };
        let ignored = Arc::new(Ignored::new(&rule.ignored));
        let default_address = target.shared.settings.listen_address;
        let pairs = rule.routes.iter().flat_map(|route| hosts.iter().map(move |h| (route, h)));
        pairs
            .map(|(route, host)| Self {
                address: (route.listen_address.unwrap_or(default_address), route.listen_port)
                    .into(),
                host: host.trim_end_matches('.').to_owned(),
                prefix: Prefix::new(&route.path_prefix),
                route: route.clone(),
                ignored: ignored.clone(),
                target: target.clone(),
            })
            .map(Arc::new)
            .collect()
    }

    /// Where this route leads in `rule`, which may have been edited while a request was held.
    pub fn target_port(&self, rule: &Rule) -> Option<u16> {
        let Route { listen_address, listen_port, path_prefix, .. } = &self.route;
        let same = |route: &&Route| {
            (&route.listen_address, &route.listen_port, &route.path_prefix)
                == (listen_address, listen_port, path_prefix)
        };
        rule.routes.iter().find(same).map(|route| route.target_port)
    }
}

/// The routes of one listening address. Each host's are sorted longest prefix first, and of two
/// equal ones the older comes first.
#[derive(Default)]
pub(crate) struct Routes(RwLock<HashMap<String, Vec<Arc<Destination>>>>);

impl Routes {
    /// `host` is in lower case, without a port, and `path` is normalised.
    pub fn find(&self, host: &str, path: &[u8]) -> Option<Arc<Destination>> {
        let hosts = self.0.read();
        let under = |host| hosts.get(host)?.iter().find(|known| known.prefix.covers(path));
        under(host).or_else(|| under(ANY_HOST)).cloned()
    }

    /// Takes the place of the same rule's earlier version of this route, if there is one.
    pub fn insert(&self, new: Arc<Destination>) {
        let mut hosts = self.0.write();
        let list = hosts.entry(new.host.clone()).or_default();
        let earlier = |known: &&mut Arc<Destination>| {
            Arc::ptr_eq(&known.target, &new.target) && known.prefix == new.prefix
        };
        if let Some(known) = list.iter_mut().find(earlier) {
            *known = new;
        } else {
            let place = list.partition_point(|known| known.prefix.len() >= new.prefix.len());
            list.insert(place, new);
        }
    }

    pub fn remove(&self, old: &Arc<Destination>) {
        let mut hosts = self.0.write();
        let Some(list) = hosts.get_mut(&old.host) else { return };
        list.retain(|known| !Arc::ptr_eq(known, old));
        if list.is_empty() {
            hosts.remove(&old.host);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().is_empty()
    }

    /// Says so if another rule had this very route first.
    pub fn conflict(&self, wanted: &Destination) -> Option<String> {
        let hosts = self.0.read();
        let first = hosts.get(&wanted.host)?.iter().find(|known| known.prefix == wanted.prefix)?;
        (!Arc::ptr_eq(&first.target, &wanted.target)).then(|| {
            let Destination { address, host, route, .. } = wanted;
            let (path, owner) = (&route.path_prefix, first.target.name());
            format!("{host}{path} on {address} is already served by the rule {owner}")
        })
    }
}
