//! Prometheus metrics of the API and the proxy, beside the engine's own.

use std::{fmt, time::Duration};

use lowtide_engine::Engine;
use lowtide_proxy::{Counters, Proxy};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{
        MetricType,
        counter::{ConstCounter, Counter},
        family::Family,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::{Registry, Unit},
};

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
}

impl Metrics {
    pub fn new(engine: &Engine, proxy: Proxy) -> Self {
        let requests = Family::default();
        let histogram: fn() -> _ = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let durations = Family::new_with_constructor(histogram);
        let build = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        let mut registry = Registry::default();
        registry.register("lowtide_build", "The running release", build);
        registry.register("lowtide_api_requests", "API requests answered", requests.clone());
        registry.register_with_unit(
            "lowtide_api_request_duration",
            "Time to answer an API request, waits included",
            Unit::Seconds,
            durations.clone(),
        );
        registry.register_collector(Box::new(ProxyTotals(proxy)));
        engine.register_metrics(&mut registry);
        Self { registry, requests, durations }
    }

    pub fn record_request(&self, operation: &str, status: u16, took: Duration) {
        let operation = ("operation", operation.to_owned());
        self.requests.get_or_create(&[operation.clone(), ("status", status.to_string())]).inc();
        self.durations.get_or_create(&[operation]).observe(took.as_secs_f64());
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut exposition = String::new();
        text::encode(&mut exposition, &self.registry)?;
        Ok(exposition)
    }
}

struct ProxyTotals(Proxy);

type Total = (&'static str, &'static str, fn(&Counters) -> u64);

const PROXY_TOTALS: [Total; 7] = [
    ("lowtide_proxy_requests", "Requests routed to a rule", |c| c.requests),
    ("lowtide_proxy_ignored", "Requests from ignored callers", |c| c.ignored),
    ("lowtide_proxy_held", "Requests that waited for a machine", |c| c.held),
    ("lowtide_proxy_abandoned", "Held requests whose caller hung up", |c| c.abandoned),
    ("lowtide_proxy_refused", "Requests answered with 503", |c| c.refused),
    ("lowtide_proxy_failed", "Requests answered with 502, or broken off", |c| c.failed),
    ("lowtide_proxy_retries", "Attempts made again on another connection", |c| c.retries),
];

impl Collector for ProxyTotals {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let rules = self.0.counters();
        for (name, help, total) in PROXY_TOTALS {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            for (rule, counters) in &rules {
                let labels = [("rule", rule.as_str())];
                ConstCounter::new(total(counters)).encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for ProxyTotals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ProxyTotals")
    }
}
