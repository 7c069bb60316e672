//! An Elastigroup's policies and archives.

use lowtide_model::{Direction, ResourceId, ScalingPolicy};

use super::Elastigroup;
use crate::findings::Findings;
use crate::kinds::{cloud::Cloud, elements};

const MAX_POLICIES: usize = 50;
const LISTS: [&str; 3] = ["scalingUpPolicies", "scalingDownPolicies", "scalingTargetPolicies"];

impl Elastigroup {
    pub(super) fn policies(
        &mut self,
        cloud: &Cloud,
        findings: &mut Findings,
    ) -> Vec<ScalingPolicy> {
        let named = self.multiple_metrics.take().unwrap_or_default().lower(findings);
        let usual_period = if self.enable_monitoring == Some(true) { 60 } else { 300 };
        let [ups, downs, targets] = LISTS;
        let mut thresholds = |list, policies, direction| -> Vec<_> {
            let each = elements::<super::ThresholdPolicy>(list, policies);
            each.filter_map(|(at, it)| it.lower(&at, direction, &named, findings)).collect()
        };
        let lists = [
            thresholds(ups, self.scaling_up_policies.take(), Direction::Out),
            thresholds(downs, self.scaling_down_policies.take(), Direction::In),
            elements(targets, self.scaling_target_policies.take())
                .map(|(at, it)| it.lower(&at, usual_period, &named, findings))
                .collect(),
        ];
        for (at, policies) in LISTS.into_iter().zip(&lists).filter(|(_, it)| !it.is_empty()) {
            if policies.len() > MAX_POLICIES {
                findings.error(at, format!("there may be {MAX_POLICIES} policies at most"));
            } else if cloud.is_local {
                findings.note(at, "has no effect: the local cloud keeps no metrics");
            }
        }
        let can_grow = !lists[0].is_empty() || !lists[2].is_empty();
        if can_grow && !cloud.is_local && self.max_size.is_none() && findings.is_known("maxSize") {
            findings.note(
                "maxSize",
                "it is unset, so no policy can take the fleet past its first size",
            );
        }
        lists.concat()
    }

    pub(super) fn archives(&mut self, cloud: &Cloud, findings: &mut Findings) -> Vec<ResourceId> {
        let buckets =
            self.logging.take().and_then(|logging| logging.export?.s3s).unwrap_or_default();
        if cloud.is_local && !buckets.is_empty() {
            findings.note("logging", "has no effect: the local cloud has no buckets");
            return Vec::new();
        }
        buckets.into_iter().map(|it| ResourceId::new(it.id.unwrap_or_default())).collect()
    }
}
