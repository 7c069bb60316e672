//! How a fleet's capacity follows metrics.

use std::{fmt, sync::Arc, time::Duration};

use crate::{Expression, Metric};

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingPolicy {
    pub name: String,
    pub measure: Arc<Measure>,
    pub period: Duration,
    /// How many periods in a row must agree.
    pub periods: u32,
    pub cooldown: Duration,
    pub response: Response,
}

/// A number for each period, under the name that reasons give it.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub name: String,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Metric(Arc<Metric>),
    /// With a measure for each of its variables.
    Formula(Expression, Vec<Arc<Measure>>),
}

impl Measure {
    /// The metrics that it is made of, each as often as it is used.
    pub fn metrics(&self) -> Vec<&Arc<Metric>> {
        match &self.source {
            Source::Metric(metric) => vec![metric],
            Source::Formula(_, inputs) => inputs.iter().flat_map(|it| it.metrics()).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// Of the thresholds that are breached, the furthest gives its change.
    Steps { direction: Direction, comparison: Comparison, steps: Vec<(f64, Resize)> },
    /// Keeps a measure that falls as capacity grows at `level`.
    Track { level: f64, most_added: Option<u32>, forecast: Option<Forecast> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Out,
    In,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Above,
    AtLeast,
    Below,
    AtMost,
}

impl Comparison {
    pub fn holds(self, value: f64, threshold: f64) -> bool {
        match self {
            Self::Above => value > threshold,
            Self::AtLeast => value >= threshold,
            Self::Below => value < threshold,
            Self::AtMost => value <= threshold,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Above => "above",
            Self::AtLeast => "at least",
            Self::Below => "below",
            Self::AtMost => "at most",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forecast {
    Report,
    Scale,
}

/// A change of capacity. Its amounts may use [`Resize::CAPACITY`] and [`Resize::VALUE`].
#[derive(Clone, Debug, PartialEq)]
pub enum Resize {
    By(Direction, Expression),
    ByPercent(Direction, Expression),
    AtLeast(Expression),
    AtMost(Expression),
    To { min: Option<Expression>, target: Option<Expression>, max: Option<Expression> },
}

impl Resize {
    /// The target before the change.
    pub const CAPACITY: &str = "currCapacity";
    /// The measure's newest value.
    pub const VALUE: &str = "value";
}

impl fmt::Display for Resize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = |direction| if direction == Direction::Out { "add" } else { "remove" };
        match self {
            Self::By(direction, amount) => write!(f, "{} {amount}", verb(*direction)),
            Self::ByPercent(direction, amount) => write!(f, "{} {amount}%", verb(*direction)),
            Self::AtLeast(amount) => write!(f, "keep at least {amount}"),
            Self::AtMost(amount) => write!(f, "keep at most {amount}"),
            Self::To { min, target, max } => {
                let parts = [("minimum", min), ("target", target), ("maximum", max)].into_iter();
                let parts = parts.filter_map(|(name, it)| Some(format!("{name} {}", it.as_ref()?)));
                write!(f, "set {}", parts.collect::<Vec<_>>().join(", "))
            }
        }
    }
}
