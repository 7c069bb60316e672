//! The fake cloud's metrics, backups and outlets.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use lowtide_model::{MetricQuery, Series, Time};
use parking_lot::MutexGuard;

use super::FakeCloud;
use crate::{BackupRequest, Backups, CallError, Metrics, Outcome, Outlets};

/// Gives a query's value for the period that begins at a time.
pub type Gauge = Arc<dyn Fn(&MetricQuery, Time) -> Option<f64> + Send + Sync>;

/// Tests set the first two, and read the rest.
#[derive(Default)]
pub struct Services {
    /// By the metric's name.
    pub gauges: BTreeMap<String, Gauge>,
    /// Every call fails.
    pub down: bool,
    /// How many queries each read had.
    pub reads: Vec<usize>,
    pub backups: Vec<BackupRequest>,
    /// By channel.
    pub published: Vec<(String, String)>,
    /// By bucket and path.
    pub objects: BTreeMap<String, String>,
}

impl FakeCloud {
    pub fn services(&self) -> MutexGuard<'_, Services> {
        self.services.lock()
    }

    fn reach(&self) -> Outcome<MutexGuard<'_, Services>> {
        Some(self.services())
            .filter(|it| !it.down)
            .ok_or(CallError::Unknown("the call timed out".into()))
    }
}

#[async_trait]
impl Metrics for FakeCloud {
    async fn read(&self, queries: &[MetricQuery]) -> Vec<Outcome<Series>> {
        self.services().reads.push(queries.len());
        let read = |query: &MetricQuery| {
            let gauge = self.reach()?.gauges.get(&query.metric.name).cloned();
            let starts = (0..query.window.periods).map(|age| query.window.start_of(age));
            Ok(starts.map(|start| gauge.as_ref()?(query, start)).collect())
        };
        queries.iter().map(read).collect()
    }
}

#[async_trait]
impl Backups for FakeCloud {
    async fn back_up(&self, request: &BackupRequest) -> Outcome<String> {
        let backups = &mut self.reach()?.backups;
        let same =
            backups.iter().position(|it| (&it.fleet, it.run) == (&request.fleet, request.run));
        let index = same.unwrap_or_else(|| {
            backups.push(request.clone());
            backups.len() - 1
        });
        Ok(format!("image-{index}"))
    }
}

#[async_trait]
impl Outlets for FakeCloud {
    async fn publish(&self, channel: &str, _: &str, _: &str, json: &str) -> Outcome<()> {
        self.reach()?.published.push((channel.into(), json.into()));
        Ok(())
    }

    async fn store(&self, bucket: &str, path: &[String], lines: String) -> Outcome<()> {
        self.reach()?.objects.insert(format!("{bucket}/{}", path.join("/")), lines);
        Ok(())
    }
}
