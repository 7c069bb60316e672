//! Works out what a run cost and how available it was, from its machines alone.

use std::time::Duration;

use lowtide_model::{Lifecycle, Money, Rate, Time};
use serde::Serialize;

use crate::{Period, Rental, Run, Simulation, simulation::MINIMUM_BILL};

/// Counting starts when the first machines can have booted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Score {
    /// Against the target in the cheapest on-demand pool.
    pub cost_percent: f64,
    pub cost_usd: f64,
    /// The share of ticks at which booted machines covered the target.
    pub availability_percent: f64,
    pub downtime_seconds: f64,
    pub outages: usize,
    pub launches: usize,
    pub refusals: u64,
    /// Machines that the cloud took back, or gave notice of taking.
    pub interruptions: usize,
    /// The most spot capacity that one pool ever held.
    pub most_in_one_pool: u32,
}

impl Simulation {
    pub fn score(&self, run: &Run) -> Score {
        let cost: Money = run.rentals.iter().map(|rental| self.bill(rental)).sum();
        let outages = self.outages(run);
        let downtime: Duration = outages.iter().map(|(start, end)| end.since(*start)).sum();
        Score {
            cost_percent: self.percent_of_on_demand(cost),
            cost_usd: cost.usd(),
            availability_percent: 100.0
                * (1.0 - downtime.div_duration_f64(self.trace.end.since(self.first_tick()))),
            downtime_seconds: downtime.as_secs_f64(),
            outages: outages.len(),
            launches: run.rentals.len(),
            refusals: run.refusals,
            most_in_one_pool: run.most_in_one_pool,
            interruptions: run.rentals.iter().filter(|rental| rental.reclaim_at.is_some()).count(),
        }
    }

    /// The cost of the cheapest capacity at every moment, as if machines needed no boot. No policy that is always
    /// available can pay less.
    pub fn lower_bound_percent(&self) -> f64 {
        let spot = self.allowed(Lifecycle::Spot);
        let floor = self.fleet.strategy.mix.on_demand_floor(self.target);
        self.percent_of_on_demand(self.integrate(|time| {
            let on_demand = self.on_demand_unit_price(time);
            let lot = |&pool: &usize| {
                let (period, weight) = (self.trace.series[pool].at(time), self.weights[pool]);
                (period.spot.0 as f64 / f64::from(weight), period.capacity.saturating_mul(weight))
            };
            let mut lots: Vec<_> =
                spot.iter().map(lot).filter(|&(price, _)| price < on_demand).collect();
            lots.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (mut missing, mut rate) = (self.target - floor, 0.0);
            for (price, units) in lots {
                rate += price * f64::from(units.min(missing));
                missing -= units.min(missing);
            }
            rate + on_demand * f64::from(missing + floor)
        }))
    }

    /// The spans in which booted machines did not cover the target.
    pub(crate) fn outages(&self, run: &Run) -> Vec<(Time, Time)> {
        let mut changes = vec![(self.first_tick(), 0), (self.trace.end, 0)];
        for rental in &run.rentals {
            let (ready, ended) =
                (self.setting.on_tick(rental.launched + self.setting.boot), self.end_of(rental));
            let weight = i64::from(self.weights[rental.pool]);
            if ready < ended {
                changes.extend([(ready, weight), (ended, -weight)]);
            }
        }
        changes.sort_unstable();
        let (mut ready, mut outages) = (0, Vec::<(Time, Time)>::new());
        for &[(start, change), (end, _)] in changes.array_windows() {
            ready += change;
            if start < end && ready < i64::from(self.target) {
                let start = outages.pop_if(|last| last.1 == start).map_or(start, |last| last.0);
                outages.push((start, end));
            }
        }
        outages
    }

    pub(crate) fn end_of(&self, rental: &Rental) -> Time {
        rental.ended.unwrap_or(self.trace.end)
    }

    pub(crate) fn cheapest_on_demand(&self, time: Time) -> Option<usize> {
        let price = |&pool: &usize| self.unit_price(pool, time);
        self.allowed(Lifecycle::OnDemand).into_iter().min_by(|a, b| price(a).total_cmp(&price(b)))
    }

    /// A fleet that may buy nothing on-demand in this market is measured against the pools that it uses as spot.
    fn on_demand_unit_price(&self, time: Time) -> f64 {
        let any = || {
            (0..self.pools()).map(|pool| self.unit_price(pool, time)).fold(f64::INFINITY, f64::min)
        };
        self.cheapest_on_demand(time).map_or_else(any, |pool| self.unit_price(pool, time))
    }

    fn unit_price(&self, pool: usize, time: Time) -> f64 {
        self.trace.series[pool].at(time).on_demand.0 as f64 / f64::from(self.weights[pool])
    }

    fn first_tick(&self) -> Time {
        self.setting.on_tick(Time::EPOCH + self.setting.boot)
    }

    fn bill(&self, rental: &Rental) -> Money {
        let until = self.setting.on_tick(self.end_of(rental).max(rental.launched + MINIMUM_BILL));
        let price = |period: &Period| {
            if rental.lifecycle == Lifecycle::Spot { period.spot } else { period.on_demand }
        };
        let spans = self.trace.series[rental.pool]
            .between(rental.launched.max(self.first_tick()), until.min(self.trace.end));
        spans.map(|(period, start, end)| price(period).over(end.since(start))).sum()
    }

    fn percent_of_on_demand(&self, cost: Money) -> f64 {
        let on_demand =
            self.integrate(|time| self.on_demand_unit_price(time) * f64::from(self.target));
        100.0 * cost.usd() / on_demand.usd()
    }

    /// Sums a rate that changes only when a period does.
    fn integrate(&self, rate: impl Fn(Time) -> f64) -> Money {
        let counted = self.first_tick()..self.trace.end;
        let starts =
            self.trace.series.iter().flat_map(|series| &series.periods).map(|period| period.start);
        let mut times: Vec<Time> = starts
            .filter(|time| counted.contains(time))
            .chain([counted.start, counted.end])
            .collect();
        times.sort_unstable();
        times.dedup();
        times
            .array_windows()
            .map(|&[start, end]| Rate(rate(start).round() as i64).over(end.since(start)))
            .sum()
    }
}
