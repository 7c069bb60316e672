//! Balancers, names, addresses and signals.

use serde_json::{Value, json};

use crate::samples::{FLEET, assert_diagnostics, aws, kind, local};

pub fn attached(protocol_version: &str) -> Value {
    let share = json!({"arn": "arn:s", "percentage": 5});
    let mut rule = json!({"ruleArn": "arn:r"});
    if protocol_version == "GRPC" {
        rule["staticTargetGroup"] = share.clone();
    }
    let config = json!({"vpcId": "vpc-1", "port": 80, "protocol": "HTTP", "protocolVersion": protocol_version,
        "tags": [{"tagKey": "k"}]});
    aws(json!({
        "itfs": [{"loadBalancers": [{"loadBalancerArn": "arn:b", "listenerRules": [rule]}],
            "targetGroupConfigs": [config], "defaultStaticTargetGroup": share}],
        "integrationRoute53": {"domains": [{"hostedZoneId": "Z1", "recordSets": [{"name": "a.test"}]}]},
        "signals": [{"name": "INSTANCE_READY"}],
    }))
}

#[test]
fn mistakes_are_named_by_their_paths() {
    let sets = json!([{"name": "a b"}, {"name": "Web.test."}, {"name": "web.test"}]);
    let found = kind(FLEET).check(&aws(json!({
        "targetGroupArns": ["web"], "elasticIps": ["eni-1"], "healthCheckType": "ELB",
        "integrationRoute53": {"domains": [{"hostedZoneId": "Z1", "recordSets": sets}]},
        "signals": [{"name": "INSTANCE_READY"}, {"name": "instance_ready"}], "product": "Windows",
    })));
    let mut paths: Vec<_> = found.diagnostics.iter().map(|it| it.path.as_str()).collect();
    paths.sort_unstable();
    assert_eq!(
        paths.join(" "),
        "elasticIps[0] healthCheckType integrationRoute53.domains[0].recordSets[0].name \
         integrationRoute53.domains[0].recordSets[2] signals signals[1].name targetGroupArns[0]"
    );
}

#[test]
fn the_local_cloud_has_signals_and_no_balancers() {
    let properties =
        local(json!({"targetGroupArns": ["arn:a"], "signals": [{"name": "INSTANCE_READY"}]}));
    assert_diagnostics(
        &kind(FLEET).check(&properties).diagnostics,
        "note targetGroupArns: has no effect: a local machine has a loopback address and no cloud network",
    );
}
