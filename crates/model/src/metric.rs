//! Measurements that a cloud keeps, and what was read of them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::{MachineId, Time};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric {
    pub namespace: String,
    pub name: String,
    pub dimensions: BTreeMap<String, String>,
    /// A further dimension, which takes the id of each of the fleet's machines in turn.
    pub machine_dimension: Option<String>,
    pub statistic: Statistic,
    /// Only measurements in this unit count. As the cloud spells it.
    pub unit: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Statistic {
    Average,
    Sum,
    Count,
    Minimum,
    Maximum,
    /// In hundredths of a percent.
    Percentile(u16),
}

/// One metric over one window.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MetricQuery {
    pub window: Window,
    pub metric: Arc<Metric>,
    /// The value of the metric's machine dimension.
    pub machine: Option<MachineId>,
}

/// Periods that follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    pub end: Time,
    pub period: Duration,
    pub periods: u32,
}

impl Window {
    /// When the period begins that has `age` newer ones.
    pub fn start_of(self, age: u32) -> Time {
        self.end - self.period * (age + 1)
    }

    pub fn start(self) -> Time {
        self.end - self.period * self.periods
    }

    /// Puts each value in the period that its time lies in.
    pub fn series(self, points: impl IntoIterator<Item = (Time, f64)>) -> Series {
        let mut series = vec![None; self.periods as usize];
        for (at, value) in points.into_iter().filter(|(at, it)| *at < self.end && it.is_finite()) {
            let age = (self.end.since(at).as_millis() - 1) / self.period.as_millis().max(1);
            if let Some(place) = series.get_mut(age as usize) {
                *place = Some(value);
            }
        }
        series
    }
}

/// A value for each period of a window that has one, newest first.
pub type Series = Vec<Option<f64>>;

/// What the queries that were due at one time gave. One that failed is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings {
    pub at: Time,
    pub series: BTreeMap<MetricQuery, Series>,
}
