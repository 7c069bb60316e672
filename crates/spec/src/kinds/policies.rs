//! From scaling policies to the model's.

use std::time::Duration;

use lowtide_model::{
    Comparison, Direction, Forecast, MAX_CAPACITY, Resize, Response, ScalingPolicy, Source,
    Statistic,
};

use super::formula::given;
use super::metrics::{Measures, MetricFields};
use super::{
    ActionType, Operator, PredictiveMode, StepAction, TargetPolicy, ThresholdPolicy, elements,
    seconds,
};
use crate::diagnostic::{Diagnostic, excerpt};
use crate::findings::Findings;
use crate::path::child;

const LONGEST_WINDOW: Duration = Duration::from_hours(7 * 24);

/// What both kinds of policy have.
struct Watch {
    name: Option<String>,
    metric: MetricFields,
    source: Option<String>,
    period: u32,
    periods: Option<u32>,
    cooldown: Option<u32>,
}

impl Watch {
    fn lower(
        self,
        at: &str,
        response: Response,
        named: &Measures,
        findings: &mut Findings,
    ) -> ScalingPolicy {
        if let Some(source) = given(self.source).filter(|it| !it.eq_ignore_ascii_case("cloudWatch"))
        {
            let message = format!("metrics are read from `cloudWatch`, not `{}`", excerpt(&source));
            findings.error(child(at, "source"), message);
        }
        let (period, periods) = (seconds(self.period), self.periods.unwrap_or(1));
        if !self.period.is_multiple_of(60) {
            findings.error(child(at, "period"), "must be a multiple of 60");
        } else if period * periods > LONGEST_WINDOW {
            findings.error(child(at, "evaluationPeriods"), "the periods may cover a week at most");
        }
        ScalingPolicy {
            name: findings.label(&child(at, "policyName"), self.name).unwrap_or_default(),
            measure: named.find(at, self.metric, findings),
            period,
            periods,
            cooldown: seconds(self.cooldown.unwrap_or_default()),
            response,
        }
    }
}

impl ThresholdPolicy {
    /// None if it is switched off.
    pub(super) fn lower(
        self,
        at: &str,
        direction: Direction,
        named: &Measures,
        findings: &mut Findings,
    ) -> Option<ScalingPolicy> {
        let Self {
            adjustment,
            min_target_capacity,
            max_target_capacity,
            minimum,
            target,
            maximum,
            ..
        } = self;
        let r#type = self.action_type;
        let own = StepAction {
            r#type,
            adjustment,
            min_target_capacity,
            max_target_capacity,
            minimum,
            target,
            maximum,
        };
        let mut steps = Vec::new();
        match self.step_adjustments.filter(|steps| !steps.is_empty()) {
            None => {
                if self.threshold.is_none() {
                    findings.require(&child(at, "threshold"), &child(at, "stepAdjustments"));
                }
                if findings.is_known(&child(at, "stepAdjustments")) {
                    steps.extend(self.threshold.zip(own.lower(
                        at,
                        "actionType",
                        direction,
                        findings,
                    )));
                }
            }
            listed => {
                // The vendor's provider marks an unset threshold with -1.
                let has_threshold = self.threshold.is_some_and(|threshold| threshold != -1.0);
                if has_threshold || own.r#type.is_some() || own.implied_type().is_some() {
                    let message = "give either these, or the policy's own threshold and action";
                    findings.error(child(at, "stepAdjustments"), message);
                }
                for (at, step) in elements(&child(at, "stepAdjustments"), listed) {
                    let (threshold, action) = (step.threshold.map(f64::from), child(&at, "action"));
                    if steps.iter().any(|(other, _)| Some(*other) == threshold) {
                        findings.error(child(&at, "threshold"), "another step has this threshold");
                    }
                    let resize =
                        step.action.and_then(|it| it.lower(&action, "type", direction, findings));
                    steps.extend(threshold.zip(resize));
                }
            }
        }
        let comparison = match (self.operator, direction) {
            (Some(Operator::Above), _) => Comparison::Above,
            (Some(Operator::Below), _) => Comparison::Below,
            (Some(Operator::AtLeast), _) | (None, Direction::Out) => Comparison::AtLeast,
            (Some(Operator::AtMost), _) | (None, Direction::In) => Comparison::AtMost,
        };
        let Self { metric_name, namespace, dimensions, statistic, unit, .. } = self;
        let watch = Watch {
            name: self.policy_name,
            metric: MetricFields { metric_name, namespace, dimensions, statistic, unit },
            source: self.source,
            period: self.period.unwrap_or_default(),
            periods: self.evaluation_periods,
            cooldown: self.cooldown,
        };
        let policy =
            watch.lower(at, Response::Steps { direction, comparison, steps }, named, findings);
        (self.is_enabled != Some(false)).then_some(policy)
    }
}

impl StepAction {
    fn implied_type(&self) -> Option<ActionType> {
        let amounts = [
            (&self.adjustment, ActionType::Adjustment),
            (&self.min_target_capacity, ActionType::SetMinTarget),
            (&self.max_target_capacity, ActionType::SetMaxTarget),
            (&self.minimum, ActionType::UpdateCapacity),
            (&self.target, ActionType::UpdateCapacity),
            (&self.maximum, ActionType::UpdateCapacity),
        ];
        amounts.into_iter().find(|(amount, _)| given((*amount).clone()).is_some()).map(|(_, it)| it)
    }

    fn lower(
        self,
        at: &str,
        type_name: &str,
        direction: Direction,
        findings: &mut Findings,
    ) -> Option<Resize> {
        use ActionType::{Adjustment, Percentage, SetMaxTarget, SetMinTarget, UpdateCapacity};
        let kind = self.r#type.or(self.implied_type()).unwrap_or(Adjustment);
        let mut amount = |name: &str, text: Option<String>, is_used: bool| {
            let (at, text) = (child(at, name), given(text));
            if !is_used {
                text.inspect(|_| findings.note(&at, "has no effect on this type of action"));
                return None;
            }
            let amount = findings.expression(&at, text, &[Resize::CAPACITY, Resize::VALUE])?;
            if amount.variables().is_empty() && amount.evaluate(&[]).is_none_or(|it| it < 0.0) {
                findings.error(
                    at,
                    "expected an amount of 0 or more: the policy's list gives the direction",
                );
            }
            Some(amount)
        };
        let by = amount("adjustment", self.adjustment, matches!(kind, Adjustment | Percentage));
        let at_least = amount("minTargetCapacity", self.min_target_capacity, kind == SetMinTarget);
        let at_most = amount("maxTargetCapacity", self.max_target_capacity, kind == SetMaxTarget);
        let min = amount("minimum", self.minimum, kind == UpdateCapacity);
        let target = amount("target", self.target, kind == UpdateCapacity);
        let max = amount("maximum", self.maximum, kind == UpdateCapacity);
        if let (SetMinTarget, Direction::In) | (SetMaxTarget, Direction::Out) = (kind, direction) {
            let message = "`setMinTarget` is for scaling up, and `setMaxTarget` for scaling down";
            findings.error(child(at, type_name), message);
        }
        let (needed, resize) = match kind {
            Adjustment => ("adjustment", by.map(|by| Resize::By(direction, by))),
            Percentage => ("adjustment", by.map(|by| Resize::ByPercent(direction, by))),
            SetMinTarget => ("minTargetCapacity", at_least.map(Resize::AtLeast)),
            SetMaxTarget => ("maxTargetCapacity", at_most.map(Resize::AtMost)),
            UpdateCapacity => {
                let any = min.is_some() || target.is_some() || max.is_some();
                ("target", any.then_some(Resize::To { min, target, max }))
            }
        };
        if resize.is_none() {
            findings.require(&child(at, needed), at);
        }
        resize
    }
}

impl TargetPolicy {
    /// `usual_period` is how often the machines report, in seconds.
    pub(super) fn lower(
        self,
        at: &str,
        usual_period: u32,
        named: &Measures,
        findings: &mut Findings,
    ) -> ScalingPolicy {
        let level = self.target.unwrap_or(1.0);
        if level <= 0.0 {
            findings.error(child(at, "target"), "must be more than 0");
        }
        let most = child(at, "maxCapacityPerScale");
        let response = Response::Track {
            level,
            most_added: findings.whole(&most, self.max_capacity_per_scale, 1..=MAX_CAPACITY),
            forecast: self.predictive_mode.map(|mode| match mode {
                PredictiveMode::Scale => Forecast::Scale,
                PredictiveMode::Report => Forecast::Report,
            }),
        };
        let Self { metric_name, namespace, dimensions, statistic, unit, .. } = self;
        let watch = Watch {
            name: self.policy_name,
            metric: MetricFields { metric_name, namespace, dimensions, statistic, unit },
            source: self.source,
            period: self.period.unwrap_or(usual_period),
            periods: self.evaluation_periods,
            cooldown: self.cooldown,
        };
        let policy = watch.lower(at, response, named, findings);
        if let Source::Metric(metric) = &policy.measure.source
            && metric.machine_dimension.is_some()
            && matches!(metric.statistic, Statistic::Sum | Statistic::Count)
        {
            let message = "a sum over the fleet's machines does not fall as it grows, so it would grow without end";
            findings.report(
                Diagnostic::error(child(at, "statistic"), message).with_help("use `average`"),
            );
        }
        policy
    }
}
