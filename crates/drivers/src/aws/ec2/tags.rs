//! Tags: those that say whose a resource is, and the user's own.

use std::collections::BTreeMap;

use lowtide_model::{InstallationId, Owner, Tagged, Tags};
use serde_json::{Value, json};

use super::filter;
use crate::aws::client::Node;

pub const INSTALLATION: &str = "lowtide:installation";
pub const FLEET: &str = "lowtide:fleet";
pub const MEMBER: &str = "lowtide:member";

/// The filter for what an installation owns.
pub fn of(installation: &InstallationId) -> Value {
    filter(&format!("tag:{INSTALLATION}"), &[installation.as_str()])
}

/// The `tagSet` of any EC2 resource.
pub fn read(resource: &Node) -> BTreeMap<String, String> {
    let tags = resource.items("tagSet");
    tags.filter_map(|tag| Some((tag.get("key")?, tag.get("value").unwrap_or_default()))).collect()
}

pub fn owner(tags: &BTreeMap<String, String>) -> Owner {
    let tag = |key| tags.get(key).map_or("", String::as_str);
    Owner {
        installation: tag(INSTALLATION).into(),
        fleet: tag(FLEET).into(),
        member: tag(MEMBER).into(),
    }
}

/// One entry of a `TagSpecification` list. The user's tags go on it unless it is of a `kind` that they leave out.
pub fn specification(
    resource_type: &str,
    kind: Option<Tagged>,
    owner: &Owner,
    tags: &Tags,
) -> Value {
    let wanted = kind.is_none_or(|kind| tags.also_on.contains(&kind));
    let theirs = tags.values.iter().filter(|_| wanted).map(|(key, value)| (&**key, &**value));
    let ours = [
        (INSTALLATION, owner.installation.as_str()),
        (FLEET, owner.fleet.as_str()),
        (MEMBER, owner.member.as_str()),
    ];
    json!({"ResourceType": resource_type, "Tag": list(theirs.chain(ours))})
}

fn list<'a>(tags: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Value> {
    tags.map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}
