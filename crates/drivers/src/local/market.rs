//! What the local cloud sells.

use std::time::Duration;

use lowtide_model::{Market, Offer, Pace, Pool, Rate};

/// With their vCPUs.
const TYPES: [(&str, u32); 3] = [("small", 1), ("medium", 2), ("large", 4)];
/// With the spot price of one vCPU.
const ZONES: [(&str, Rate); 3] =
    [("local-a", Rate(12_000)), ("local-b", Rate(13_000)), ("local-c", Rate(14_000))];
const ON_DEMAND_VCPU: Rate = Rate(40_000);

pub(super) const PACE: Pace = Pace {
    notice: Duration::from_secs(10),
    boot: Duration::from_secs(1),
    minimum_bill: Duration::from_secs(1),
    visibility_lag: Duration::ZERO,
};

/// The local cloud's types, zones and notional prices.
pub fn market() -> Market {
    let offers = ZONES.into_iter().flat_map(|(zone, spot_vcpu)| {
        TYPES.map(|(instance_type, vcpus)| Offer {
            pool: Pool::new(zone, instance_type),
            vcpus,
            spot: Some(spot_vcpu.times(vcpus)),
            on_demand: ON_DEMAND_VCPU.times(vcpus),
        })
    });
    Market::new(offers.collect(), PACE, "the local cloud's notional prices", true)
}
