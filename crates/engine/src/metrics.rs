//! Prometheus metrics. None is labelled by machine, so their number does not grow with churn.

use std::{collections::BTreeMap, fmt, time::Duration};

use lowtide_cloud::CallError;
use lowtide_model::{CloudName, EventKind, Slumber};
use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::{
        MetricType,
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{Engine, Purpose, state::State};

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    events: Family<Labels, Counter>,
    calls: Family<Labels, Counter>,
    record_failures: Counter,
    turns: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            events: Family::default(),
            calls: Family::default(),
            record_failures: Counter::default(),
            turns: Histogram::new(exponential_buckets(0.001, 2.0, 12)),
        }
    }
}

impl Metrics {
    pub fn count_event(&self, kind: EventKind) {
        let kind = serde_json::to_value(kind).unwrap_or_default();
        self.events.get_or_create(&vec![("kind", kind.as_str().unwrap_or_default().into())]).inc();
    }

    pub fn call_ended(&self, cloud: &CloudName, purpose: Purpose, error: Option<&CallError>) {
        let outcome = match error {
            None => "done",
            Some(CallError::Refused(_)) => "refused",
            Some(CallError::Unknown(_)) => "unknown",
        };
        let call = format!("{purpose:?}").to_lowercase();
        let labels =
            vec![("cloud", cloud.to_string()), ("call", call), ("outcome", outcome.into())];
        self.calls.get_or_create(&labels).inc();
    }

    pub fn record_failed(&self) {
        self.record_failures.inc();
    }

    pub fn turn_took(&self, duration: Duration) {
        self.turns.observe(duration.as_secs_f64());
    }
}

impl Engine {
    /// Adds the engine's metrics. The gauges are read from it at each scrape.
    pub fn register_metrics(&self, registry: &mut Registry) {
        let Metrics { events, calls, record_failures, turns } = &self.0.metrics;
        registry.register("lowtide_events", "Events, by kind", events.clone());
        registry.register(
            "lowtide_cloud_calls",
            "Calls to clouds, by how they ended",
            calls.clone(),
        );
        registry.register(
            "lowtide_record_failures",
            "Commits that failed",
            record_failures.clone(),
        );
        registry.register(
            "lowtide_turn_seconds",
            "Time to plan and record one turn",
            turns.clone(),
        );
        registry.register_collector(Box::new(Gauges(self.clone())));
    }
}

struct Gauges(Engine);

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gauges")
    }
}

/// By name and help, and then by labels.
#[derive(Default)]
struct Readings(BTreeMap<(&'static str, &'static str), BTreeMap<Labels, f64>>);

impl Readings {
    fn add(&mut self, name: &'static str, help: &'static str, labels: &Labels, value: f64) {
        *self.0.entry((name, help)).or_default().entry(labels.clone()).or_default() += value;
    }
}

impl Gauges {
    fn read(&self, state: &State) -> Readings {
        let mut all = Readings::default();
        let mut machines = BTreeMap::<_, u32>::new();
        for (id, tended) in &state.fleets {
            let (memory, fleet) = (&tended.memory.fleet, &vec![("fleet", id.to_string())]);
            for member in &memory.members {
                let key = (&tended.assignment.fleet.cloud, member.lifecycle, member.phase);
                *machines.entry(key).or_default() += 1;
            }
            let rates = memory.ledger.rates();
            all.add(
                "fleet_cost_usd_per_hour",
                "What a fleet costs now.",
                fleet,
                rates.actual.usd(),
            );
            let help = "What a fleet would cost on-demand and never asleep.";
            all.add("fleet_baseline_usd_per_hour", help, fleet, rates.baseline.usd());
            let Some(status) = tended.standing.as_ref().map(|it| &it.status) else { continue };
            all.add("fleet_target", "The capacity aimed at.", fleet, status.goal.target.into());
            all.add(
                "fleet_serving",
                "The capacity that gets traffic.",
                fleet,
                status.serving.into(),
            );
            let trouble = status.trouble.is_some() || state.obstacle(tended).is_some();
            all.add("fleet_trouble", "1 if a fleet needs a person.", fleet, trouble.into());
            let asleep = tended.sleep().is_some_and(|sleep| sleep.state == Slumber::Asleep);
            all.add("fleet_asleep", "1 if a fleet is asleep.", fleet, asleep.into());
        }
        for ((cloud, lifecycle, phase), count) in machines {
            let labels = vec![
                ("cloud", cloud.to_string()),
                ("lifecycle", lifecycle.to_string()),
                ("phase", phase.to_string()),
            ];
            all.add("machines", "The machines of all fleets.", &labels, count.into());
        }
        for (name, sight) in &state.clouds {
            let cloud = &vec![("cloud", name.to_string())];
            let help = "Live machines of this installation that belong to no known fleet.";
            all.add(
                "unclaimed_machines",
                help,
                cloud,
                sight.strangers.values().sum::<usize>() as f64,
            );
            if let Some(listed) = sight.complete_as_of {
                let age = self.0.now().since(listed).as_secs_f64();
                all.add(
                    "listing_age_seconds",
                    "The age of the latest complete listing.",
                    cloud,
                    age,
                );
            }
        }
        all
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let readings = self.read(&self.0.state());
        for ((name, help), series) in readings.0 {
            let name = format!("lowtide_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?;
            for (labels, value) in series {
                family.encode_family(&labels)?.encode_gauge(&value)?;
            }
        }
        Ok(())
    }
}
