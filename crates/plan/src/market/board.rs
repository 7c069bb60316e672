//! Lays out what a fleet holds and what it could buy, each at its cost to this fleet.
//!
//! Costs are in millionths of a dollar an hour. They start from prices and take in the fleet's wishes: preferred
//! pools count as cheap, and hinted or crowded ones as about as dear as on-demand.

use lowtide_model::{Lifecycle, Orientation, Pool, Rate, Time};

use super::{
    Choice, Position,
    outlook::Outlook,
    record::Record,
    stance::{Stance, Terms},
};

/// How many of the best pools are weighed, besides those in use.
const SPOT_SHORTLIST: usize = 8;
const ON_DEMAND_SHORTLIST: usize = 3;
/// A pool may hold this many machines, or half of the target if that is more.
const MACHINES_IN_ANY_POOL: u32 = 16;
/// The cost of a machine in a hinted pool, against on-demand: nearly any other spot pool is better, and on-demand is not.
const HINTED: f64 = 0.8;
/// The surcharge for each machine above a pool's fair share, against on-demand.
const CROWDED: f64 = 1.0;

/// One pool under one lifecycle. Amounts are in machines.
#[derive(Clone, Debug)]
pub(super) struct Slot<'a> {
    pub pool: &'a Pool,
    pub lifecycle: Lifecycle,
    /// An index into the position's choices, if more may be bought here now.
    pub source: Option<usize>,
    pub record: Option<&'a Record>,
    pub weight: u32,
    pub price: f64,
    /// How many of the fleet's preferences it meets, from 0 for none to 1 for all.
    pub preference: f64,
    pub hazard: f64,
    pub held: u32,
    /// How many the pool may have room for.
    size: u32,
    /// Those of the held that a rebalance hint says to replace.
    pub hinted: u32,
    /// How many it may have before it counts as crowded.
    pub fair_share: u32,
    pub keep_cost: f64,
    pub buy_cost: f64,
}

impl Slot<'_> {
    pub fn is_spot(&self) -> bool {
        self.lifecycle == Lifecycle::Spot
    }

    pub fn units(&self, count: u32) -> u32 {
        count.saturating_mul(self.weight)
    }

    /// The most machines that it can have after this step.
    pub fn room(&self) -> u32 {
        if self.source.is_some() { self.size.max(self.held) } else { self.held }
    }

    pub fn unit_price(&self) -> f64 {
        self.price / f64::from(self.weight)
    }
}

pub(super) struct Board<'a> {
    pub position: &'a Position<'a>,
    pub outlook: &'a Outlook<'a>,
    pub slots: Vec<Slot<'a>>,
    /// The slot of each of the position's holdings.
    pub homes: Vec<usize>,
    /// The lowest prices for a unit of capacity, whether or not it can be had now.
    pub spot_unit: f64,
    pub on_demand_unit: f64,
    /// What on-demand prices are multiplied by, for a fleet that wants spot even where that is dearer.
    markup: f64,
    /// The cost of falling below the target once a second. Zero where the notice covers a boot.
    pub outage_cost: f64,
    /// When the next pool that is closed may be asked again.
    pub reopens_at: Option<Time>,
}

impl<'a> Board<'a> {
    pub fn new(position: &'a Position<'a>, outlook: &'a Outlook<'a>, urgent: bool) -> Self {
        let Position { choices, strategy, pace, .. } = *position;
        let lowest = |lifecycle| {
            let unit = |c: &Choice| Some(c.price(lifecycle)?.0 as f64 / f64::from(c.weight));
            choices.iter().filter_map(unit).min_by(f64::total_cmp).map(|price| price.max(1.0))
        };
        let (spot, on_demand) = (lowest(Lifecycle::Spot), lowest(Lifecycle::OnDemand));
        let spot_unit = spot.or(on_demand).unwrap_or(1.0);
        // Spot commonly costs a third of on-demand.
        let on_demand_unit = on_demand.unwrap_or(spot_unit * 3.0);
        let shuns =
            !strategy.weigh_on_demand_price && spot.is_some() && on_demand_unit <= spot_unit;
        let markup = if shuns { spot_unit * 3.0 / on_demand_unit } else { 1.0 };
        let on_demand_unit = on_demand_unit * markup;
        let boot = outlook.history.boot.unwrap_or(pace.boot);
        let stance = Stance::of(strategy.orientation);
        let outage = boot.saturating_sub(pace.notice).as_secs_f64();
        let mut board = Self {
            position,
            outlook,
            slots: Vec::new(),
            homes: Vec::new(),
            spot_unit,
            on_demand_unit,
            markup,
            outage_cost: stance.outage * outage * on_demand_unit * f64::from(position.target),
            reopens_at: None,
        };
        let terms = Terms::new(position, outlook, boot, urgent);
        board.add_holdings(&terms);
        for lifecycle in Lifecycle::BOTH {
            board.add_shortlist(lifecycle, &terms);
        }
        board
    }

    /// What `count` machines in a slot cost, outages aside.
    pub fn cost(&self, slot: &Slot, count: u32) -> f64 {
        let on_demand = self.on_demand_unit * f64::from(slot.weight);
        let kept = count.min(slot.held);
        let hinted = kept.saturating_sub(slot.held - slot.hinted);
        let crowding = count.saturating_sub(slot.fair_share);
        f64::from(kept) * slot.keep_cost
            + f64::from(count - kept) * slot.buy_cost
            + f64::from(hinted) * (on_demand * HINTED - slot.keep_cost).max(0.0)
            + f64::from(crowding) * on_demand * CROWDED
    }

    /// The cost of a unit in a slot that carried the whole target.
    pub fn merit(&self, slot: &Slot) -> f64 {
        slot.buy_cost / f64::from(slot.weight)
            + self.outage_cost * slot.hazard / f64::from(self.position.target)
    }

    /// Whether the fleet may hold on-demand machines above its floor.
    pub fn may_fall_back(&self) -> bool {
        self.position.strategy.fallback || self.on_demand_unit <= self.spot_unit
    }

    fn add_holdings(&mut self, terms: &Terms) {
        let Position { choices, holdings, may_act_on_hints, .. } = *self.position;
        let acts_on_hints = may_act_on_hints && self.outlook.hints_paused_until().is_none();
        for holding in holdings {
            let (pool, lifecycle) = (holding.pool, holding.lifecycle);
            let home = self.find(pool, lifecycle).unwrap_or_else(|| {
                let choice = choices.binary_search_by(|choice| choice.pool.cmp(pool)).ok();
                let choice = choice.filter(|&index| choices[index].price(lifecycle).is_some());
                let slot = self.slot(pool, lifecycle, choice, holding.weight, holding.price, terms);
                self.slots.push(slot);
                self.slots.len() - 1
            });
            let slot = &mut self.slots[home];
            slot.held += 1;
            slot.hinted += u32::from(holding.hinted && acts_on_hints && slot.is_spot());
            self.homes.push(home);
        }
    }

    /// Adds the best few pools, and the best of each zone and of the lightest weight, which fills remainders.
    fn add_shortlist(&mut self, lifecycle: Lifecycle, terms: &Terms) {
        let length =
            if lifecycle == Lifecycle::Spot { SPOT_SHORTLIST } else { ON_DEMAND_SHORTLIST };
        let mut open = Vec::with_capacity(self.position.choices.len());
        for (index, choice) in self.position.choices.iter().enumerate() {
            let Some(price) = choice.price(lifecycle) else { continue };
            let slot = self.slot(choice.pool, lifecycle, Some(index), choice.weight, price, terms);
            if slot.source.is_some() {
                open.push((self.merit(&slot), slot));
            }
        }
        type Ranked<'s> = (f64, Slot<'s>);
        let by_merit =
            |a: &Ranked, b: &Ranked| a.0.total_cmp(&b.0).then(a.1.source.cmp(&b.1.source));
        let zones = open.chunk_by(|a, b| a.1.pool.zone == b.1.pool.zone);
        let mut picks: Vec<_> =
            zones.filter_map(|zone| zone.iter().min_by(|a, b| by_merit(a, b))).cloned().collect();
        if self.position.strategy.orientation != Orientation::EqualZones {
            picks.sort_unstable_by(by_merit);
            picks.truncate(length);
        }
        picks.extend(
            open.iter().min_by(|a, b| a.1.weight.cmp(&b.1.weight).then(by_merit(a, b))).cloned(),
        );
        if open.len() > length {
            open.select_nth_unstable_by(length, by_merit);
            open.truncate(length);
        }
        picks.append(&mut open);
        picks.sort_unstable_by(by_merit);
        for (_, slot) in picks {
            if self.find(slot.pool, lifecycle).is_none() {
                self.slots.push(slot);
            }
        }
    }

    fn find(&self, pool: &Pool, lifecycle: Lifecycle) -> Option<usize> {
        self.slots.iter().position(|slot| slot.lifecycle == lifecycle && slot.pool == pool)
    }

    fn slot(
        &mut self,
        pool: &'a Pool,
        lifecycle: Lifecycle,
        choice: Option<usize>,
        weight: u32,
        price: Rate,
        terms: &Terms,
    ) -> Slot<'a> {
        let outlook = self.outlook;
        let is_spot = lifecycle == Lifecycle::Spot;
        let record = is_spot.then(|| outlook.history.record(pool)).flatten();
        let closed_until = outlook.closed_until(pool, lifecycle, record, terms.urgent);
        self.reopens_at = self.reopens_at.into_iter().chain(closed_until).min();
        let offer = choice.map(|index| &self.position.choices[index]);
        let mut slot = Slot {
            pool,
            lifecycle,
            source: choice.filter(|_| closed_until.is_none()),
            record,
            weight,
            price: (price.0 as f64).max(1.0),
            preference: offer.map_or(0.0, |offer| terms.preference(offer, lifecycle)),
            hazard: if is_spot { outlook.hazard(record) } else { 0.0 },
            held: 0,
            size: record.map_or(u32::MAX, |record| record.room(self.position.now, outlook.tempo)),
            hinted: 0,
            fair_share: u32::MAX,
            keep_cost: 0.0,
            buy_cost: 0.0,
        };
        let (keep, buy) =
            if is_spot { self.spot_costs(&slot, terms) } else { self.on_demand_costs(&slot) };
        (slot.keep_cost, slot.buy_cost) = (keep, buy * (1.0 + terms.switching));
        if is_spot && terms.has_several_spot_pools {
            slot.fair_share =
                self.position.target.div_ceil(2).div_ceil(weight).max(MACHINES_IN_ANY_POOL);
        }
        slot
    }

    fn spot_costs(&self, slot: &Slot, terms: &Terms) -> (f64, f64) {
        let weight = f64::from(slot.weight);
        let (cheapest, on_demand) = (self.spot_unit * weight, self.on_demand_unit * weight);
        let (keep, buy) = if slot.preference > 0.0 {
            // Below every other price, and in their own order.
            let lowest = cheapest.min(on_demand);
            let cost = lowest * (1.0 - 0.4 * slot.preference + 0.1 * (1.0 - lowest / slot.price));
            (cost, cost)
        } else if slot.price < on_demand {
            (cheapest.max(slot.price * (1.0 - terms.loyalty)), slot.price)
        } else {
            (slot.price, slot.price)
        };
        let is_hinted = slot.record.is_some_and(|record| self.outlook.is_hinted(record));
        let wanted = self.position.strategy.wanted_lifetime.as_secs_f64();
        let is_short_lived =
            slot.record.is_some_and(|record| record.losses > 0.0) && slot.hazard * wanted > 1.0;
        let buy = if is_hinted || is_short_lived { buy.max(on_demand * HINTED) } else { buy };
        let churn = slot.hazard * terms.churn * on_demand;
        (keep + churn, buy + churn)
    }

    fn on_demand_costs(&self, slot: &Slot) -> (f64, f64) {
        // A preferred zone only breaks ties, as it is no reason to replace a machine that nobody will take back.
        let cost = self.markup * slot.price * (1.0 - 0.01 * slot.preference);
        (cost, cost)
    }
}
