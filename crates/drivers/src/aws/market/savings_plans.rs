//! Savings plans, as far as they pay for Linux machines in this region.

use lowtide_model::{Commitment, CommitmentKind, InstanceType, Os, Rate};
use serde_json::json;

use crate::{
    aws::client::{Client, service::SAVINGS_PLANS},
    call::Failure,
    operations,
};

operations! {
    PLANS = SAVINGS_PLANS.read("DescribeSavingsPlans").paged("nextToken", "nextToken");
    RATES = SAVINGS_PLANS.read("DescribeSavingsPlanRates").paged("nextToken", "nextToken");
}

/// Those for one family come first, as AWS applies them.
pub(super) async fn read(client: &Client) -> Result<Vec<Commitment>, Failure> {
    let plans = client.list(&PLANS, json!({"states": ["active"]}), "savingsPlans", |plan| {
        let order = match plan.str("savingsPlanType") {
            Some("EC2Instance") if plan.str("region") == Some(client.region()) => 0,
            Some("Compute") => 1,
            _ => return Ok(None),
        };
        Ok(Some((
            order,
            plan.required::<String>("savingsPlanId")?,
            micros(plan.required("commitment")?),
        )))
    });
    let mut plans: Vec<_> = plans.await.complete()?.into_iter().flatten().collect();
    plans.sort();
    let filters = [
        ("region", client.region()),
        ("productType", "EC2"),
        ("productDescription", "Linux/UNIX"),
        ("tenancy", "shared"),
    ];
    let filters = filters.map(|(name, value)| json!({"name": name, "values": [value]}));
    let mut commitments = Vec::new();
    for (_, id, amount) in plans {
        let input = json!({"savingsPlanId": id, "filters": filters, "maxResults": 1000});
        let rates = client.list(&RATES, input, "searchResults", |rate| {
            let name = rate.items("properties").find(|it| it.str("name") == Some("instanceType"));
            let name = name.and_then(|it| it.str("value")).map(InstanceType::new);
            Ok(name.zip(rate.get("rate").map(micros)))
        });
        let draws = rates.await.complete()?.into_iter().flatten().collect();
        commitments.push(Commitment {
            kind: CommitmentKind::Spend,
            os: Os::Linux,
            zone: None,
            draws,
            amount,
        });
    }
    Ok(commitments)
}

fn micros(usd: f64) -> u64 {
    Rate::from_usd(usd).0.try_into().unwrap_or(0)
}
