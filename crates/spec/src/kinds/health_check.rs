//! `spotinst:HealthCheck`

use lowtide_model::{Probe, ProbeProtocol, ResourceId};

use super::{seconds, url_path};
use crate::findings::Findings;
use crate::kind::{Definition, IdStyle, Resource, Role};
use crate::lowered::Lowered;
use crate::schema::declare::{choices, properties};
use crate::schema::{Support, Verdict};

properties! {
    /// A probe of each machine of a fleet. A machine that fails it gets no traffic, and is replaced.
    pub struct HealthCheck {
        /// What tables call the health check.
        name: String,
        /// The id of the fleet.
        resource_id: String => required().refers(),
        /// The probe.
        check: Check => required(),
    }

    /// A probe of a machine.
    pub struct Check {
        /// `http` and `https` pass on a status from 200 to 399, and `tcp` on an accepted connection.
        protocol: Protocol => default("http"),
        /// The machine's port.
        port: u16 => required(),
        /// The path to ask for, `/` if unset. Of a whole URL, only the path and the query are used.
        endpoint: String,
        /// An older name of `endpoint`.
        end_point: String,
        /// Seconds between probes.
        interval: u32 => default(10).range(1, 3600),
        /// Seconds to wait for an answer, 5 if unset.
        timeout: u32 => range(1, 3600),
        /// An older name of `timeout`.
        time_out: u32 => range(1, 3600),
        /// Passes in a row that make a machine healthy.
        healthy: u32 => default(1).range(1, 100),
        /// Failures in a row that make a healthy machine unhealthy.
        unhealthy: u32 => default(2).range(1, 100),
    }
}

choices! {
    /// What is spoken on a port.
    pub enum Protocol {
        /// Plain HTTP.
        Http = "http",
        /// HTTP over TLS.
        Https = "https",
        /// Anything over TCP.
        Tcp = "tcp",
    }
}

impl Protocol {
    /// A probe of this protocol, with the usual settings.
    pub(super) fn probe(protocol: Option<Self>, port: Option<u16>) -> Probe {
        let protocol = match protocol {
            None | Some(Self::Http) => ProbeProtocol::Http,
            Some(Self::Https) => ProbeProtocol::Https,
            Some(Self::Tcp) => ProbeProtocol::Tcp,
        };
        Probe { protocol, ..Probe::tcp(port.unwrap_or_default()) }
    }
}

impl Resource for HealthCheck {
    const TOKEN: &'static str = "spotinst:index/healthCheck:HealthCheck";
}

impl Definition for HealthCheck {
    const ID_STYLE: IdStyle = IdStyle::Prefixed("hc");
    const ROLE: Role = Role::Attachment;
    const VERDICTS: &'static [Verdict] = &[(
        Support::Noted("the server probes machines itself, with no proxy between"),
        &["proxyAddress", "proxyPort"],
    )];

    fn lower(self, _: ResourceId, findings: &mut Findings) -> Lowered {
        findings.label("name", self.name);
        let check = self.check.unwrap_or_default();
        let usual = Protocol::probe(check.protocol, check.port);
        let timeout =
            either(("check.timeout", check.timeout), ("check.timeOut", check.time_out), findings);
        let endpoint = either(
            ("check.endpoint", check.endpoint),
            ("check.endPoint", check.end_point),
            findings,
        );
        let probe = Probe {
            path: endpoint
                .map_or(usual.path, |(at, text)| path_of(&text, at, usual.protocol, findings)),
            interval: check.interval.map_or(usual.interval, seconds),
            timeout: timeout.map_or(usual.timeout, |(_, timeout)| seconds(timeout)),
            healthy_after: check.healthy.unwrap_or(usual.healthy_after),
            unhealthy_after: check.unhealthy.unwrap_or(usual.unhealthy_after),
            ..usual
        };
        Lowered::HealthCheck { fleet: ResourceId::new(self.resource_id.unwrap_or_default()), probe }
    }
}

/// The value of a property that has two names, with the path where it was found.
fn either<'a, T: PartialEq>(
    (path, value): (&'a str, Option<T>),
    (older_path, older): (&'a str, Option<T>),
    findings: &mut Findings,
) -> Option<(&'a str, T)> {
    if value.is_some() && older.is_some() && value != older {
        findings
            .error(older_path, format!("this is an older name of `{path}`, and the two differ"));
    }
    value.map(|value| (path, value)).or(older.map(|older| (older_path, older)))
}

fn path_of(endpoint: &str, at: &str, protocol: ProbeProtocol, findings: &mut Findings) -> String {
    if protocol == ProbeProtocol::Tcp {
        findings.note(at, "has no effect: a TCP probe only connects");
    }
    let url = endpoint.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?']));
    let Some((_, rest)) = url else { return url_path::request(endpoint, at, findings) };
    findings.note(at, "only the path is used: each machine is asked at its own address");
    url_path::request(rest.find(['/', '?']).map_or("", |start| &rest[start..]), at, findings)
}
