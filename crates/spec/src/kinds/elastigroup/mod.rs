//! `spotinst:aws:Elastigroup`

mod lower;
mod roll;
mod verdicts;

pub use roll::{FailureAction, OnFailure, RollAction, RollConfig, RollStrategy, UpdatePolicy};

use super::DAY_SECONDS;
use crate::schema::declare::{choices, properties};

/// The most capacity of one fleet.
pub(super) const MAX_CAPACITY: u32 = 100_000;

properties! {
    /// A fleet: it keeps a number of machines healthy, on spot where it can and on-demand where it must.
    pub struct Elastigroup {
        /// What tables and events call the fleet.
        name: String,
        /// A label for people.
        description: String => noted("it is a label for people, and is only kept with the resource"),
        /// Where the machines run. `local` makes them processes on the server's host.
        region: String => required().replaces().lowercase(),

        /// The least capacity.
        min_size: u32 => default(0).range(0, MAX_CAPACITY),
        /// The most capacity, replacements under way aside. Unset, it is `desiredCapacity` or else `minSize`.
        max_size: u32 => range(0, MAX_CAPACITY),
        /// The capacity to keep. It is applied only when this value changes; a fleet without one starts at `minSize`.
        desired_capacity: u32 => range(0, MAX_CAPACITY),
        /// Whether capacity counts machines or their weights.
        capacity_unit: CapacityUnit => default("instance"),
        /// The weights under `capacityUnit: weight`. A type that is not listed weighs its number of vCPUs.
        instance_types_weights: Vec<InstanceTypeWeight>,

        /// The types that may be bought as spot. Unset, any type.
        instance_types_spots: Vec<String>,
        /// The spot types to use while they can be had.
        instance_types_preferred_spots: Vec<String>,
        /// The type to buy on-demand. With `onDemandTypes` unset too, any of the spot types.
        instance_types_ondemand: String,
        /// Further types that may be bought on-demand.
        on_demand_types: Vec<String>,
        /// The zones that may be used. Unset, every zone.
        availability_zones: Vec<String>,
        /// The zones to use while they have capacity.
        preferred_availability_zones: Vec<String>,

        /// How price is weighed against availability.
        orientation: Orientation => default("balanced"),
        /// The share of capacity to run on spot. Fractions round towards on-demand.
        spot_percentage: u8 => default(100).range(0, 100),
        /// The capacity that is always on-demand. It takes the place of `spotPercentage`.
        ondemand_count: u32 => range(0, MAX_CAPACITY),
        /// Whether to buy on-demand when spot cannot be had.
        fallback_to_ondemand: bool => default(true),
        /// When machines bought as a fallback are exchanged for spot. Unset, at any time.
        revert_to_spot: RevertToSpot,
        /// The share of capacity that may be replaced by choice at one time, and always one machine at least.
        max_replacements_percentage: u8 => default(34).range(1, 100),
        /// Which machine goes first when the fleet shrinks. One entry at most.
        scaling_strategies: Vec<ScalingStrategy>,
        /// Seconds from a machine's last new request to its termination.
        draining_timeout: u32 => default(120).range(0, DAY_SECONDS),

        /// What judges a machine's health. Under `HCS`, or unset, one that fails the fleet's health checks is replaced. Under `EC2` or `NONE` it only gets no traffic. The other types are refused.
        health_check_type: HealthCheckType,
        /// Seconds after its launch in which a machine is not replaced for its health.
        health_check_grace_period: u32 => default(300).range(0, DAY_SECONDS),
        /// Seconds that a machine that has been healthy may fail before it is replaced.
        health_check_unhealthy_duration_before_replacement: u32 => default(0).range(0, DAY_SECONDS),
        /// Whether unhealthy machines are replaced.
        auto_healing: bool => default(true),

        /// The script that each machine runs, plain or in base64. On the local cloud it is the machine, and finds its address in `LOWTIDE_MACHINE_IP`.
        user_data: String,
        /// Labels for the machines.
        tags: Vec<Tag> => noted("local machines carry no tags, so they are only kept with the resource"),
        /// What happens to running machines when `userData` changes. Unset, only new machines get the change.
        update_policy: UpdatePolicy,

        /// The healthy capacity that a Pulumi create or update waits for.
        wait_for_capacity: u32 => range(0, MAX_CAPACITY),
        /// Seconds to wait for `waitForCapacity`. With 0 there is no wait.
        wait_for_capacity_timeout: u32 => default(300).range(0, DAY_SECONDS),
    }

    /// How much capacity a machine type supplies.
    pub struct InstanceTypeWeight {
        /// The machine type.
        instance_type: String => required(),
        /// The capacity that one such machine counts for.
        weight: u32 => required().range(1, MAX_CAPACITY),
    }

    /// When machines bought as a fallback are exchanged for spot.
    pub struct RevertToSpot {
        /// At any time, never, or within `timeWindows`.
        perform_at: PerformAt => required(),
        /// Weekly windows such as `Fri:22:00-Mon:06:00`, in UTC unless a `lowtide:Options` gives a time zone.
        time_windows: Vec<String>,
    }

    /// How the fleet shrinks.
    pub struct ScalingStrategy {
        /// Which of two otherwise equal machines goes first. By default, the older.
        termination_policy: TerminationPolicy => default("default"),
    }

    /// A label.
    pub struct Tag {
        /// Its name.
        key: String,
        /// Its value.
        value: String,
    }
}

choices! {
    /// What capacity counts.
    pub enum CapacityUnit {
        /// Machines.
        Instance = "instance",
        /// The weights of the machines.
        Weight = "weight",
    }

    /// How price is weighed against availability.
    pub enum Orientation {
        /// Both count.
        Balanced = "balanced",
        /// Price counts for more.
        Cost = "costOriented",
        /// Availability counts for more.
        Availability = "availabilityOriented",
        /// Every zone gets the same number of machines.
        EqualZones = "equalAzDistribution",
        /// Only price counts.
        Cheapest = "cheapest",
    }

    /// When a fleet returns to spot.
    pub enum PerformAt {
        /// At any time.
        Always = "always",
        /// Not by itself.
        Never = "never",
        /// Within its windows.
        TimeWindow = "timeWindow",
    }

    /// Which of two otherwise equal machines goes first.
    pub enum TerminationPolicy {
        /// The older.
        Default = "default",
        /// The older.
        Oldest = "oldestInstance",
        /// The newer.
        Newest = "newestInstance",
    }

    /// What judges a machine's health.
    pub enum HealthCheckType {
        /// The fleet's health checks.
        HealthChecks = "HCS",
        /// Only whether the machine runs.
        Ec2 = "EC2",
        /// Nothing.
        None = "NONE",
        /// A classic load balancer. Refused.
        Elb = "ELB",
        /// A load balancer's target group. Refused.
        TargetGroup = "TARGET_GROUP",
        /// Kubernetes. Refused.
        KubernetesNode = "K8S_NODE",
        /// ECS. Refused.
        EcsInstance = "ECS_CLUSTER_INSTANCE",
        /// Nomad. Refused.
        NomadNode = "NOMAD_NODE",
    }
}
