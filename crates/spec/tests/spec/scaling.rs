//! Policies, tasks and subscriptions: what they lower to, and what is said of faulty ones.

use lowtide_model::{Fleet, Statistic};
use lowtide_spec::Lowered;
use serde_json::{Value, json};

use crate::samples::{FLEET, assert_diagnostics, assert_file, aws, kind, local, lower, with};

/// Texts that these properties accept.
pub const TEXTS: [&str; 7] =
    ["sum", "p90", "b@example.com", "bytes", "daily", "5 4 * * *", "2030-01-01T00:00:00Z"];

fn policy(extra: Value) -> Value {
    let usual = json!({"policyName": "p", "metricName": "m", "namespace": "n"});
    with(usual, extra)
}

/// Fleets in which the property at `path` can be changed by itself.
pub fn fleets_with(path: &str) -> Vec<Value> {
    let list = path.split(['[', '.']).next().unwrap();
    let dimensions = json!([{"name": "d", "value": "v"}]);
    let amounts = [
        ("adjustment", "adjustment"),
        ("setMinTarget", "minTargetCapacity"),
        ("setMaxTarget", "maxTargetCapacity"),
        ("updateCapacity", "target"),
    ];
    let simple = amounts
        .map(|(_, name)| policy(json!({"threshold": 1, name: "1", "dimensions": dimensions})));
    let steps = amounts.map(|(action, name)| {
        policy(
            json!({"stepAdjustments": [{"threshold": 1, "action": {"type": action, name: "1"}}]}),
        )
    });
    let task = |kind: &str, name: &str| json!({"taskType": kind, name: "7", "startTime": "2029-01-01T00:00:00Z"});
    let entries = match list {
        "scalingUpPolicies" | "scalingDownPolicies" => [simple, steps].concat(),
        "scalingTargetPolicies" => vec![policy(json!({"target": 1, "dimensions": dimensions}))],
        "scheduledTasks" => vec![
            task("scale", "scaleMinCapacity"),
            task("scale", "scaleMaxCapacity"),
            task("statefulUpdateCapacity", "minCapacity"),
            task("statefulUpdateCapacity", "maxCapacity"),
            with(task("scaleUp", "adjustment"), json!({"adjustment": "1"})),
            with(
                task("percentageScaleUp", "adjustmentPercentage"),
                json!({"adjustmentPercentage": "1"}),
            ),
            json!({"taskType": "roll", "startTime": "2029-01-01T00:00:00Z"}),
        ],
        "multipleMetrics" => {
            let metric =
                json!({"name": "m", "metricName": "a", "namespace": "b", "dimensions": dimensions});
            let named = [
                json!({"metrics": [metric]}),
                json!({"expressions": [{"name": "m", "expression": "1"}]}),
            ];
            let targets = json!([policy(json!({"target": 1}))]);
            return named.map(|it| aws(json!({list: it, "scalingTargetPolicies": targets}))).into();
        }
        _ => Vec::new(),
    };
    let fleets = entries.into_iter().map(|entry| aws(json!({list: [entry], "maxSize": 9})));
    fleets.filter(|fleet| kind(FLEET).check(fleet).is_valid()).collect()
}

fn fleet(extra: Value) -> Fleet {
    let Lowered::Fleet { fleet, .. } = lower(FLEET, &aws(extra)) else { unreachable!() };
    *fleet
}

#[track_caller]
fn assert_faults(extra: Value, expected: &str) {
    assert_diagnostics(&kind(FLEET).check(&aws(extra)).diagnostics, expected);
}

#[test]
fn a_metric_is_read_as_cloudwatch_spells_it_and_ec2s_own_mean_the_fleets_machines() {
    let metric = |extra| {
        let targets = json!([policy(with(json!({"target": 50}), extra))]);
        let policies = fleet(json!({"scalingTargetPolicies": targets})).policies;
        (**policies[0].measure.metrics()[0]).clone()
    };
    let cpu = metric(
        json!({"namespace": "AWS/EC2", "unit": " PERCENT", "statistic": "P99.5", "source": ""}),
    );
    assert_eq!(cpu.machine_dimension.as_deref(), Some("InstanceId"));
    assert_eq!(
        (cpu.unit.as_deref(), cpu.statistic),
        (Some("Percent"), Statistic::Percentile(9950))
    );
    let memory = metric(json!({"dimensions": [{"name": "InstanceId"}], "unit": "none"}));
    assert_eq!((memory.machine_dimension, memory.unit), (cpu.machine_dimension, None));
    let one = metric(
        json!({"namespace": "AWS/EC2", "dimensions": [{"name": "InstanceId", "value": "i-1"}]}),
    );
    assert_eq!(one.machine_dimension, None);
}

#[test]
fn a_target_policys_period_follows_the_monitoring() {
    let period = |detailed: bool| {
        let targets = json!([policy(json!({"target": 50}))]);
        fleet(json!({"scalingTargetPolicies": targets, "enableMonitoring": detailed})).policies[0]
            .period
            .as_secs()
    };
    assert_eq!((period(true), period(false)), (60, 300));
}

#[test]
fn each_fault_of_a_policy_is_named_once() {
    let step = json!({"threshold": 1, "action": {"type": "adjustment", "adjustment": "1"}});
    assert_faults(
        json!({
            "scalingUpPolicies": [
                policy(json!({"threshold": 1, "adjustment": "MAX(curCapacity, 2)", "period": 90})),
                policy(json!({"adjustment": "-1", "source": "spectrum", "unit": "furlongs"})),
                policy(json!({"threshold": 1, "stepAdjustments": [step, step]})),
                policy(json!({"threshold": 1, "actionType": "setMinTarget", "adjustment": "1"})),
            ],
            "scalingTargetPolicies": [policy(json!({"target": 0, "namespace": "AWS/EC2", "statistic": "sum"}))],
        }),
        "scalingUpPolicies[0].adjustment: nothing here is called `curCapacity` (did you mean `currCapacity`?)
        scalingUpPolicies[0].period: must be a multiple of 60
        scalingUpPolicies[1].threshold: this property is required
        scalingUpPolicies[1].adjustment: expected an amount of 0 or more: the policy's list gives the direction
        scalingUpPolicies[1].source: metrics are read from `cloudWatch`, not `spectrum`
        scalingUpPolicies[1].unit: CloudWatch has no unit `furlongs` (use one such as `percent`, `count`, `bytes/second` or `none`)
        scalingUpPolicies[2].stepAdjustments: give either these, or the policy's own threshold and action
        scalingUpPolicies[2].stepAdjustments[1].threshold: another step has this threshold
        note scalingUpPolicies[3].adjustment: has no effect on this type of action
        scalingUpPolicies[3].minTargetCapacity: this property is required
        scalingTargetPolicies[0].target: must be more than 0
        scalingTargetPolicies[0].statistic: a sum over the fleet's machines does not fall as it grows, so it would grow without end (use `average`)
        note maxSize: it is unset, so no policy can take the fleet past its first size",
    );
}

#[test]
fn expressions_cannot_loop_or_multiply_without_bound() {
    let metric = json!({"name": "e0", "metricName": "a", "namespace": "b"});
    let looping = json!([{"name": "a", "expression": "b + 1"}, {"name": "b", "expression": "a"}]);
    let faults = |expressions: Value| {
        let named = json!({"metrics": [metric, with(metric.clone(), json!({"name": "e1"}))], "expressions": expressions});
        let found = kind(FLEET).check(&aws(json!({"multipleMetrics": named}))).diagnostics;
        found.into_iter().map(|it| it.message).collect::<Vec<_>>()
    };
    assert_eq!(faults(looping), ["nothing here is called `b`"]);
    let growing = (2..45).map(
        |n| json!({"name": format!("e{n}"), "expression": format!("e{} + e{}", n - 1, n - 2)}),
    );
    assert_eq!(
        faults(growing.collect()),
        ["there may be 50 metrics and expressions, and one may have 100 parts"]
    );
}

#[test]
fn each_fault_of_a_task_is_named_once() {
    assert_faults(
        json!({"maxSize": 5, "scheduledTasks": [
            {"taskType": "scale", "cronExpression": "0 0 30 2 *", "scaleMinCapacity": "3", "scaleTargetCapacity": 2},
            {"taskType": "scaleUp", "adjustment": "two"},
            {"taskType": "scaleDown", "frequency": "continuous"},
            {"taskType": "roll", "cronExpression": "0 1 * * *", "frequency": "Daily", "adjustment": "1"},
            {"taskType": "scale", "cronExpression": "", "startTime": "tomorrow", "scaleTargetCapacity": "9"},
        ]}),
        "scheduledTasks[0].cronExpression: no date matches this cron expression
        scheduledTasks[0].scaleMinCapacity: 3 is more than `scheduledTasks[0].scaleTargetCapacity`, which is 2
        scheduledTasks[1]: a task needs a `cronExpression`, a `frequency` or a `startTime`
        scheduledTasks[1].adjustment: expected a whole number from 1 to 100000, found `two`
        scheduledTasks[2].frequency: `continuous` does not say how often; give a `cronExpression`
        scheduledTasks[3].frequency: give this or `cronExpression`, not both
        note scheduledTasks[3].adjustment: has no effect on this type of task
        scheduledTasks[4].startTime: expected a time such as `2030-05-01T08:00:00Z`
        note scheduledTasks[4].scaleTargetCapacity: the fleet stops at its maximum, which is 5",
    );
}

#[test]
fn the_local_cloud_notes_what_it_lacks() {
    let found = kind(FLEET).check(&local(json!({
        "scalingTargetPolicies": [policy(json!({"target": 1}))],
        "scheduledTasks": [{"taskType": "backup_ami", "frequency": "daily"}],
        "logging": {"export": {"s3s": [{"id": "di-1"}]}},
    })));
    assert_eq!((found.is_valid(), found.diagnostics.len()), (true, 3));
}

#[test]
fn an_endpoint_must_suit_its_protocol_and_is_never_quoted() {
    let check = |protocol, endpoint| {
        let properties = json!({"resourceId": "1", "eventType": "group_updated", "protocol": protocol, "endpoint": endpoint});
        kind("spotinst:Subscription").check(&properties).diagnostics
    };
    for (protocol, endpoint) in [
        ("web", "http://169.254.0.7/secret"),
        ("web", "http://0xa9fe0007/secret"),
        ("web", "http://[::ffff:169.254.0.7]/secret"),
        ("web", "file:///secret"),
        ("web", "http://example.com/secret\r\nX: y"),
        ("https", "http://example.com/secret"),
        ("email", "secret@example.com\r\nBcc: b@example.com"),
        ("email", "secret@example.com, b@example.com"),
        ("aws-sns", "arn:aws:sns:example.com/:1:secret"),
    ] {
        let found = check(protocol, endpoint);
        assert_eq!((found.len(), &*found[0].path), (1, "endpoint"), "{endpoint}");
        assert!(!found[0].to_string().contains("secret"));
    }
    for (protocol, endpoint) in [
        ("http", " HTTPS://example.com/a?b=c\n"),
        ("email-json", "on.call+eu@example.com"),
        ("aws-sns", "arn:aws-cn:sns:cn-north-1:123456789012:a.fifo"),
    ] {
        assert_eq!(check(protocol, endpoint), []);
    }
}

#[test]
fn what_a_fleet_exports_to_must_be_an_integration_and_sns_needs_aws() {
    assert_file(
        "name: shop
resources:
  here: {type: 'spotinst:aws:Elastigroup', properties: {region: local}}
  there:
    type: spotinst:aws:Elastigroup
    properties: {region: us-east-1, imageId: ami-1, instanceTypesSpots: [m5.large], logging: {export: {s3s: [{id: '${here.id}'}]}}}
  tell:
    type: spotinst:Subscription
    properties: {resourceId: '${here.id}', eventType: GROUP_UPDATED, protocol: aws-sns, endpoint: 'arn:aws:sns:us-east-1:1:a'}
",
        "6:115 there.logging.export.s3s[0].id: `here` is not a data integration
        9:80 tell.protocol: this is for a fleet on AWS, and `here` is not one",
    );
}
