//! What EC2 sells in one region, and for how much.

mod live;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use lowtide_cloud::{Outcome, Prices};
use lowtide_model::{Hardware, InstanceType, Market, Offer, Os, Pace, Pool, Rate, Tenancy, Time};

pub use live::OPERATIONS;
pub(super) use live::architecture;

use super::client::Client;
use crate::call::{Cached, CachedBy, Failure};

pub const PACE: Pace = Pace {
    notice: Duration::from_secs(120),
    boot: Duration::from_secs(90),
    minimum_bill: Duration::from_secs(60),
    visibility_lag: Duration::from_secs(120),
};
const CATALOG_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const SPOT_LIFETIME: Duration = Duration::from_secs(300);

pub type Types = BTreeMap<InstanceType, Hardware>;
/// What a price depends on besides the pool.
type Terms = (Os, Tenancy);

pub struct LiveMarket {
    sources: Arc<Sources>,
    markets: CachedBy<Terms, Market>,
}

struct Sources {
    client: Client,
    types: Cached<Types>,
    pools: Cached<BTreeSet<Pool>>,
    on_demand: CachedBy<Terms, BTreeMap<InstanceType, Rate>>,
}

impl LiveMarket {
    pub(super) fn new(client: Client) -> Self {
        let sources = Sources {
            client,
            types: Cached::new(CATALOG_LIFETIME),
            pools: Cached::new(CATALOG_LIFETIME),
            on_demand: CachedBy::new(CATALOG_LIFETIME),
        };
        Self { sources: Arc::new(sources), markets: CachedBy::new(SPOT_LIFETIME) }
    }

    pub async fn types(&self) -> Result<Arc<Types>, Failure> {
        self.sources.types().await
    }

    pub async fn on_terms(&self, os: Os, tenancy: Tenancy) -> Result<Arc<Market>, Failure> {
        self.markets.get((os, tenancy), self.sources.clone().market((os, tenancy))).await
    }
}

impl Sources {
    async fn types(&self) -> Result<Arc<Types>, Failure> {
        self.types.get(live::types(self.client.clone())).await
    }

    async fn market(self: Arc<Self>, terms: Terms) -> Result<Market, Failure> {
        let (types, pools, on_demand, spot) = tokio::try_join!(
            self.types(),
            self.pools.get(live::pools(self.client.clone())),
            self.on_demand.get(terms, live::on_demand(self.client.clone(), terms)),
            live::spot(&self.client, terms.0),
        )?;
        let offers = pools.iter().filter_map(|pool| {
            Some(Offer {
                pool: pool.clone(),
                vcpus: types.get(&pool.instance_type)?.vcpus,
                spot: spot.get(pool).copied(),
                on_demand: *on_demand.get(&pool.instance_type)?,
            })
        });
        Ok(Market::new(offers.collect(), PACE, format!("AWS, {}", Time::now()), false))
    }
}

#[async_trait]
impl Prices for LiveMarket {
    async fn market(&self) -> Outcome<Arc<Market>> {
        Ok(self.on_terms(Os::Linux, Tenancy::Shared).await?)
    }
}
