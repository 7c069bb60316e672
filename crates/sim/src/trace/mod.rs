//! A spot market over time.

mod generate;
mod read;

use lowtide_model::{Fleet, Pool, Rate, Time};

pub(crate) use read::MAX_POOLS;

/// Times count from [`Time::EPOCH`], at which the market opens.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// Sorted by pool.
    pub series: Vec<Series>,
    pub end: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub pool: Pool,
    /// In order, the first starting at zero. Each lasts until the next.
    pub periods: Vec<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub start: Time,
    /// How many spot machines can be held at once.
    pub capacity: u32,
    pub spot: Rate,
    pub on_demand: Rate,
}

impl Trace {
    /// A recorded market seldom has the names that a fleet uses. Lifts each of the fleet's lists that matches nothing
    /// here, and says so.
    pub fn adapt(&self, fleet: &mut Fleet) -> Vec<String> {
        let pools = || self.series.iter().map(|series| &series.pool);
        let wishes = &mut fleet.pools;
        let mut notes = Vec::new();
        let mut lifted = |names: &str| {
            notes.push(format!(
                "the market has none of the fleet's {names}, so all of the market's are used"
            ))
        };
        if !wishes.zones.is_empty() && !pools().any(|pool| wishes.zones.contains(&pool.zone)) {
            wishes.zones.clear();
            lifted("zones");
        }
        for (types, names) in [
            (&mut wishes.spot_types, "spot types"),
            (&mut wishes.on_demand_types, "on-demand types"),
        ] {
            if !types.is_empty() && !pools().any(|pool| types.contains(&pool.instance_type)) {
                types.clear();
                lifted(names);
            }
        }
        notes
    }
}

impl Series {
    /// The period that holds `time`, and all later ones.
    pub(crate) fn from(&self, time: Time) -> &[Period] {
        &self.periods
            [self.periods.partition_point(|period| period.start <= time).saturating_sub(1)..]
    }

    pub(crate) fn at(&self, time: Time) -> &Period {
        &self.from(time)[0]
    }

    /// The periods between two times, each with the part of that span that it covers.
    pub(crate) fn between(
        &self,
        from: Time,
        to: Time,
    ) -> impl Iterator<Item = (&Period, Time, Time)> {
        let periods = self.from(from);
        let ends = periods.iter().skip(1).map(move |next| next.start.min(to)).chain([to]);
        let spans = periods
            .iter()
            .zip(ends)
            .map(move |(period, end)| (period, period.start.max(from), end));
        spans.take_while(|(_, start, end)| start < end)
    }
}
