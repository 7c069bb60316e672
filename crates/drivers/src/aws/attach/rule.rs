//! A listener rule whose traffic a fleet's target groups share.
//!
//! The groups that the rule had stay in it with no weight, so the rule itself remembers where to go back to.

use std::collections::BTreeMap;

use lowtide_model::SplitRule;
use serde_json::{Value, json};

use crate::{
    aws::client::{Client, Node, service::ELB_V2},
    call::Failure,
    operations,
};

operations! {
    DESCRIBE_RULES = ELB_V2.read("DescribeRules");
    MODIFY_LISTENER = ELB_V2.write("ModifyListener");
    MODIFY_RULE = ELB_V2.write("ModifyRule");
}

/// The largest weight that AWS takes.
const WHOLE: f64 = 999.0;

/// By target group.
pub(super) type Weights = BTreeMap<String, u32>;

pub(super) struct Rule<'a> {
    pub declared: &'a SplitRule,
    pub weights: Weights,
    is_default: bool,
    stickiness: Value,
}

/// One of the fleet's target groups.
pub(super) struct Claim<'a> {
    pub arn: &'a str,
    /// The sizes of its healthy machines, added up.
    pub healthy: u32,
    pub stays: bool,
}

impl<'a> Rule<'a> {
    pub async fn read(client: &Client, declared: &'a SplitRule) -> Result<Self, Failure> {
        let reply = client.call(&DESCRIBE_RULES, json!({"RuleArns": [declared.id]})).await?;
        let rule = reply.at("Rules/member").ok_or_else(|| reply.lacks("Rules"))?;
        // Other actions hold secrets that cannot be read, and so could not be written back.
        let action = match rule.items("Actions").as_slice() {
            [action] if action.str("Type") == Some("forward") => action,
            _ => {
                return Err(Failure::rejected(format!(
                    "the rule {} does more than forward",
                    declared.id
                )));
            }
        };
        let weight = |it: &Node| Some((it.get("TargetGroupArn")?, it.get("Weight").unwrap_or(1)));
        let mut weights: Weights =
            action.items("ForwardConfig/TargetGroups").filter_map(weight).collect();
        if weights.is_empty() {
            weights.insert(action.required("TargetGroupArn")?, 1);
        }
        let stickiness = action.at("ForwardConfig/TargetGroupStickinessConfig").map(
            |it| json!({"Enabled": it.get::<bool>("Enabled"), "DurationSeconds": it.get::<u32>("DurationSeconds")}),
        );
        Ok(Self {
            declared,
            weights,
            is_default: rule.get("IsDefault") == Some(true),
            stickiness: stickiness.into(),
        })
    }

    pub async fn write(&self, client: &Client, weights: &Weights) -> Result<(), Failure> {
        if *weights == self.weights {
            return Ok(());
        }
        let groups: Vec<_> = weights
            .iter()
            .map(|(arn, weight)| json!({"TargetGroupArn": arn, "Weight": weight}))
            .collect();
        let forward =
            json!({"TargetGroups": groups, "TargetGroupStickinessConfig": self.stickiness});
        let (actions, SplitRule { balancer, id, .. }) =
            (json!([{"Type": "forward", "ForwardConfig": forward}]), self.declared);
        let (operation, input) = if self.is_default {
            let listener = id.rsplit('/').nth(1).unwrap_or_default();
            let listener =
                format!("{}/{listener}", balancer.replace(":loadbalancer/", ":listener/"));
            (&MODIFY_LISTENER, json!({"ListenerArn": listener, "DefaultActions": actions}))
        } else {
            (&MODIFY_RULE, json!({"RuleArn": id, "Actions": actions}))
        };
        client.call(operation, input).await.map(drop)
    }

    pub fn sends_to(&self, claims: &[Claim]) -> bool {
        claims.iter().any(|claim| self.weights.get(claim.arn).is_some_and(|weight| *weight > 0))
    }

    /// The weights that the rule should have. A `vacant` fleet has no machine that could become healthy.
    pub fn share(&self, claims: &[Claim], may_migrate: bool, vacant: bool) -> Weights {
        let (has_migrated, fixed) = (self.sends_to(claims), self.declared.fixed_share.as_ref());
        let fixed_weight = fixed.map_or(0.0, |(_, percent)| (WHOLE * percent / 100.0).round());
        let part = |of: f64| ((WHOLE - fixed_weight) * of).round().max(1.0) as u32;
        let healthy: f64 = claims.iter().map(|claim| f64::from(claim.healthy)).sum();
        let takes_traffic = healthy > 0.0 && (has_migrated || may_migrate);

        let mut weights = self.weights.clone();
        if takes_traffic {
            weights.values_mut().for_each(|weight| *weight = 0);
            weights.extend(fixed.map(|(arn, _)| (arn.clone(), fixed_weight as u32)));
        }
        let mut ours = Weights::new();
        for claim in claims {
            let weight = match weights.remove(claim.arn) {
                _ if takes_traffic && claim.healthy > 0 => part(f64::from(claim.healthy) / healthy),
                weight => weight.filter(|_| !vacant).unwrap_or(0),
            };
            ours.extend(claim.stays.then(|| (claim.arn.to_owned(), weight)));
        }
        if has_migrated && ours.values().all(|weight| *weight == 0) {
            let originals =
                weights.iter_mut().filter(|(arn, _)| fixed.is_none_or(|(it, _)| it != *arn));
            let originals: Vec<_> = originals.map(|(_, weight)| weight).collect();
            let each = part(1.0 / originals.len().max(1) as f64);
            originals.into_iter().for_each(|weight| *weight = each);
        }
        weights.append(&mut ours);
        weights
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traffic_moves_over_follows_the_sizes_and_goes_back() {
        let declared =
            SplitRule { fixed_share: Some(("fixed".into(), 10.0)), ..SplitRule::default() };
        let mut rule = Rule {
            declared: &declared,
            weights: [("old".into(), 1)].into(),
            is_default: false,
            stickiness: Value::Null,
        };
        for ([small, large], may_migrate, vacant, expected) in [
            ([2, 0], false, false, "large 0, old 1, small 0"),
            ([2, 8], true, false, "fixed 100, large 719, old 0, small 180"),
            ([2, 0], false, false, "fixed 100, large 0, old 0, small 899"),
            ([0, 0], false, false, "fixed 100, large 0, old 0, small 899"),
            ([0, 0], false, true, "fixed 100, old 899"),
        ] {
            let claims = [("small", small), ("large", large)].map(|(arn, healthy)| Claim {
                arn,
                healthy,
                stays: !vacant,
            });
            rule.weights = rule.share(&claims, may_migrate, vacant);
            let weights: Vec<_> =
                rule.weights.iter().map(|(arn, weight)| format!("{arn} {weight}")).collect();
            assert_eq!(weights.join(", "), expected);
        }
    }
}
