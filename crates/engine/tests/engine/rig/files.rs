//! Resources to apply.

use lowtide_api::{Declaration, StackFile};
use serde_json::{Value, json};

pub const FLEET: &str = "spotinst:aws:Elastigroup";
pub const RULE: &str = "harness:autostopping:RuleScaleGroup";

pub fn declare(name: &str, token: &str, mut properties: Value, changes: Value) -> Declaration {
    for (key, value) in changes.as_object().unwrap() {
        properties[key] = value.clone();
    }
    Declaration { name: name.into(), token: token.into(), properties }
}

/// On-demand unless changed, so that its number of machines owes nothing to the market policy.
pub fn fleet(name: &str, capacity: u32, changes: Value) -> Declaration {
    let usual = json!({
        "region": "local", "minSize": 0, "maxSize": capacity.max(6), "desiredCapacity": capacity,
        "instanceTypesOndemand": "small", "instanceTypesSpots": ["small", "medium"],
        "spotPercentage": 0, "drainingTimeout": 10, "userData": "#!/bin/sh\nserve one",
    });
    declare(name, FLEET, usual, changes)
}

/// The rule `sleep`, for the fleet `web`.
pub fn rule(capacity: u32, changes: Value) -> Declaration {
    let usual = json!({
        "cloudConnectorId": "local", "idleTimeMins": 1,
        "scaleGroup": {"id": "${web.id}", "desired": capacity, "max": 6},
        "https": [{"proxyId": "builtin", "routings": [{"sourcePort": 8080, "targetPort": 8000}]}],
    });
    declare("sleep", RULE, usual, changes)
}

/// The check `health`, for the fleet `web`.
pub fn health_check(check: Value) -> Declaration {
    let properties = json!({"resourceId": "${web.id}", "check": check});
    declare("health", "spotinst:index:HealthCheck", properties, json!({}))
}

pub fn file(resources: impl IntoIterator<Item = Declaration>) -> StackFile {
    StackFile { resources: resources.into_iter().collect(), expect: None }
}
