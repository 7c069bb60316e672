//! Outputs and the `get…` functions.

use lowtide_spec::{Function, Stored, UNKNOWN};
use serde_json::{Value, json};

use crate::samples::*;

fn call(function: &str, arguments: Value, sdk: Option<&str>) -> Result<Value, String> {
    let named = |name| json!({"name": name, "cloudConnectorId": "local"});
    let (day, night) = (named("day"), named("night"));
    let stored =
        [(RULE, "1", &day), (RULE, "2", &night), (RULE, "3", &night), (FLEET, "sig-1", &day)]
            .map(|(token, id, properties)| Stored { kind: kind(token), id, properties });
    let function = Function::find(&format!("harness:autostopping:{function}")).unwrap();
    function.call(&arguments, &stored, sdk).map_err(|errors| errors[0].to_string())
}

#[test]
fn an_identifier_has_the_type_that_the_asking_sdk_expects() {
    let identifier = |id, sdk| kind(RULE).outputs(id, &json!({}), sdk)["identifier"].clone();
    assert_eq!(identifier(Some("7"), Some("0.10.0")), json!(7));
    assert_eq!(identifier(Some("7"), Some("0.17.4")), json!("7"));
    assert_eq!(identifier(Some("7"), None), json!("7"));
    assert_eq!(identifier(None, None), json!(UNKNOWN));
}

#[test]
fn a_rule_is_found_by_name_or_identifier() {
    let get = |arguments| call("getRuleScaleGroup", arguments, None);
    let expected = json!({"id": "1", "identifier": "1", "name": "day", "cloudConnectorId": "local",
        "idleTimeMins": 15, "dryRun": false});
    assert_eq!(get(json!({"name": "day"})), Ok(expected));
    assert_eq!(get(json!({"identifier": 3})).unwrap()["id"], "3");
    assert_eq!(get(json!({"name": "noon"})).unwrap_err(), "name: no rule has the name `noon`");
    let several = "name: several rules are named `night` (give its `identifier`)";
    assert_eq!(get(json!({"name": "night"})).unwrap_err(), several);
    assert_eq!(get(json!({})).unwrap_err(), "name: give a `name` or an `identifier`");
}

#[test]
fn an_old_sdk_sends_a_whole_rule_to_find_one() {
    let arguments = json!({"name": "day", "cloudConnectorId": "local", "scaleGroup": {"id": "sig-1", "min": 0}});
    assert_eq!(
        call("getRuleScaleGroup", arguments, Some("0.10.0")).unwrap()["identifier"],
        json!(1)
    );
}

#[test]
fn rules_are_listed_by_kind_and_name() {
    let ids = |arguments| -> Vec<Value> {
        let found = call("getRules", arguments, None).unwrap();
        found["rules"].as_array().unwrap().iter().map(|rule| rule["id"].clone()).collect()
    };
    assert_eq!(ids(json!({})), [1, 2, 3]);
    assert_eq!(ids(json!({"name": "^(ni|noo)", "kind": "instance"})), [2, 3]);
    assert!(ids(json!({"kind": "database"})).is_empty());
}

#[test]
fn each_kind_of_rule_has_its_own_function() {
    for (name, sort) in [("RuleVm", "instance"), ("RuleRds", "database"), ("RuleEcs", "containers")]
    {
        let kind = kind(&format!("harness:autostopping:{name}"));
        let properties = with(full(kind), json!({"name": "day"}));
        let stored = [Stored { kind, id: "4", properties: &properties }];
        let get = |function: &str, arguments: &Value| {
            let function = Function::find(&format!("harness:autostopping:get{function}"));
            function.unwrap().call(arguments, &stored, None)
        };
        assert_eq!(get(name, &json!({"name": "day"})).unwrap()["identifier"], "4");
        assert!(get("RuleScaleGroup", &json!({"name": "day"})).is_err());
        assert_eq!(get("Rules", &json!({"kind": sort})).unwrap()["rules"][0]["id"], 4);
    }
}
