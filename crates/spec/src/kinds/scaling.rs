//! The properties of scaling policies.

use super::{DAY_SECONDS, Dimension};
use crate::schema::declare::{choices, properties};

properties! {
    /// Changes the capacity while a metric is past a threshold.
    pub struct ThresholdPolicy {
        /// What events call the policy.
        policy_name: String => required(),
        /// Whether it is followed.
        is_enabled: bool => default(true),
        /// The metric's name in CloudWatch, or a name from `multipleMetrics`.
        metric_name: String => required(),
        /// The metric's namespace. A name from `multipleMetrics` needs none.
        namespace: String,
        /// The metric's dimensions. Under `AWS/EC2`, none means the fleet's machines.
        dimensions: Vec<Dimension>,
        /// `average` if unset, or `sum`, `sampleCount`, `minimum`, `maximum` or a percentile such as `p95`.
        statistic: String,
        /// Only measurements in this unit count. Unset or `none`, all do.
        unit: String,
        /// Where the metric is kept: `cloudWatch`. The vendor's own `spectrum` is refused.
        source: String,
        /// Seconds that one value covers, in whole minutes.
        period: u32 => default(300).range(60, DAY_SECONDS),
        /// How many values in a row must be past the threshold.
        evaluation_periods: u32 => default(1).range(1, 1440),
        /// Seconds after this policy's change in which no policy makes another. Shrinking never holds growth up.
        cooldown: u32 => default(300).range(0, DAY_SECONDS),
        /// How the metric is compared with the threshold. Unset, `gte` to scale up and `lte` to scale down.
        operator: Operator,
        /// What the metric is compared with.
        threshold: f64,
        /// Several thresholds, each with its action, in the place of `threshold`. The furthest that is passed counts.
        step_adjustments: Vec<StepAdjustment>,
        /// What is done. Unset, it follows from the amounts that are given.
        action_type: ActionType,
        /// The capacity, or the percentage, to add or remove. Like every amount here, it may be an expression of `currCapacity` and `value`.
        adjustment: String,
        /// For `setMinTarget`: what the target is raised to.
        min_target_capacity: String,
        /// For `setMaxTarget`: what the target is lowered to.
        max_target_capacity: String,
        /// For `updateCapacity`: the new least capacity.
        minimum: String,
        /// For `updateCapacity`: the new target.
        target: String,
        /// For `updateCapacity`: the new most capacity.
        maximum: String,
    }

    /// One threshold of several.
    pub struct StepAdjustment {
        /// What the metric is compared with.
        threshold: i32 => required(),
        /// What is done.
        action: StepAction => required(),
    }

    /// What a step does.
    pub struct StepAction {
        /// Which of the amounts count.
        r#type: ActionType => required(),
        /// The capacity, or the percentage, to add or remove.
        adjustment: String,
        /// For `setMinTarget`: what the target is raised to.
        min_target_capacity: String,
        /// For `setMaxTarget`: what the target is lowered to.
        max_target_capacity: String,
        /// For `updateCapacity`: the new least capacity.
        minimum: String,
        /// For `updateCapacity`: the new target.
        target: String,
        /// For `updateCapacity`: the new most capacity.
        maximum: String,
    }

    /// Keeps a metric near a value. The metric must fall in proportion as capacity grows.
    pub struct TargetPolicy {
        /// What events call the policy.
        policy_name: String => required(),
        /// The value to keep the metric at.
        target: f64 => required(),
        /// The metric's name in CloudWatch, or a name from `multipleMetrics`.
        metric_name: String => required(),
        /// The metric's namespace. A name from `multipleMetrics` needs none.
        namespace: String,
        /// The metric's dimensions. Under `AWS/EC2`, none means the fleet's machines.
        dimensions: Vec<Dimension>,
        /// `average` if unset, or `sum`, `sampleCount`, `minimum`, `maximum` or a percentile such as `p95`.
        statistic: String,
        /// Only measurements in this unit count. Unset or `none`, all do.
        unit: String,
        /// Where the metric is kept: `cloudWatch`. The vendor's own `spectrum` is refused.
        source: String,
        /// Seconds that one value covers, in whole minutes. Unset, 60 with `enableMonitoring` and else 300.
        period: u32 => range(60, DAY_SECONDS),
        /// How many values in a row must be off the target.
        evaluation_periods: u32 => default(1).range(1, 1440),
        /// Seconds after this policy's change in which no policy makes another. Shrinking never holds growth up.
        cooldown: u32 => default(300).range(0, DAY_SECONDS),
        /// The most capacity that is added at once.
        max_capacity_per_scale: String,
        /// Whether the need is forecast from earlier days, and whether capacity is added ahead of it.
        predictive_mode: PredictiveMode,
    }
}

choices! {
    /// How a metric is compared with a threshold.
    pub enum Operator {
        /// Greater.
        Above = "gt",
        /// Greater or equal.
        AtLeast = "gte",
        /// Less.
        Below = "lt",
        /// Less or equal.
        AtMost = "lte",
    }

    /// What a policy does.
    pub enum ActionType {
        /// Adds or removes capacity.
        Adjustment = "adjustment",
        /// Adds or removes a share of the target.
        Percentage = "percentageAdjustment",
        /// Raises the target.
        SetMinTarget = "setMinTarget",
        /// Lowers the target.
        SetMaxTarget = "setMaxTarget",
        /// Sets the target and its bounds.
        UpdateCapacity = "updateCapacity",
    }

    /// What becomes of a forecast.
    pub enum PredictiveMode {
        /// The target is raised to it.
        Scale = "FORECAST_AND_SCALE",
        /// It is only reported.
        Report = "FORECAST_ONLY",
    }
}
