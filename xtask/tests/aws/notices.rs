//! Hearing of interruptions, and finding them without being told.

use std::time::Duration;

use lowtide_server::AwsSettings;
use serde_json::json;

use crate::rig::{Account, BRISK, Fault, Lowtide, eventually};

#[tokio::test]
async fn a_notice_or_a_hint_needs_no_listing_to_come_round() {
    let account = Account::open().await;
    let lowtide = Lowtide::unlinked(
        &account,
        AwsSettings { list_interval: Duration::from_secs(3600), ..BRISK },
    )
    .await;
    lowtide.link(json!({})).await;
    lowtide.fleet(json!({"desiredCapacity": 2})).await;
    let instances = eventually("two machines", async || {
        Some(account.instances().await).filter(|it| it.len() == 2)
    })
    .await;
    eventually("the queue is read", async || account.calls("ReceiveMessage").await.pop()).await;
    let launches = async |count| {
        eventually("a successor", async || {
            (account.calls("RunInstances").await.len() >= count).then_some(())
        })
        .await
    };

    account.control("hint", &instances[0]["InstanceId"]).await;
    launches(3).await;
    let before = account.calls("RunInstances").await.len();
    account.inject(Fault::error("DescribeInstances", 403, "UnauthorizedOperation")).await;
    account.control("notice", &instances[1]["InstanceId"]).await;
    lowtide.event("will be taken back in").await;
    launches(before + 1).await;
}

#[tokio::test]
async fn without_a_queue_notices_and_losses_are_found_by_looking() {
    let account = Account::open().await;
    account.inject(Fault::error("CreateQueue", 403, "AccessDenied")).await;
    let lowtide = Lowtide::start(&account).await;
    let id = lowtide.fleet(json!({})).await;
    account.control("notice", &lowtide.settled(&id).await[0]["InstanceId"]).await;
    lowtide.event("will be taken back in").await;
    account.control("reclaim", &lowtide.settled(&id).await[0]["InstanceId"]).await;
    lowtide.event("was taken back without notice").await;
    assert_eq!(lowtide.settled(&id).await.len(), 1);

    let trials =
        lowtide.client.check_clouds(&<_>::default()).await.unwrap().clouds.remove(0).trials;
    let problems: Vec<_> = trials.into_iter().filter_map(|trial| trial.problem).collect();
    assert!(problems.len() == 1 && problems[0].contains("sqs:CreateQueue"), "{problems:?}");
}
