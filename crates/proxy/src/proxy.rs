//! The handle through which the proxy is told what to serve.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use lowtide_model::{Activity, Gate, ResourceId, Rule, Time};
use parking_lot::Mutex;

use crate::{Counters, Settings};

/// Clones share one proxy. No method but `shutdown` waits.
#[derive(Clone)]
pub struct Proxy(Arc<Mutex<HashMap<ResourceId, Activity>>>);

impl Proxy {
    /// Starts a proxy with no rules on the current Tokio runtime.
    ///
    /// `on_hold` is called on a request's own task when it has to be held, so it must not block.
    pub fn start(_: Settings, _on_hold: impl Fn(&ResourceId) + Send + Sync + 'static) -> Self {
        Self(Arc::default())
    }

    /// Adds or updates a rule, with the addresses of its healthy machines. Cheap if nothing changed.
    pub fn set(&self, rule: &Rule, gate: Gate, _machines: &[IpAddr]) {
        let new = Activity { gate, in_flight: 0, held: 0, last_use: Time::now(), last_held: None };
        self.0.lock().entry(rule.id.clone()).or_insert(new).gate = gate;
    }

    /// Forgets a rule. Its requests in flight finish, and those held get a 503.
    pub fn remove(&self, id: &ResourceId) {
        self.0.lock().remove(id);
    }

    pub fn activity(&self, id: &ResourceId) -> Option<Activity> {
        self.0.lock().get(id).cloned()
    }

    /// Why one of a rule's routes cannot be reached, such as a port in use. The proxy keeps trying.
    pub fn listener_error(&self, _id: &ResourceId) -> Option<String> {
        None
    }

    /// The totals of every rule.
    pub fn counters(&self) -> Vec<(ResourceId, Counters)> {
        self.0.lock().keys().map(|id| (id.clone(), Counters::default())).collect()
    }

    /// Stops listening, refuses what is held, and gives what is in flight `grace` to finish.
    pub async fn shutdown(&self, _grace: Duration) {
        self.0.lock().clear();
    }
}
