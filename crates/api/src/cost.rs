//! What machines cost, and what they would cost without lowtide.

use lowtide_model::{Money, Rate, ResourceId, Time};

messages! {
    pub struct Cost {
        pub per_hour: Rate,
        /// The same capacity on-demand and never asleep.
        pub baseline_per_hour: Rate,
        /// Where the prices come from, with their date.
        pub price_source: String,
        /// No bill will ever show these prices.
        pub notional: bool,
    }

    pub struct Savings {
        pub fleets: Vec<FleetSavings>,
        /// What a rule saves on a fleet is part of that fleet's saving too.
        pub rules: Vec<RuleSavings>,
    }

    pub struct RuleSavings {
        pub id: ResourceId,
        pub stack: Option<String>,
        pub name: String,
        /// When the sums began.
        pub since: Time,
        /// Nothing was stopped, and the sums say what would have been.
        pub dry_run: bool,
        pub asleep_seconds: u64,
        /// Against what the target cost when it was last awake. Unset if its price is not known.
        pub saved: Option<Money>,
        pub now: Option<Cost>,
    }

    pub struct FleetSavings {
        pub id: ResourceId,
        pub stack: Option<String>,
        pub name: String,
        /// When the sums began.
        pub since: Time,
        pub spent: Money,
        /// What the same capacity would have cost on-demand and never asleep.
        pub baseline: Money,
        pub now: Cost,
    }
}

impl Cost {
    pub fn saving_per_hour(&self) -> Rate {
        self.baseline_per_hour - self.per_hour
    }
}

impl FleetSavings {
    pub fn saved(&self) -> Money {
        self.baseline - self.spent
    }
}
