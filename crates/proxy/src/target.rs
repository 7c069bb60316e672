//! One rule's gate, backends and activity. A single lock covers them all, which is what makes a
//! stop safe: a request is admitted either before the gate shuts, and shows as in flight, or not at all.

use std::{collections::BTreeMap, mem, net::IpAddr, sync::Arc};

use lowtide_model::{Activity, Gate, ResourceId, Rule, Time};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Counters, backend::Rotation, proxy::Shared};

pub(crate) struct Target {
    pub id: ResourceId,
    pub shared: Arc<Shared>,
    pub state: Mutex<State>,
    /// Tells held requests to look again.
    pub changed: Notify,
}

pub(crate) struct State {
    pub rule: Rule,
    pub activity: Activity,
    pub counters: Counters,
    /// The rule was removed, or the proxy is stopping.
    pub closed: bool,
    /// By target port.
    pub rotations: BTreeMap<u16, Rotation>,
    machines: Vec<IpAddr>,
}

impl Target {
    pub fn new(rule: &Rule, shared: Arc<Shared>) -> Self {
        let last_use = Time::now();
        let state = State {
            rule: rule.clone(),
            activity: Activity {
                gate: Gate::Shut,
                in_flight: 0,
                held: 0,
                last_use,
                last_held: None,
            },
            counters: Counters::default(),
            closed: false,
            rotations: BTreeMap::new(),
            machines: Vec::new(),
        };
        Self { id: rule.id.clone(), shared, state: Mutex::new(state), changed: Notify::new() }
    }

    /// Returns whether the rule itself changed.
    pub fn update(&self, rule: &Rule, gate: Gate, machines: &[IpAddr]) -> bool {
        let mut state = self.state.lock();
        let rule_changed = state.rule != *rule;
        let gate_changed = mem::replace(&mut state.activity.gate, gate) != gate;
        let backends_changed = rule_changed || state.machines != machines;
        if backends_changed {
            state.rule.clone_from(rule);
            state.machines = machines.to_vec();
            let mut old = mem::take(&mut state.rotations);
            for port in rule.routes.iter().map(|route| route.target_port) {
                let kept = || old.remove(&port).unwrap_or_default();
                state.rotations.entry(port).or_insert_with(kept).set(machines, port);
            }
        }
        drop(state);
        if gate_changed || backends_changed {
            self.changed.notify_waiters();
        }
        rule_changed
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.rotations.clear();
        drop(state);
        self.changed.notify_waiters();
    }

    pub fn sweep(&self) {
        self.state.lock().rotations.values().for_each(Rotation::sweep);
    }

    pub fn name(&self) -> String {
        self.state.lock().rule.name.clone()
    }

    pub fn activity(&self) -> Activity {
        self.state.lock().activity.clone()
    }

    pub fn counters(&self) -> Counters {
        self.state.lock().counters
    }
}
