//! Events for SNS and S3.

use serde_json::{Value, json};

use crate::rig::{Account, Fault, Lowtide, eventually};

#[tokio::test]
async fn a_launch_is_published_once_the_topic_takes_it() {
    let account = Account::open().await;
    let topic =
        account.aws("sns", "CreateTopic", json!({"Name": "alerts"})).await["TopicArn"].take();
    let queue =
        account.aws("sqs", "CreateQueue", json!({"QueueName": "inbox"})).await["QueueUrl"].take();
    let inbox = format!("arn:aws:sqs:us-east-1:{}:inbox", account.id);
    account
        .aws("sns", "Subscribe", json!({"TopicArn": topic, "Protocol": "sqs", "Endpoint": inbox}))
        .await;
    account.inject(Fault::error("Publish", 403, "AuthorizationError")).await;

    let lowtide = Lowtide::start(&account).await;
    let id = lowtide.fleet(json!({"name": "café", "desiredCapacity": 0})).await;
    let properties = json!({"resourceId": id, "eventType": "AWS_EC2_INSTANCE_LAUNCH", "protocol": "aws-sns", "endpoint": topic});
    let subscription = lowtide.create("spotinst:Subscription", properties).await.unwrap().id;
    lowtide.update(&id, json!({"desiredCapacity": 1})).await.unwrap();
    lowtide.trouble(&subscription, "its events cannot be sent").await;
    let lowtide = lowtide.restart().await;
    account.heal().await;

    let parse = |text: &Value| serde_json::from_str::<Value>(text.as_str()?).ok();
    let message = eventually("a message", async || {
        let reply = account.aws("sqs", "ReceiveMessage", json!({"QueueUrl": queue})).await;
        parse(&parse(&reply["Messages"][0]["Body"])?["Message"])
    })
    .await;
    assert_eq!(message["instanceId"], lowtide.settled(&id).await[0]["InstanceId"]);
    assert_eq!(message["resourceName"], "café");
}

#[tokio::test]
async fn a_fleets_events_reach_a_bucket_in_another_region_up_to_its_very_last() {
    let account = Account::open().await;
    let bucket = format!("logs-{}", account.id);
    let elsewhere =
        json!({"Bucket": bucket, "CreateBucketConfiguration": {"LocationConstraint": "eu-west-1"}});
    account.aws("s3", "CreateBucket", elsewhere).await;
    let lowtide = Lowtide::start(&account).await;
    let place = json!({"s3": {"bucketName": bucket, "subdir": "/a b/c+d/"}});
    let archive = lowtide.create("spotinst:DataIntegration", place).await.unwrap().id;
    let disabled = json!({"s3": {"bucketName": bucket}, "status": "disabled"});
    let unused = lowtide.create("spotinst:DataIntegration", disabled).await.unwrap().id;
    let id = lowtide
        .fleet(json!({"logging": {"export": {"s3s": [{"id": archive}, {"id": unused}]}}}))
        .await;
    lowtide.fleet(json!({"desiredCapacity": 0})).await;
    lowtide.settled(&id).await;
    assert!(lowtide.client.delete(&archive).await.is_err());
    lowtide.destroy(&id).await;

    let events = eventually("the last event", async || {
        let listing = account.aws("s3", "ListObjectsV2", json!({"Bucket": bucket})).await;
        let mut text = String::new();
        for key in listing["Contents"].as_array()?.iter().map(|it| &it["Key"]) {
            assert!(key.as_str()?.starts_with(&format!("a b/c+d/{id}/")), "{key}");
            text +=
                account.aws("s3", "GetObject", json!({"Bucket": bucket, "Key": key})).await["Body"]
                    .as_str()?;
        }
        let events = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        text.contains("its machines have ended").then(|| events.collect::<Vec<_>>())
    })
    .await;
    assert_eq!(events[0]["kind"], "created");
    assert!(events.iter().any(|it| it["kind"] == "launched" && it["machine"]["id"].is_string()));
    assert!(events.windows(2).all(|it| it[0]["seq"].as_u64() < it[1]["seq"].as_u64()));
}
