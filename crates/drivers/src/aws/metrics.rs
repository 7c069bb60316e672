//! Metrics from CloudWatch. Expressions are worked out by the planner, so only plain statistics are asked for.

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use lowtide_cloud::{CallError, Metrics, Outcome};
use lowtide_model::{MetricQuery, ScalingPolicy, Series, Statistic, Time, Window};
use serde_json::{Value, json};

use super::{
    Aws,
    client::{Node, service::CLOUDWATCH},
};
use crate::{call::Failure, operations};

operations! {
    GET_METRIC_DATA = CLOUDWATCH.read("GetMetricData").paged("NextToken", "NextToken");
}

const QUERIES_PER_CALL: usize = 500;
const CALLS_AT_ONCE: usize = 8;

#[async_trait]
impl Metrics for Aws {
    /// A call has one window, so queries that share one should follow each other.
    async fn read(&self, queries: &[MetricQuery]) -> Vec<Outcome<Series>> {
        let windows = queries.chunk_by(|a, b| a.window == b.window);
        let calls =
            windows.flat_map(|it| it.chunks(QUERIES_PER_CALL)).map(|it| self.read_together(it));
        stream::iter(calls.collect::<Vec<_>>()).buffered(CALLS_AT_ONCE).concat().await
    }
}

/// One query's share of one page.
struct Part {
    index: usize,
    status: String,
    points: Vec<(Time, f64)>,
}

impl Aws {
    pub(super) async fn try_metrics(&self, policy: &ScalingPolicy) -> Outcome<()> {
        let window =
            Window { end: Time::now().floor(policy.period), period: policy.period, periods: 1 };
        let metrics = policy.measure.metrics().into_iter();
        let queries: Vec<_> =
            metrics.map(|it| MetricQuery { window, metric: it.clone(), machine: None }).collect();
        self.read_together(&queries).await.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    async fn read_together(&self, queries: &[MetricQuery]) -> Vec<Outcome<Series>> {
        let Some(window) = queries.first().map(|query| query.window) else { return Vec::new() };
        let input = json!({
            "StartTime": window.start().to_string(),
            "EndTime": window.end.to_string(),
            "MetricDataQueries": queries.iter().enumerate().map(request).collect::<Vec<_>>(),
        });
        let parts = match self
            .client
            .list(&GET_METRIC_DATA, input, "MetricDataResults", part)
            .await
            .complete()
        {
            Ok(parts) => parts,
            Err(failure) => return vec![Err(failure.into()); queries.len()],
        };
        let mut results = vec![(String::from("no result"), Vec::new()); queries.len()];
        for part in parts {
            if let Some((status, points)) = results.get_mut(part.index) {
                *status = part.status;
                points.extend(part.points);
            }
        }
        let finish = |(status, points): (String, _)| match status.as_str() {
            "Complete" => Ok(window.series(points)),
            _ => Err(CallError::Unknown(format!("CloudWatch answered a query with {status}"))),
        };
        results.into_iter().map(finish).collect()
    }
}

fn request((index, query): (usize, &MetricQuery)) -> Value {
    let metric = &*query.metric;
    let fixed = metric.dimensions.iter().map(|(name, value)| (name, value.as_str()));
    let machine =
        metric.machine_dimension.as_ref().zip(query.machine.as_ref().map(|id| id.as_str()));
    let dimensions =
        fixed.chain(machine).map(|(name, value)| json!({"Name": name, "Value": value}));
    let statistic = match metric.statistic {
        Statistic::Average => "Average".into(),
        Statistic::Sum => "Sum".into(),
        Statistic::Count => "SampleCount".into(),
        Statistic::Minimum => "Minimum".into(),
        Statistic::Maximum => "Maximum".into(),
        Statistic::Percentile(hundredths) => format!("p{}", f64::from(hundredths) / 100.0),
    };
    json!({"Id": format!("q{index}"), "MetricStat": {
        "Metric": {
            "Namespace": metric.namespace,
            "MetricName": metric.name,
            "Dimensions": dimensions.collect::<Vec<_>>(),
        },
        "Period": query.window.period.as_secs(),
        "Stat": statistic,
        "Unit": metric.unit,
    }})
}

fn part(node: &Node) -> Result<Part, Failure> {
    let index = node.str("Id").and_then(|id| id.strip_prefix('q')?.parse().ok());
    let point = |(at, value): (&Node, &Node)| {
        Some((at.text().parse::<jiff::Timestamp>().ok()?.into(), value.text().parse().ok()?))
    };
    let points = node.items("Timestamps").zip(node.items("Values")).map(point);
    Ok(Part {
        index: index.ok_or_else(|| node.lacks("Id"))?,
        status: node.required("StatusCode")?,
        points: points.collect::<Option<_>>().ok_or_else(|| node.lacks("Values"))?,
    })
}
