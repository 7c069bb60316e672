//! The handle through which the proxy is told what to serve.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Weak},
    time::Duration,
};

use lowtide_model::{Activity, Gate, ResourceId, Rule};
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{runtime::Handle, time};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use crate::{Counters, Keyring, Settings, listener::Listener, routes::Destination, target::Target};

const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// Clones share one proxy, which stops when the last is dropped. No method but `shutdown` waits.
#[derive(Clone)]
pub struct Proxy(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    registry: Mutex<Registry>,
    _abort_on_drop: DropGuard,
}

/// What every task of one proxy needs.
pub(crate) struct Shared {
    pub settings: Settings,
    pub on_hold: Box<dyn Fn(&ResourceId) + Send + Sync>,
    pub issued: Keyring,
    pub proofs: Keyring,
    pub runtime: Handle,
    pub tasks: TaskTracker,
    /// Ends every connection, finished or not.
    pub abort: CancellationToken,
}

#[derive(Default)]
struct Registry {
    rules: HashMap<ResourceId, Entry>,
    listeners: HashMap<SocketAddr, Listener>,
}

struct Entry {
    target: Arc<Target>,
    destinations: Vec<Arc<Destination>>,
}

impl Proxy {
    /// Starts a proxy with no rules on the current Tokio runtime, and lets the process open as
    /// many files as the system allows.
    ///
    /// `on_hold` is called on a request's own task when it has to be held, so it must not block.
    pub fn start(
        settings: Settings,
        on_hold: impl Fn(&ResourceId) + Send + Sync + 'static,
    ) -> Self {
        raise_open_file_limit();
        let abort = CancellationToken::new();
        let shared = Arc::new(Shared {
            settings,
            on_hold: Box::new(on_hold),
            issued: Keyring::default(),
            proofs: Keyring::default(),
            runtime: Handle::current(),
            tasks: TaskTracker::new(),
            abort: abort.clone(),
        });
        let registry = Mutex::default();
        let inner = Arc::new(Inner { shared, registry, _abort_on_drop: abort.drop_guard() });
        tokio::spawn(sweep_pools(Arc::downgrade(&inner)));
        Self(inner)
    }

    /// Adds or updates a rule, with the addresses of its healthy machines. Cheap if nothing changed.
    ///
    /// Once this returns with a gate that is not open, no further request reaches a machine.
    pub fn set(&self, rule: &Rule, gate: Gate, machines: &[IpAddr]) {
        let shared = &self.0.shared;
        let mut registry = self.0.registry.lock();
        if shared.tasks.is_closed() {
            return;
        }
        let known = registry.rules.get(&rule.id).map(|entry| entry.target.clone());
        let is_new = known.is_none();
        let target = known.unwrap_or_else(|| Arc::new(Target::new(rule, shared.clone())));
        let rule_changed = target.update(rule, gate, machines);
        if !is_new && !rule_changed {
            return;
        }
        // New routes go in before old ones come out, so that a port in both never closes.
        let destinations = Destination::all_of(rule, &target);
        for destination in &destinations {
            let address = destination.address;
            let listener = registry.listeners.entry(address);
            let listener = listener.or_insert_with(|| Listener::open(address, shared));
            listener.routes().insert(destination.clone());
        }
        if let Some(old) = registry.rules.insert(rule.id.clone(), Entry { target, destinations }) {
            registry.withdraw(&old.destinations);
        }
    }

    /// Forgets a rule. Its requests in flight finish, and those held get a 503.
    pub fn remove(&self, id: &ResourceId) {
        let mut registry = self.0.registry.lock();
        if let Some(entry) = registry.rules.remove(id) {
            registry.withdraw(&entry.destinations);
            entry.target.close();
        }
    }

    /// One consistent reading: a request is never between held and in flight.
    pub fn activity(&self, id: &ResourceId) -> Option<Activity> {
        self.0.registry.lock().rules.get(id).map(|entry| entry.target.activity())
    }

    /// Why one of a rule's routes cannot be reached, such as a port in use. The proxy keeps trying.
    pub fn listener_error(&self, id: &ResourceId) -> Option<String> {
        let registry = self.0.registry.lock();
        registry.rules.get(id)?.destinations.iter().find_map(|destination| {
            let listener = registry.listeners.get(&destination.address)?;
            listener.error().or_else(|| listener.routes().obstacle(destination))
        })
    }

    /// The certificates of the rules that use ACME.
    pub fn issued(&self) -> &Keyring {
        &self.0.shared.issued
    }

    /// What an ACME authority is shown when it checks a name by TLS-ALPN-01.
    pub fn proofs(&self) -> &Keyring {
        &self.0.shared.proofs
    }

    /// The totals of every rule.
    pub fn counters(&self) -> Vec<(ResourceId, Counters)> {
        let registry = self.0.registry.lock();
        registry.rules.iter().map(|(id, entry)| (id.clone(), entry.target.counters())).collect()
    }

    /// Stops listening, refuses what is held, and gives what is in flight `grace` to finish.
    pub async fn shutdown(&self, grace: Duration) {
        let Shared { tasks, abort, .. } = &*self.0.shared;
        {
            let mut registry = self.0.registry.lock();
            tasks.close();
            registry.listeners.clear();
            registry.rules.values().for_each(|entry| entry.target.close());
        }
        if time::timeout(grace, tasks.wait()).await.is_err() {
            tracing::warn!(connections = tasks.len(), "cutting connections that have not finished");
        }
        abort.cancel();
        tasks.wait().await;
    }
}

impl Registry {
    fn withdraw(&mut self, destinations: &[Arc<Destination>]) {
        for destination in destinations {
            let Some(listener) = self.listeners.get(&destination.address) else { continue };
            listener.routes().remove(destination);
            if listener.routes().scheme().is_none() {
                self.listeners.remove(&destination.address);
            }
        }
    }
}

async fn sweep_pools(proxy: Weak<Inner>) {
    loop {
        time::sleep(SWEEP_EVERY).await;
        let Some(proxy) = proxy.upgrade() else { return };
        proxy.registry.lock().rules.values().for_each(|entry| entry.target.sweep());
    }
}

/// The usual soft limit of 1,024 would end long before the queue of held requests does.
fn raise_open_file_limit() {
    // macOS reports no hard limit, and then refuses more than this.
    const WITHOUT_HARD_LIMIT: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(WITHOUT_HARD_LIMIT);
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
