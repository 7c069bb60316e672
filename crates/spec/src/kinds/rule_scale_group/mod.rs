//! `harness:autostopping:RuleScaleGroup`

mod lower;

use super::Protocol;
use super::elastigroup::MAX_CAPACITY;
use crate::schema::declare::{choices, properties};

properties! {
    /// A rule: it puts a fleet to sleep when no request has come for a while, and wakes it on the next one.
    pub struct RuleScaleGroup {
        /// What tables and events call the rule.
        name: String,
        /// The cloud that the fleet is on: `local`, or the name of a linked cloud.
        cloud_connector_id: String => required(),
        /// The fleet, and the capacity that it wakes to.
        scale_group: ScaleGroup => required(),
        /// Minutes without a request before the fleet sleeps. It may be a fraction.
        idle_time_mins: f64 => default(15).range(0.001, 525_600),
        /// Whether to only record each stop that the rule would make.
        dry_run: bool => default(false),
        /// The rules whose targets this one needs. They wake before it, and sleep after it.
        depends: Vec<Dependency>,
        /// The host names that the routings answer to. Unset, any that no other rule on the port names.
        custom_domains: Vec<String>,
        /// How HTTP requests reach the fleet. The name is a plural, and has nothing to do with TLS.
        https: Vec<Http>,
    }

    /// A rule that another needs.
    pub struct Dependency {
        /// Its id.
        rule_id: u32 => required(),
        /// Seconds for which it must have been awake before the other's target is started.
        delay_in_sec: u32 => default(5).range(0, 3600),
    }

    /// The fleet of a rule.
    pub struct ScaleGroup {
        /// The id of the fleet. A fleet has one rule at most.
        id: String => required().refers(),
        /// The capacity that the fleet wakes to.
        desired: u32 => required().range(1, MAX_CAPACITY),
        /// The least capacity while awake.
        min: u32 => default(0).range(0, MAX_CAPACITY),
        /// The most capacity while awake. Unset, `desired`.
        max: u32 => range(1, MAX_CAPACITY),
        /// The capacity that is on-demand while awake.
        on_demand: u32 => default(0).range(0, MAX_CAPACITY),
    }

    /// HTTP through one proxy.
    pub struct Http {
        /// The proxy: `builtin` is the server's own.
        proxy_id: String => required(),
        /// The ports to listen on, and where each leads.
        routings: Vec<Routing>,
        /// What a machine must pass before it gets a request. Unset, each target port must accept a connection.
        healths: Vec<Health>,
    }

    /// From a port of the proxy to a port of the machines.
    pub struct Routing {
        /// What callers speak: `http`, or `https` with a certificate from `lowtide:Options`.
        source_protocol: Protocol => default("http"),
        /// The proxy's port. Unset, 80 for `http` and 443 for `https`.
        source_port: u16,
        /// What the machines speak: `http` or `https`.
        target_protocol: Protocol => default("http"),
        /// The machines' port. Unset, 80 for `http` and 443 for `https`.
        target_port: u16,
        /// The leading path segments that a request must have. The longest match wins.
        path: String => default("/"),
        /// What is done with a request: `forward`, or `redirect` to the target's protocol and port on the same host.
        action: RoutingAction => default("forward"),
    }

    /// A probe that tells when a machine is ready for requests.
    pub struct Health {
        /// `http` and `https` pass on an accepted status, and `tcp` on an accepted connection.
        protocol: Protocol => default("http"),
        /// The machine's port.
        port: u16 => required(),
        /// The path to ask for.
        path: String => default("/"),
        /// Seconds to wait for an answer.
        timeout: u32 => default(5).range(1, 3600),
        /// The lowest accepted status.
        status_code_from: u16 => default(200).range(100, 599),
        /// The highest accepted status.
        status_code_to: u16 => default(399).range(100, 599),
    }
}

choices! {
    /// What a routing does with a request.
    pub enum RoutingAction {
        /// Passes it to a machine.
        Forward = "forward",
        /// Sends the caller to another protocol and port.
        Redirect = "redirect",
    }
}

impl Dependency {
    fn lower(self) -> lowtide_model::Need {
        lowtide_model::Need {
            rule: lowtide_model::ResourceId::new(self.rule_id.unwrap_or_default().to_string()),
            delay: super::seconds(self.delay_in_sec.unwrap_or_default()),
        }
    }
}
