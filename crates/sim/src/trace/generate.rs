//! Makes up a market with the habits of real ones.
//!
//! Most spells of room are short and a few are very long, some pools shrink before they close, and now and then a whole
//! zone runs out.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lowtide_model::{CapacityUnit, Fleet, Pool, Rate, Time};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{MAX_POOLS, Period, Series, Trace};
use crate::SetupError;

const DAYS: u64 = 14;
const ON_DEMAND_UNIT: Rate = Rate(100_000);
const HOUR: f64 = 3600.0;
/// More than any fleet asks of one pool.
const PLENTY: u32 = 100_000;

impl Trace {
    /// Two weeks of the fleet's zones and types, or of made-up ones where it names none. Every type costs the same
    /// on-demand for a unit of capacity, and each pool has its own spot discount.
    pub fn generate(fleet: &Fleet, seed: u64) -> Result<Self, SetupError> {
        let pools = &fleet.pools;
        let weights = match &fleet.capacity.unit {
            CapacityUnit::Machine => &BTreeMap::new(),
            CapacityUnit::Weight(weights) => weights,
        };
        let zones = names_or(pools.zones.iter(), &["zone-a", "zone-b", "zone-c"]);
        let types = pools.spot_types.iter().chain(&pools.on_demand_types).chain(weights.keys());
        let types = names_or(types, &["type-1", "type-2"]);
        if zones.len() * types.len() > MAX_POOLS {
            return Err(SetupError::TooManyPools);
        }
        let end = Time::EPOCH + Duration::from_hours(24 * DAYS);
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut series = Vec::new();
        for zone in zones {
            let shortages = shortages(&mut rng, end);
            for instance_type in &types {
                let on_demand = ON_DEMAND_UNIT
                    .times(weights.get(instance_type).map_or(1, |&weight| weight.max(1)));
                let pool = Pool { zone: zone.clone(), instance_type: instance_type.clone() };
                series
                    .push(Series { pool, periods: periods(on_demand, &shortages, end, &mut rng) });
            }
        }
        Ok(Self { series, end })
    }
}

fn names_or<'a, T>(named: impl Iterator<Item = &'a T>, otherwise: &[&'a str]) -> BTreeSet<T>
where
    T: 'a + Clone + Ord + From<&'a str>,
{
    let named: BTreeSet<T> = named.cloned().collect();
    if named.is_empty() { otherwise.iter().map(|&name| name.into()).collect() } else { named }
}

/// A span whose median is `median` seconds, with a long tail.
fn spell(rng: &mut ChaCha8Rng, median: f64) -> Duration {
    let odds = 1.0 / rng.random_range(0.002..1.0) - 1.0;
    Duration::from_secs((median * odds) as u64 + 60)
}

fn shortages(rng: &mut ChaCha8Rng, end: Time) -> Vec<(Time, Time)> {
    let mut found = Vec::new();
    let mut time = Time::EPOCH + spell(rng, 48.0 * HOUR);
    while time < end {
        let over = time + spell(rng, HOUR).min(Duration::from_hours(12));
        found.push((time, over));
        time = over + spell(rng, 48.0 * HOUR);
    }
    found
}

fn periods(
    on_demand: Rate,
    shortages: &[(Time, Time)],
    end: Time,
    rng: &mut ChaCha8Rng,
) -> Vec<Period> {
    let usual_price = on_demand.0 as f64 * rng.random_range(0.25..0.45);
    let usual_life = rng.random_range(0.4..2.0) * HOUR;
    let mut periods = Vec::new();
    let mut time = Time::EPOCH;
    while time < end {
        let spot = Rate((usual_price * rng.random_range(0.9..1.1)) as i64);
        let mut push = |start, capacity| periods.push(Period { start, capacity, spot, on_demand });
        let shortage = shortages.iter().find(|(_, over)| *over > time);
        if let Some(&(_, over)) = shortage.filter(|(begins, _)| *begins <= time) {
            push(time, 0);
            time = over;
            continue;
        }
        push(time, PLENTY);
        time = (time + spell(rng, usual_life)).min(shortage.map_or(end, |(begins, _)| *begins));
        if rng.random_bool(0.25) && shortage.is_none_or(|(begins, _)| *begins > time) {
            push(time, rng.random_range(1..=4));
            time = time + spell(rng, 0.1 * HOUR).min(Duration::from_hours(1));
        }
        push(time, 0);
        time = time + spell(rng, 0.6 * HOUR).min(Duration::from_hours(24));
    }
    periods.retain(|period| period.start < end);
    periods
}
