//! Prices, discounts and the cap.

use lowtide_cloud::Prices;
use lowtide_model::{Pool, Rate};
use serde_json::json;

use crate::rig::{Account, BRISK, Fault, Lowtide};

#[tokio::test]
async fn costs_follow_live_prices_the_product_and_discounts() {
    let account = Account::open().await;
    account.configure(json!({"page_size": 7})).await;
    let lowtide = Lowtide::unlinked(&account, BRISK).await;
    let discounts =
        json!({"onDemandDiscountPercent": 25, "spotDiscountPercent": 10, "noticeQueue": false});
    lowtide.link(discounts).await;
    let costs = async |id, spot, on_demand| {
        let expected = Some((Rate::from_usd(spot), Rate::from_usd(on_demand)));
        lowtide
            .until(id, "the cost", |it| {
                it.status.cost.as_ref().map(|it| (it.per_hour, it.baseline_per_hour)) == expected
            })
            .await
    };
    let one_pool = |product| json!({"instanceTypesSpots": ["m5.large"], "subnetIds": [account.subnets[0]], "product": product});
    let (linux, windows) =
        (lowtide.fleet(one_pool("Linux/UNIX")).await, lowtide.fleet(one_pool("Windows")).await);
    costs(&linux, 0.0324, 0.072).await;
    costs(&windows, 0.1152, 0.141).await;
    account.configure(json!({"spot_prices": {"m5.large": 0.04}})).await;
    costs(&linux, 0.036, 0.072).await;
    assert_eq!(account.calls("CreateQueue").await.len(), 0);
}

#[tokio::test]
async fn the_built_in_catalog_stands_in_and_says_so() {
    let account = Account::open().await;
    for operation in ["GetProducts", "DescribeInstanceTypes", "DescribeSpotPriceHistory"] {
        account.inject(Fault::error(operation, 403, "AccessDenied")).await;
    }
    let market = account.driver().market.market().await.unwrap();
    let offer = market.offer(&Pool::new("us-east-1a", "m5.large")).unwrap();
    assert_eq!((offer.vcpus, offer.on_demand), (2, Rate::from_usd(0.096)));
    assert!(offer.spot.is_some_and(|spot| spot < offer.on_demand));
    assert!(market.price_source.starts_with("estimates from"), "{}", market.price_source);
}

#[tokio::test]
async fn fleets_that_want_the_last_of_a_cap_at_once_do_not_both_get_it() {
    let account = Account::open().await;
    let lowtide = Lowtide::unlinked(&account, BRISK).await;
    let link = lowtide.link(json!({"maxUsdPerHour": 0})).await;
    let fleet = json!({"instanceTypesSpots": ["m5.large"], "spotPercentage": 0});
    let fleets = [lowtide.fleet(fleet.clone()).await, lowtide.fleet(fleet).await];
    for id in &fleets {
        lowtide.trouble(id, "of its cap of $0.0000/h").await;
    }

    // The launch stays in flight for as long as its replies are lost and EC2 does not show it.
    account.inject(Fault::lost_reply("RunInstances")).await;
    account.configure(json!({"hide_new": true})).await;
    lowtide.update(&link, json!({"maxUsdPerHour": 0.15})).await.unwrap();
    let held = "the cloud `aws` spends $0.0960/h of its cap of $0.1500/h";
    tokio::select! {
        () = lowtide.trouble(&fleets[0], held) => {}
        () = lowtide.trouble(&fleets[1], held) => {}
    }
    account.configure(json!({"hide_new": false})).await;
    account.heal().await;
    crate::rig::eventually("a machine", async || account.instances().await.pop()).await;
    assert_eq!(account.instances().await.len(), 1);

    lowtide.update(&link, json!({"maxUsdPerHour": 0.2})).await.unwrap();
    for id in &fleets {
        let trouble = lowtide.client.get(id).await.unwrap().status.trouble.unwrap_or_default();
        assert!(!trouble.contains("cap"), "{trouble}");
        assert_eq!(lowtide.settled(id).await.len(), 1);
    }
}
