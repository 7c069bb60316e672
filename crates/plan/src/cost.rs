//! The one calculation of cost and saving.

use lowtide_model::{Fleet, Lifecycle, Market, Money, Rate, RuleCapacity, Time};
use serde::{Deserialize, Serialize};

use crate::{
    fleet::Goal,
    market::{self, Choice},
};

/// What a fleet costs, beside what its capacity would cost always on and all on-demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison<T> {
    pub actual: T,
    pub baseline: T,
}

impl<T: Copy + std::ops::Sub<Output = T>> Comparison<T> {
    /// Negative when lowtide costs more.
    pub fn saving(&self) -> T {
        self.baseline - self.actual
    }
}

/// A fleet's running totals. It changes only when a rate does, so a steady fleet causes no writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    since: Time,
    rates: Comparison<Rate>,
    before: Comparison<Money>,
}

impl Ledger {
    pub fn rates(&self) -> Comparison<Rate> {
        self.rates
    }

    pub fn totals(&self, now: Time) -> Comparison<Money> {
        let elapsed = now.since(self.since);
        Comparison {
            actual: self.before.actual + self.rates.actual.over(elapsed),
            baseline: self.before.baseline + self.rates.baseline.over(elapsed),
        }
    }

    pub(crate) fn set_rates(&mut self, rates: Comparison<Rate>, now: Time) {
        if rates != self.rates {
            *self = Self { since: now.max(self.since), rates, before: self.totals(now) };
        }
    }

    /// Adds what the rates do not show, such as the rest of a minimum bill.
    pub(crate) fn charge(&mut self, amount: Money) {
        self.before.actual += amount;
    }
}

/// What a fleet would cost awake, at its declared size, in its cheapest pools.
pub fn estimate(fleet: &Fleet, rule: Option<RuleCapacity>, market: &Market) -> Comparison<Rate> {
    let declared = rule.map(|rule| rule.desired).or(fleet.capacity.desired).unwrap_or(0);
    let goal = Goal::new(fleet, (&fleet.capacity).into(), rule, declared);
    let choices = market::choices(fleet, market);
    let rest = goal.target - goal.on_demand_floor;
    let rest_cost = Lifecycle::BOTH
        .into_iter()
        .filter_map(|lifecycle| cheapest(&choices, lifecycle, rest))
        .min();
    let floor_cost = cheapest(&choices, Lifecycle::OnDemand, goal.on_demand_floor);
    Comparison {
        actual: floor_cost.unwrap_or_default() + rest_cost.unwrap_or_default(),
        baseline: baseline(&choices, goal.target),
    }
}

pub(crate) fn baseline(choices: &[Choice], capacity: u32) -> Rate {
    cheapest(choices, Lifecycle::OnDemand, capacity).unwrap_or_default()
}

fn cheapest(choices: &[Choice], lifecycle: Lifecycle, capacity: u32) -> Option<Rate> {
    choices
        .iter()
        .filter_map(|choice| Some(choice.price(lifecycle)?.times(capacity.div_ceil(choice.weight))))
        .min()
}
