//! From a scale group's rule to the model's.

use std::time::Duration;

use lowtide_model::{IgnoredCallers, Probe, ResourceId, Route, Rule, RuleCapacity, Scheme};
use serde_json::Value;

use super::{Health, Routing, RoutingAction, RuleScaleGroup, ScaleGroup};
use crate::diagnostic::{Diagnostic, excerpt};
use crate::findings::Findings;
use crate::kind::{Definition, IdStyle, Output, Resource, Role};

use crate::kinds::{Protocol, elements, seconds, url_path};
use crate::lowered::Lowered;
use crate::schema::Support::Noted;
use crate::schema::{Property, Verdict};

/// The most routings times host names in one rule.
const MAX_DESTINATIONS: usize = 1_000;

/// The first release of the vendor's SDK in which `identifier` is text and not a number.
const TEXT_IDENTIFIER_SINCE: [u32; 3] = [0, 11, 5];

impl Resource for RuleScaleGroup {
    const TOKEN: &'static str = "harness:autostopping/ruleScaleGroup:RuleScaleGroup";
}

impl Definition for RuleScaleGroup {
    const ID_STYLE: IdStyle = IdStyle::Decimal;
    const ROLE: Role = Role::Rule;
    const VERDICTS: &'static [Verdict] = &[(
        Noted("the fleet is found by its id"),
        &["scaleGroup.name", "scaleGroup.region", "scaleGroup.zone"],
    )];
    const OUTPUTS: &'static [Output] = &[Output {
        property: || Property::field::<String>("identifier", "The rule's id."),
        value: identifier,
    }];

    fn lower(self, id: ResourceId, findings: &mut Findings) -> Lowered {
        let group = self.scale_group.unwrap_or_default();
        let mut rule = Rule {
            name: findings.label("name", self.name).unwrap_or_else(|| id.to_string()),
            id,
            capacity: group.capacity(findings),
            fleet: ResourceId::new(group.id.unwrap_or_default()),
            idle: Duration::from_millis(
                (self.idle_time_mins.unwrap_or_default() * 60e3).round() as u64
            ),
            dry_run: self.dry_run.unwrap_or_default(),
            needs: self.depends.into_iter().flatten().map(super::Dependency::lower).collect(),
            routes: Vec::new(),
            hosts: hosts(self.custom_domains, findings),
            probes: Vec::new(),
            front: Default::default(),
            ignored: IgnoredCallers::default(),
            wake_deadline: Rule::DEFAULT_WAKE_DEADLINE,
        };
        let mut route_paths = Vec::new();
        for (at, http) in elements("https", self.https) {
            if let Some(proxy) = http.proxy_id.filter(|id| !id.eq_ignore_ascii_case("builtin")) {
                let message = format!(
                    "`{}` is not supported: there are no other proxies yet",
                    excerpt(&proxy)
                );
                findings.report(
                    Diagnostic::error(format!("{at}.proxyId"), message).with_help("use `builtin`"),
                );
            }
            for (at, routing) in elements(&format!("{at}.routings"), http.routings) {
                rule.routes.push(routing.lower(&at, findings));
                route_paths.push(at);
            }
            for (at, health) in elements(&format!("{at}.healths"), http.healths) {
                rule.probes.push(health.lower(&at, findings));
            }
        }
        if rule.routes.iter().all(|route| route.redirects) && findings.is_known("https") {
            findings.note("https", "the rule has no routing, so no request can wake its fleet");
        } else if rule.routes.len() * rule.hosts.len().max(1) > MAX_DESTINATIONS {
            findings.error(
                "https",
                format!("routings times host names may be {MAX_DESTINATIONS} at most"),
            );
        }
        Lowered::Rule { rule: Box::new(rule), route_paths }
    }
}

fn identifier(id: &str, sdk_version: Option<&str>) -> Value {
    let release = sdk_version.and_then(|version| {
        let mut numbers = version.trim_start_matches('v').split(['.', '-', '+']).map(str::parse);
        Some([numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?])
    });
    match id.parse::<u32>() {
        Ok(number) if release.is_some_and(|release| release < TEXT_IDENTIFIER_SINCE) => {
            number.into()
        }
        _ => id.into(),
    }
}

fn hosts(domains: Option<Vec<String>>, findings: &mut Findings) -> Vec<String> {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    let mut hosts = Vec::new();
    for (at, domain) in elements("customDomains", domains) {
        let host = domain.trim().trim_end_matches('.').to_ascii_lowercase();
        if host.len() > 253 || !host.split('.').all(is_label) {
            let error = Diagnostic::error(at, format!("`{}` is not a host name", excerpt(&domain)));
            findings
                .report(error.with_help("write it in ASCII, without a scheme, port or wildcard"));
        } else if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    hosts
}

impl ScaleGroup {
    fn capacity(&self, findings: &mut Findings) -> RuleCapacity {
        let max = ("scaleGroup.max", self.max);
        findings.ascending(&[
            ("scaleGroup.min", self.min),
            ("scaleGroup.desired", self.desired),
            max,
        ]);
        findings.ascending(&[("scaleGroup.onDemand", self.on_demand), max]);
        let desired = self.desired.unwrap_or_default();
        RuleCapacity {
            desired,
            min: self.min.unwrap_or_default(),
            max: self.max.unwrap_or(desired),
            on_demand: self.on_demand.unwrap_or_default(),
        }
    }
}

impl Routing {
    fn lower(self, at: &str, findings: &mut Findings) -> Route {
        let mut scheme = |name, protocol| match protocol {
            Some(Protocol::Https) => Scheme::Https,
            Some(Protocol::Tcp) => {
                findings.error(format!("{at}.{name}"), "a routing speaks `http` or `https`");
                Scheme::Http
            }
            Some(Protocol::Http) | None => Scheme::Http,
        };
        let source = scheme("sourceProtocol", self.source_protocol);
        let target = scheme("targetProtocol", self.target_protocol);
        let listen_port = self.source_port.unwrap_or(source.usual_port());
        let target_port = self.target_port.unwrap_or(target.usual_port());
        let redirects = self.action == Some(RoutingAction::Redirect);
        let knows = |name| findings.is_known(&format!("{at}.{name}"));
        if redirects && listen_port == target_port && knows("sourcePort") && knows("targetPort") {
            let error = Diagnostic::error(format!("{at}.action"), "this would redirect to itself");
            findings.report(error.with_help("say where to in `targetProtocol` and `targetPort`"));
        }
        let path = self.path.unwrap_or_default();
        Route {
            source,
            path_prefix: url_path::prefix(&path, &format!("{at}.path"), findings),
            target,
            redirects,
            ..Route::http(listen_port, target_port)
        }
    }
}

impl Health {
    fn lower(self, at: &str, findings: &mut Findings) -> Probe {
        let usual = Protocol::probe(self.protocol, self.port);
        let (from, to) = (self.status_code_from, self.status_code_to);
        findings.ascending(&[
            (&format!("{at}.statusCodeFrom"), from.map(u32::from)),
            (&format!("{at}.statusCodeTo"), to.map(u32::from)),
        ]);
        Probe {
            path: url_path::request(
                &self.path.unwrap_or_default(),
                &format!("{at}.path"),
                findings,
            ),
            statuses: from.zip(to).map_or(usual.statuses, |(from, to)| from..=to),
            timeout: self.timeout.map_or(usual.timeout, seconds),
            ..usual
        }
    }
}
