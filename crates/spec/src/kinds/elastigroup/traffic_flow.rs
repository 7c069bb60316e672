//! `itfs`: target groups by size of machine, weighted in a load balancer's rules.

use std::sync::Arc;

use lowtide_model::{Attachment, GroupCheck, Split, SplitRule};

use crate::findings::Findings;
use crate::kinds::{elements, hardware::given};
use crate::path::{child, item};
use crate::schema::declare::{choices, properties};

properties! {
    /// Sends each machine traffic in proportion to its size, through target groups that lowtide makes.
    pub struct Itf {
        /// The rules whose traffic is shared out.
        load_balancers: Vec<ItfLoadBalancer> => required(),
        /// How the target groups are made. One entry.
        target_group_configs: Vec<ItfTargetGroupConfig> => required(),
        /// What a machine's size is.
        weight_strategy: WeightStrategy => default("vcpu"),
        /// Whether a target group stays when its last machine has gone.
        fixed_target_groups: bool => default(false),
        /// The percentage of the fleet that must be healthy before a rule's traffic first moves to it.
        migration_healthiness_threshold: u8 => default(50).range(0, 100),
        /// For the rules that have no `staticTargetGroup`.
        default_static_target_group: StaticTargetGroup,
    }

    /// An application load balancer.
    pub struct ItfLoadBalancer {
        /// Its ARN.
        load_balancer_arn: String => required(),
        /// Its rules, each of which must only forward.
        listener_rules: Vec<ItfListenerRule> => required(),
    }

    /// A listener's rule.
    pub struct ItfListenerRule {
        /// Its ARN.
        rule_arn: String => required(),
        /// A target group of your own that keeps a share of its traffic.
        static_target_group: StaticTargetGroup,
    }

    /// A target group with a fixed share of the traffic.
    pub struct StaticTargetGroup {
        /// Its ARN.
        arn: String => required(),
        /// Its share.
        percentage: f64 => required().range(0, 100),
    }

    /// How the target groups are made. What is unset is left to AWS.
    pub struct ItfTargetGroupConfig {
        /// The machines' VPC.
        vpc_id: String => required(),
        /// The port that gets the traffic.
        port: u16 => required().range(1, 65535),
        /// `HTTP` or `HTTPS`.
        protocol: String => required(),
        /// `HTTP1`, `HTTP2` or `GRPC`.
        protocol_version: String,
        /// The path that is checked.
        health_check_path: String,
        /// The port that is checked, or `traffic-port`.
        health_check_port: String,
        /// The protocol of the checks.
        health_check_protocol: String,
        /// Seconds between checks.
        health_check_interval_seconds: u32 => range(5, 300),
        /// Seconds after which a check has failed.
        health_check_timeout_seconds: u32 => range(2, 120),
        /// Passes in a row that make a machine healthy.
        healthy_threshold_count: u32 => range(2, 10),
        /// Failures in a row that make it unhealthy.
        unhealthy_threshold_count: u32 => range(2, 10),
        /// The answers that pass. One entry at most.
        matchers: Vec<ItfMatcher>,
        /// The tags that new target groups get.
        tags: Vec<ItfTag>,
    }

    /// The answers that pass a check.
    pub struct ItfMatcher {
        /// HTTP statuses, such as `200-299`.
        http_code: String,
        /// gRPC codes, for `protocolVersion: GRPC`.
        grpc_code: String,
    }

    /// A target group's tag.
    pub struct ItfTag {
        /// Its name.
        tag_key: String => required(),
        /// Its value.
        tag_value: String,
    }
}

choices! {
    /// What a machine's size is.
    pub enum WeightStrategy {
        /// Its vCPUs.
        Vcpu = "vcpu",
        /// Its weight under `capacityUnit: weight`.
        Custom = "custom",
    }
}

impl Itf {
    pub(super) fn lower(self, at: &str, findings: &mut Findings) -> Option<(String, Attachment)> {
        let config = only(self.target_group_configs, &child(at, "targetGroupConfigs"), findings)?;
        let matchers = child(&item(&child(at, "targetGroupConfigs"), 0), "matchers");
        let matcher = only(config.matchers, &matchers, findings).unwrap_or_default();
        let mut rules = Vec::new();
        for (_, balancer) in elements(at, self.load_balancers) {
            let arn = given(balancer.load_balancer_arn).unwrap_or_default();
            rules.extend(balancer.listener_rules.into_iter().flatten().filter_map(|rule| {
                let fixed =
                    rule.static_target_group.or_else(|| self.default_static_target_group.clone());
                let fixed_share = fixed.and_then(|it| given(it.arn).zip(it.percentage));
                Some(SplitRule { balancer: arn.clone(), id: given(rule.rule_arn)?, fixed_share })
            }));
        }
        let word = |text| given(text).map(|it| it.to_ascii_uppercase());
        let protocol_version = word(config.protocol_version);
        // AWS takes one kind of code, the one that suits the protocol.
        let is_grpc = protocol_version.as_deref() == Some("GRPC");
        let tags = config.tags.into_iter().flatten();
        let split = Split {
            rules,
            by_weight: self.weight_strategy == Some(WeightStrategy::Custom),
            keep_empty_groups: self.fixed_target_groups.unwrap_or_default(),
            migration_percent: self.migration_healthiness_threshold.unwrap_or_default(),
            network: given(config.vpc_id).unwrap_or_default(),
            port: config.port.unwrap_or_default(),
            protocol: word(config.protocol).unwrap_or_default(),
            protocol_version,
            check: GroupCheck {
                path: given(config.health_check_path),
                port: given(config.health_check_port),
                protocol: word(config.health_check_protocol),
                interval_seconds: config.health_check_interval_seconds,
                timeout_seconds: config.health_check_timeout_seconds,
                healthy_after: config.healthy_threshold_count,
                unhealthy_after: config.unhealthy_threshold_count,
                http_codes: given(matcher.http_code).filter(|_| !is_grpc),
                grpc_codes: given(matcher.grpc_code).filter(|_| is_grpc),
            },
            tags: tags
                .filter_map(|tag| Some((given(tag.tag_key)?, tag.tag_value.unwrap_or_default())))
                .collect(),
        };
        Some((at.into(), Attachment::Split(Arc::new(split))))
    }
}

fn only<T>(list: Option<Vec<T>>, at: &str, findings: &mut Findings) -> Option<T> {
    let list = list?;
    if list.len() > 1 {
        findings.error(item(at, 1), "this takes one entry");
    }
    list.into_iter().next()
}
