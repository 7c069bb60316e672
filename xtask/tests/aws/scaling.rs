//! Metrics from CloudWatch, and backup images.

use std::{sync::Arc, time::Duration};

use lowtide_cloud::{BackupRequest, Backups, Metrics};
use lowtide_model::{Metric, MetricQuery, Statistic, Time, Window};
use serde_json::{Value, json};

use crate::rig::{Account, Fault, Lowtide, tag};

const MINUTE: Duration = Duration::from_mins(1);

async fn put(account: &Account, dimensions: Value, points: impl IntoIterator<Item = (Time, f64)>) {
    let datum = |(at, value): (Time, f64)| json!({"MetricName": "depth", "Dimensions": dimensions, "Timestamp": at, "Value": value, "Unit": "Count"});
    let data: Vec<_> = points.into_iter().map(datum).collect();
    account
        .aws("cloudwatch", "PutMetricData", json!({"Namespace": "shop", "MetricData": data}))
        .await;
}

async fn images(account: &Account) -> Vec<Value> {
    let reply = account.aws("ec2", "DescribeImages", json!({})).await;
    let all = reply["Images"].as_array().unwrap().iter();
    all.filter(|it| tag(it, "lowtide:backup").is_some()).cloned().collect()
}

#[tokio::test]
async fn metrics_are_read_five_hundred_to_a_call_and_a_failed_call_is_no_empty_series() {
    let account = Account::open().await;
    let window = Window { end: Time::now().floor(MINUTE), period: MINUTE, periods: 3 };
    let dimensions =
        json!([{"Name": "queue", "Value": "a&b"}, {"Name": "InstanceId", "Value": "i-0"}]);
    let (old, new) = (window.start_of(2), window.start_of(0));
    put(&account, dimensions, [(old, 1.0), (new, 2.0), (new + MINUTE / 2, 6.0)]).await;
    let query = |statistic, machine: usize| MetricQuery {
        window,
        machine: Some(format!("i-{machine}").as_str().into()),
        metric: Arc::new(Metric {
            namespace: "shop".into(),
            name: "depth".into(),
            dimensions: [("queue".into(), "a&b".into())].into(),
            machine_dimension: Some("InstanceId".into()),
            statistic,
            unit: Some("Count".into()),
        }),
    };
    use Statistic::*;
    let known = [Average, Sum, Count, Minimum, Maximum].map(|it| query(it, 0));
    let others = (1..496).map(|n| query(Sum, n)).chain([query(Percentile(9950), 0)]);
    let queries: Vec<_> = known.into_iter().chain(others).collect();
    let tail = json!({"MetricDataQueries": [{"MetricStat": {"Stat": "p99.5"}}]});
    account.inject(Fault::error("GetMetricData", 403, "AccessDenied").when(tail)).await;

    let read = account.driver().read(&queries).await;
    let expected = [4.0, 8.0, 2.0, 2.0, 6.0].map(|it| Ok(vec![Some(it), None, Some(1.0)]));
    assert_eq!(read[..5], expected);
    assert_eq!(read[499], Ok(vec![None; 3]));
    assert!(read[500].is_err());
    assert_eq!(account.calls("GetMetricData").await.len(), 2);
}

#[tokio::test]
async fn a_fleet_grows_on_an_expression_over_a_metric_and_is_backed_up() {
    let account = Account::open().await;
    let now = Time::now().floor(MINUTE);
    put(&account, json!([]), (0..20).map(|n| (now - MINUTE * 8 + MINUTE * n, 30.0))).await;
    let lowtide = Lowtide::start(&account).await;
    let properties = json!({
        "multipleMetrics": {
            "metrics": [{"name": "jobs", "metricName": "depth", "namespace": "shop", "unit": "count"}],
            "expressions": [{"name": "workers", "expression": "jobs / 15"}],
        },
        "scalingUpPolicies": [{
            "policyName": "queue", "metricName": "workers", "threshold": 1, "period": 60,
            "evaluationPeriods": 2, "minTargetCapacity": "value",
        }],
    });
    let id = lowtide.fleet(properties).await;
    lowtide.event("set by the policy `queue`: workers is 2").await;
    let instances = lowtide.settled(&id).await;
    assert_eq!(instances.len(), 2);

    let task =
        json!({"taskType": "backup_ami", "startTime": Time::now() + Duration::from_secs(20)});
    lowtide.update(&id, json!({"scheduledTasks": [task]})).await.unwrap();
    lowtide.event("is being made of").await;
    let [call] = &account.calls("CreateImage").await[..] else { panic!() };
    assert!(
        instances.iter().any(|it| it["InstanceId"] == call["InstanceId"])
            && call["NoReboot"] == true
    );
    lowtide.destroy(&id).await;
    assert_eq!(tag(&images(&account).await[0], "lowtide:fleet"), Some(id.as_str()));
}

#[tokio::test]
async fn a_run_makes_one_image_and_only_its_own_fleets_old_unused_backups_go() {
    let account = Account::open().await;
    let launch = json!({"ImageId": crate::rig::AMD64_IMAGE, "MinCount": 1, "MaxCount": 1, "SubnetId": account.subnets[0], "InstanceType": "m5.large"});
    let instance = &account.aws("ec2", "RunInstances", launch).await["Instances"][0]["InstanceId"];
    let driver = account.driver();
    let back_up = async |fleet: &str, hour: i64, in_use: &[String]| {
        let request = BackupRequest {
            installation: "us".into(),
            fleet: fleet.into(),
            machine: instance.as_str().unwrap().into(),
            run: Time::from_secs(hour * 3600),
            keep: 1,
            in_use: in_use.into(),
        };
        driver.back_up(&request).await.unwrap()
    };
    let (others, booted) = (back_up("other", 0, &[]).await, [back_up("web", 1, &[]).await]);
    back_up("web", 2, &booted).await;
    let (third, fourth) = (back_up("web", 3, &booted).await, back_up("web", 4, &booted).await);
    assert_eq!(back_up("web", 4, &booted).await, fourth);

    let mut left: Vec<_> = images(&account)
        .await
        .iter()
        .map(|it| it["ImageId"].as_str().unwrap().to_owned())
        .collect();
    let mut expected = [others, booted[0].clone(), third, fourth];
    left.sort();
    expected.sort();
    assert_eq!(left, expected);
    assert_eq!(account.calls("DeregisterImage").await[0]["DeleteAssociatedSnapshots"], true);
}
