//! Comparing two versions of a resource.

use lowtide_spec::UNKNOWN;
use serde_json::{Value, json};

use crate::samples::*;

#[track_caller]
fn diff(token: &str, old: Value, new: Value, expected: &str) {
    let lines = kind(token).diff(&old, &new).into_iter().map(|change| {
        let replaces = if change.replaces { " replaces" } else { "" };
        let (old, new) = (change.old.unwrap_or_default(), change.new.unwrap_or_default());
        format!("{:?} {} {old} {new}{replaces}", change.operation, change.path)
    });
    assert_lines(lines, expected);
}

#[test]
fn spelling_defaults_and_outputs_are_no_change() {
    let spelt_out = json!({"minSize": 0.0, "orientation": "Balanced", "tags": [], "maxSize": "3", "__defaults": []});
    diff(FLEET, local(json!({"maxSize": 3})), local(spelt_out), "");
    let rule = json!({"cloudConnectorId": "local", "https": [{"routings": [{}]}]});
    let stored =
        json!({"identifier": 7, "idleTimeMins": 15, "https": [{"routings": [{"path": "/"}]}]});
    diff(RULE, with(rule.clone(), stored), rule, "");
}

#[test]
fn each_change_has_its_own_path() {
    let old = json!({"drainingTimeout": 5, "tags": [{"key": "a", "value": "1"}], "onDemandTypes": ["small", "large"]});
    let new = json!({"desiredCapacity": 0, "tags": [{"key": "a", "value": "2"}, {"key": "b"}], "onDemandTypes": ["small"]});
    diff(
        FLEET,
        local(old),
        local(new),
        r#"
        Add desiredCapacity null 0
        Delete drainingTimeout 5 null
        Delete onDemandTypes[1] "large" null
        Update tags[0].value "1" "2"
        Add tags[1] null {"key":"b"}
    "#,
    );
}

#[test]
fn an_unknown_is_a_change_and_may_replace() {
    let group = |id| json!({"groupId": id});
    diff(SUSPENSION, group("sig-1"), group("sig-2"), r#"Update groupId "sig-1" "sig-2" replaces"#);
    let expected = format!(r#"Update groupId "{UNKNOWN}" "{UNKNOWN}" replaces"#);
    diff(SUSPENSION, group(UNKNOWN), group(UNKNOWN), &expected);
}

#[test]
fn secrets_are_masked_at_any_depth() {
    let new =
        json!({"userData": "two", "integrationNomad": {"aclToken": "three", "masterPort": 1}});
    diff(
        FLEET,
        local(json!({"userData": "one"})),
        local(new),
        r#"
        Add integrationNomad null {"aclToken":"[secret]","masterPort":1}
        Update userData "[secret]" "[secret]"
    "#,
    );
}

#[test]
fn the_case_of_a_region_replaces_nothing() {
    diff(FLEET, json!({"region": "Local"}), json!({"region": "local"}), "");
}

#[test]
fn a_webhooks_url_is_not_shown() {
    let hook = |path: &str| json!({"endpoint": format!("https://chat.example.com/{path}")});
    diff(
        "spotinst:Subscription",
        hook("key1"),
        hook("key2"),
        r#"Update endpoint "[secret]" "[secret]""#,
    );
    assert_eq!(lowtide_spec::masked(&hook("key1")), json!({"endpoint": "[secret]"}));
    assert_eq!(lowtide_spec::masked(&hook("")), hook(""));
}
