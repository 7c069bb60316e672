//! The part of a market that one fleet may buy from.

use lowtide_model::{Fleet, Lifecycle, Market, Offer, Pool, Rate};

#[derive(Clone, Debug)]
pub struct Choice<'a> {
    pub pool: &'a Pool,
    pub weight: u32,
    /// `None` where the fleet may not buy this pool as spot.
    pub spot: Option<Rate>,
    pub on_demand: Option<Rate>,
    pub preferred_zone: bool,
    pub preferred_spot_type: bool,
}

impl Choice<'_> {
    pub fn price(&self, lifecycle: Lifecycle) -> Option<Rate> {
        match lifecycle {
            Lifecycle::Spot => self.spot,
            Lifecycle::OnDemand => self.on_demand,
        }
    }
}

/// Sorted by pool.
pub fn choices<'a>(fleet: &Fleet, market: &'a Market) -> Vec<Choice<'a>> {
    let pools = &fleet.pools;
    let choice = |offer: &'a Offer| {
        let [spot, on_demand] = Lifecycle::BOTH.map(|lifecycle| {
            offer.price(lifecycle).filter(|_| pools.admits(&offer.pool, lifecycle, market))
        });
        spot.or(on_demand).map(|_| Choice {
            pool: &offer.pool,
            weight: fleet.weight(offer),
            spot,
            on_demand,
            preferred_zone: pools.preferred_zones.contains(&offer.pool.zone),
            preferred_spot_type: pools.preferred_spot_types.contains(&offer.pool.instance_type),
        })
    };
    if pools.spot_types.is_empty() || pools.on_demand_types.is_empty() {
        return market.offers().iter().filter_map(choice).collect();
    }
    // A region has thousands of offers and a fleet names a few types, so look those up.
    let mut types: Vec<_> = pools.spot_types.iter().chain(&pools.on_demand_types).collect();
    types.sort_unstable();
    types.dedup();
    let mut found = Vec::new();
    let mut rest = market.offers();
    while let Some(first) = rest.first() {
        let (zone, later) =
            rest.split_at(rest.partition_point(|offer| offer.pool.zone == first.pool.zone));
        let named = types
            .iter()
            .filter_map(|&name| zone.binary_search_by(|o| o.pool.instance_type.cmp(name)).ok());
        found.extend(named.filter_map(|index| choice(&zone[index])));
        rest = later;
    }
    found
}
