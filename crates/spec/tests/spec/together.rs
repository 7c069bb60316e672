//! Faults between resources.

use lowtide_model::Route;
use lowtide_spec::{Lowered, Member, check_together};
use serde_json::{Value, json};

use crate::samples::*;

type Named = (&'static str, &'static str, Value);

/// Each resource's name is its id too. The fleets `a` and `b` exist.
#[track_caller]
fn check(resources: &[Named], expected: &str) {
    let fleets = [("a", FLEET, local(json!({}))), ("b", FLEET, local(json!({})))];
    let lowered: Vec<_> = (fleets.iter().chain(resources))
        .map(|(id, token, properties)| (*id, kind(token).lower(id, properties).unwrap()))
        .collect();
    let members: Vec<_> =
        lowered.iter().map(|(id, lowered)| Member { name: id, id, lowered }).collect();
    assert_diagnostics(&check_together(&members), expected);
}

fn rule(name: &'static str, fleet: &str, hosts: &[&str], path: &str) -> Named {
    let https = json!([{"proxyId": "builtin", "routings": [{"path": path}]}]);
    let group = json!({"id": fleet, "desired": 1});
    (
        name,
        RULE,
        json!({"cloudConnectorId": "local", "scaleGroup": group, "customDomains": hosts, "https": https}),
    )
}

fn listen(name: &'static str, rule: &str, address: &str) -> Named {
    (name, OPTIONS, json!({"resourceId": rule, "listenAddress": address}))
}

const HELP: &str = "(rules share a port on one address, by `customDomains` or `path`)";

#[test]
fn rules_share_a_port_by_host_or_path() {
    check(&[rule("r", "a", &["x.test"], "/"), rule("s", "b", &["y.test"], "/")], "");
    check(&[rule("r", "a", &["x.test"], "/"), rule("s", "b", &[], "/")], "");
    check(&[rule("r", "a", &[], "/"), rule("s", "b", &[], "/api")], "");
    check(
        &[rule("r", "a", &["x.test"], "/api/"), rule("s", "b", &["y.test", "X.Test."], "api/*")],
        &format!(
            "s.https[0].routings[0].sourcePort: `r` already takes `/api` of x.test on port 80 {HELP}"
        ),
    );
}

#[test]
fn one_port_on_two_addresses_clashes_only_if_they_overlap() {
    let on =
        |address| [rule("r", "a", &[], "/"), rule("s", "b", &[], "/"), listen("o", "s", address)];
    let clash =
        |message| format!("s.https[0].routings[0].sourcePort: `r` already {message} {HELP}");
    check(&on("127.0.0.2"), "");
    check(&on("127.0.0.1"), &clash("takes `/` of every host on port 80"));
    check(&on("0.0.0.0"), &clash("listens on port 80 of 127.0.0.1"));
}

#[test]
fn a_rule_needs_a_fleet_of_its_own() {
    let rules = [
        rule("r", "a", &[], "/r"),
        rule("s", "a", &[], "/s"),
        rule("t", "r", &[], "/t"),
        rule("u", "gone", &[], "/u"),
    ];
    check(
        &rules,
        "
        s.scaleGroup.id: this resource already has a rule, `r`
        t.scaleGroup.id: `r` is not a fleet
        u.scaleGroup.id: there is no resource with the id `gone`
    ",
    );
}

#[test]
fn options_must_suit_their_resource() {
    let zone = |name, target| (name, OPTIONS, json!({"resourceId": target, "timeZone": "UTC"}));
    check(
        &[
            rule("r", "a", &[], "/"),
            listen("o", "a", "::1"),
            zone("p", "a"),
            zone("q", "r"),
            zone("x", "q"),
        ],
        "
        o.listenAddress: this is for a rule, and `a` is not one
        note p.timeZone: has no effect: `a` has no time windows
        p.resourceId: this resource already has options, `o`
        q.timeZone: this is for a fleet, and `r` is not one
        x.resourceId: `q` is not a fleet or a rule
    ",
    );
}

#[test]
fn a_file_may_name_a_fleet_that_only_the_server_knows() {
    assert_file(&WEB.replace("${web.id}", "sig-12345678"), "");
}

#[test]
fn a_file_is_checked_as_a_whole() {
    let twice = "{sourcePort: 8080}\n            - {sourcePort: 8080,";
    assert_file(
        &WEB.replace("{sourcePort: 8080,", twice),
        &format!(
            "16:28 sleep.https[0].routings[1].sourcePort: `sleep` already takes `/` of every host on port 8080 {HELP}"
        ),
    );
}

#[test]
fn https_without_a_certificate_is_noted() {
    let mut secure = rule("r", "a", &[], "/");
    secure.2["https"][0]["routings"][0]["sourceProtocol"] = "https".into();
    let lowered = kind(RULE).lower("r", &secure.2).unwrap();
    let found = check_together(&[Member { name: "r", id: "r", lowered: &lowered }]);
    let note = found.iter().find(|each| each.path.ends_with("sourceProtocol")).unwrap();
    assert!(!note.is_error() && note.message.starts_with("handshakes fail"));
}

#[test]
fn plain_tcp_needs_a_port_of_its_own() {
    let (_, token, properties) = rule("r", "a", &["x.test"], "/api");
    let http = kind(token).lower("r", &properties).unwrap();
    let tcp = |fleet: &str| {
        let Lowered::Rule { mut rule, .. } = http.clone() else { panic!("not a rule") };
        let target =
            lowtide_model::Target::Fleet { id: fleet.into(), capacity: rule.capacity().unwrap() };
        (rule.target, rule.routes) = (target, vec![Route::tcp(80, 22)]);
        Lowered::Rule { rule, route_paths: vec!["tcps[0]".into()] }
    };
    for (first, scheme) in [(&http, "http"), (&tcp("a"), "tcp")] {
        let second = Member { name: "s", id: "s", lowered: &tcp("b") };
        let found = check_together(&[Member { name: "r", id: "r", lowered: first }, second]);
        let clash = found.iter().find(|each| each.path == "tcps[0].connectOn").unwrap();
        assert_eq!(clash.message, format!("`r` already uses port 80 for `{scheme}`"));
    }
}
