//! One fleet in one market, ready to be run under any policy.

use std::{io, time::Duration};

use lowtide_model::{
    Capacity, CapacityUnit, Event, Fleet, Lifecycle, Market, Offer, Orientation, Pace, Span, Time,
};

use crate::{Period, Rental, Series, Trace, trace::MAX_POOLS};

pub const MAX_TARGET: u32 = 5000;
const MAX_TICKS: u128 = 20_000_000;
pub(crate) const MINIMUM_BILL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// From launch to serving.
    pub boot: Duration,
    /// The warning that every spot machine gets.
    pub notice: Duration,
    /// Everything happens, and is counted, at multiples of this.
    pub tick: Duration,
}

impl Default for Setting {
    fn default() -> Self {
        Self {
            boot: Duration::from_secs(120),
            notice: Duration::ZERO,
            tick: Duration::from_secs(30),
        }
    }
}

impl Setting {
    /// The first tick that is not before `time`.
    pub(crate) fn on_tick(&self, time: Time) -> Time {
        let tick = self.tick.as_millis();
        let millis = time.since(Time::EPOCH).as_millis().div_ceil(tick) * tick;
        Time::from_millis(millis.try_into().unwrap_or(i64::MAX))
    }

    /// A notice is first seen at a tick, so only whole ticks of it are of use.
    pub(crate) fn useful_notice(&self) -> Duration {
        self.notice
            - Duration::from_millis((self.notice.as_millis() % self.tick.as_millis()) as u64)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SetupError {
    #[error("the tick must be at least 1ms")]
    NoTick,
    #[error("the market lasts more than {MAX_TICKS} ticks; choose a longer tick")]
    TooManyTicks,
    #[error("the market lasts {}, so it is over before the first machine has booted", Span(*.0))]
    TooShort(Duration),
    #[error("the target is {0}; a simulation takes 1 to {MAX_TARGET}")]
    Target(u32),
    #[error("the market has none of the fleet's instance types in its zones")]
    NoPools,
    #[error("the fleet has more than {MAX_POOLS} pairs of zone and type to generate a market for")]
    TooManyPools,
    #[error(
        "the fleet counts capacity by weight, and gives {0} none; a market says nothing of vCPUs"
    )]
    NoWeight(String),
    #[error("the planner does not come to rest at second {0}; please report this")]
    Restless(u64),
}

/// A fleet of `target` machines in any pool, with room for as many spares and no draining.
pub fn plain_fleet(target: u32, orientation: Orientation) -> Fleet {
    let mut fleet = Fleet::new("fleet".into(), "simulated".into());
    fleet.capacity =
        Capacity { max: target.saturating_mul(2), desired: Some(target), ..Capacity::default() };
    fleet.strategy.orientation = orientation;
    fleet.drain = Duration::ZERO;
    fleet
}

pub struct Simulation {
    pub(crate) fleet: Fleet,
    pub(crate) setting: Setting,
    /// The pools that the fleet may use, with every change moved to its tick.
    pub(crate) trace: Trace,
    /// One for each of the trace's pools.
    pub(crate) weights: Vec<u32>,
    pub(crate) target: u32,
}

/// What a policy did.
#[derive(Debug, Default)]
pub struct Run {
    /// In the order of their launch.
    pub rentals: Vec<Rental>,
    pub refusals: u64,
    pub(crate) most_in_one_pool: u32,
    /// Empty for a baseline, which gives no reasons.
    pub events: Vec<Event>,
}

impl Simulation {
    /// The fleet stays at its declared size, and its machines are healthy once they have booted.
    pub fn new(fleet: &Fleet, trace: &Trace, setting: Setting) -> Result<Self, SetupError> {
        let Capacity { min, max, desired, .. } = fleet.capacity;
        let target = desired.unwrap_or(min).max(min).min(max);
        let length = trace.end.since(Time::EPOCH);
        if setting.tick < Duration::from_millis(1) {
            return Err(SetupError::NoTick);
        } else if length.as_millis() / setting.tick.as_millis() > MAX_TICKS {
            return Err(SetupError::TooManyTicks);
        } else if setting.on_tick(Time::EPOCH + setting.boot) >= setting.on_tick(trace.end) {
            return Err(SetupError::TooShort(length));
        } else if !(1..=MAX_TARGET).contains(&target) {
            return Err(SetupError::Target(target));
        }
        let is_allowed =
            |series: &&Series| Lifecycle::BOTH.iter().any(|&l| fleet.pools.allows(&series.pool, l));
        let series: Vec<_> = trace
            .series
            .iter()
            .filter(is_allowed)
            .map(|series| on_ticks(series, &setting))
            .collect();
        if series.is_empty() {
            return Err(SetupError::NoPools);
        }
        let weight = |series: &Series| match &fleet.capacity.unit {
            CapacityUnit::Machine => Ok(1),
            CapacityUnit::Weight(weights) => {
                let name = &series.pool.instance_type;
                weights
                    .get(name)
                    .map(|&weight| weight.max(1))
                    .ok_or_else(|| SetupError::NoWeight(name.to_string()))
            }
        };
        Ok(Self {
            fleet: Fleet { probes: Vec::new(), ..fleet.clone() },
            setting,
            weights: series.iter().map(weight).collect::<Result<_, _>>()?,
            trace: Trace { series, end: setting.on_tick(trace.end) },
            target,
        })
    }

    pub fn target(&self) -> u32 {
        self.target
    }

    pub fn pools(&self) -> usize {
        self.trace.series.len()
    }

    pub fn length(&self) -> Duration {
        self.trace.end.since(Time::EPOCH)
    }

    /// The prices at `time`, as a cloud would list them.
    pub(crate) fn market(&self, time: Time) -> Market {
        let offer = |(series, &vcpus): (&Series, &u32)| {
            let Period { spot, on_demand, .. } = *series.at(time);
            Offer { pool: series.pool.clone(), vcpus, spot: Some(spot), on_demand }
        };
        let pace = Pace {
            notice: self.setting.useful_notice(),
            boot: self.setting.boot,
            minimum_bill: MINIMUM_BILL,
            visibility_lag: Duration::ZERO,
        };
        Market::new(
            self.trace.series.iter().zip(&self.weights).map(offer).collect(),
            pace,
            "a replayed market",
            true,
        )
    }

    /// The indexes of the pools that the fleet may buy from in this way.
    pub(crate) fn allowed(&self, lifecycle: Lifecycle) -> Vec<usize> {
        (0..self.pools())
            .filter(|&pool| self.fleet.pools.allows(&self.trace.series[pool].pool, lifecycle))
            .collect()
    }

    /// One row for each machine; `ended_s` is empty for those that outlive the market.
    pub fn write_machines(&self, run: &Run, to: impl io::Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(to);
        writer.write_record(["zone", "instance_type", "lifecycle", "launched_s", "ended_s"])?;
        let seconds = |time: Time| (time.as_millis() as f64 / 1e3).to_string();
        for rental in &run.rentals {
            let pool = &self.trace.series[rental.pool].pool;
            writer.write_record([
                as_text(pool.zone.as_str()),
                as_text(pool.instance_type.as_str()),
                rental.lifecycle.to_string(),
                seconds(rental.launched),
                rental.ended.map(seconds).unwrap_or_default(),
            ])?;
        }
        writer.flush()
    }
}

/// Keeps a spreadsheet from running a name as a formula.
fn as_text(name: &str) -> String {
    if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.into() }
}

/// Of the periods that start within one tick, the last counts.
fn on_ticks(series: &Series, setting: &Setting) -> Series {
    let mut periods: Vec<Period> = Vec::with_capacity(series.periods.len());
    for period in &series.periods {
        let start = setting.on_tick(period.start);
        periods.pop_if(|last| last.start == start);
        periods.push(Period { start, ..*period });
    }
    Series { pool: series.pool.clone(), periods }
}
