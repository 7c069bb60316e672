//! Amazon Web Services.

pub mod client;
pub mod ec2;
pub mod market;

use std::sync::Arc;

use lowtide_cloud::Cloud;

use client::Client;

/// One account in one region.
#[derive(Clone)]
pub struct Aws {
    pub client: Client,
    pub ec2: Arc<ec2::Ec2>,
    pub market: Arc<market::LiveMarket>,
}

impl Aws {
    /// Calls nothing yet.
    pub fn new(client: Client) -> Self {
        let market = Arc::new(market::LiveMarket::new(client.clone()));
        Self { ec2: Arc::new(ec2::Ec2::new(client.clone(), market.clone())), market, client }
    }

    pub fn cloud(&self) -> Cloud {
        Cloud::new(self.ec2.clone(), self.market.clone())
    }
}
