//! CloudWatch metrics, and the expressions that are made of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use lowtide_model::{Measure, Metric, Source, Statistic};

use super::elements;
use super::formula::given;
use crate::diagnostic::{Diagnostic, excerpt};
use crate::findings::Findings;
use crate::path::child;
use crate::schema::declare::properties;

const MAX_NAMED: usize = 50;
/// The metrics and expressions in one expression, each as often as it is reached.
const MAX_PARTS: usize = 100;
// CloudWatch's own limits. It fails a whole call for one query that breaks them.
const MAX_DIMENSIONS: usize = 30;
const MAX_NAME: usize = 255;
const MAX_VALUE: usize = 1024;
const MACHINE: &str = "InstanceId";

const SIZES: [&str; 10] = [
    "Bytes",
    "Kilobytes",
    "Megabytes",
    "Gigabytes",
    "Terabytes",
    "Bits",
    "Kilobits",
    "Megabits",
    "Gigabits",
    "Terabits",
];
const OTHER_UNITS: [&str; 6] =
    ["Seconds", "Microseconds", "Milliseconds", "Percent", "Count", "Count/Second"];

properties! {
    /// Metrics and expressions over them, which a policy's `metricName` may name.
    pub struct MultipleMetrics {
        /// The metrics.
        metrics: Vec<NamedMetric>,
        /// The expressions.
        expressions: Vec<NamedExpression>,
    }

    /// A metric with a name of its own.
    pub struct NamedMetric {
        /// What expressions and policies call it.
        name: String => required(),
        /// Its name in CloudWatch.
        metric_name: String => required(),
        /// Its namespace in CloudWatch.
        namespace: String => required(),
        /// Its dimensions. Under `AWS/EC2`, none means the fleet's machines.
        dimensions: Vec<Dimension>,
        /// `average` if unset, or `sum`, `sampleCount`, `minimum` or `maximum`.
        statistic: String,
        /// A percentile such as `p99.5`, in the place of `statistic`.
        extended_statistic: String,
        /// Only measurements in this unit count. Unset or `none`, all do.
        unit: String,
    }

    /// An expression with a name.
    pub struct NamedExpression {
        /// What later expressions and policies call it.
        name: String => required(),
        /// Arithmetic over the metrics and the earlier expressions, such as `errors / requests * 100`.
        expression: String => required(),
    }

    /// Narrows a metric.
    pub struct Dimension {
        /// Its name.
        name: String => required(),
        /// Its value. Only `InstanceId` may have none, and then stands for each of the fleet's machines.
        value: String,
    }
}

/// The properties that name a metric, wherever they stand.
pub(super) struct MetricFields {
    pub(super) metric_name: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) dimensions: Option<Vec<Dimension>>,
    pub(super) statistic: Option<String>,
    pub(super) unit: Option<String>,
}

/// The content of `multipleMetrics`, each with its number of parts.
#[derive(Default)]
pub(super) struct Measures(BTreeMap<String, (Arc<Measure>, usize)>);

impl Measures {
    /// The measure that a policy names: one of these, or else a metric of its own.
    pub(super) fn find(
        &self,
        at: &str,
        fields: MetricFields,
        findings: &mut Findings,
    ) -> Arc<Measure> {
        let name = given(fields.metric_name.clone()).unwrap_or_default();
        if let Some((measure, _)) = self.0.get(&name) {
            return measure.clone();
        }
        if given(fields.namespace.clone()).is_none() && findings.is_known(&child(at, "namespace")) {
            findings.require(&child(at, "namespace"), "multipleMetrics");
        }
        Arc::new(Measure { name, source: Source::Metric(fields.lower(at, findings).into()) })
    }

    fn add(&mut self, at: &str, name: Option<String>, source: Source, findings: &mut Findings) {
        let at = child(at, "name");
        let Some(name) = findings.label(&at, name) else { return };
        let parts = match &source {
            Source::Metric(_) => 1,
            Source::Formula(_, inputs) => {
                1 + inputs.iter().filter_map(|it| Some(self.0.get(&it.name)?.1)).sum::<usize>()
            }
        };
        if self.0.contains_key(&name) {
            findings.error(at, format!("`{}` is the name of something else", excerpt(&name)));
        } else if parts > MAX_PARTS || self.0.len() >= MAX_NAMED {
            let message = format!(
                "there may be {MAX_NAMED} metrics and expressions, and one may have {MAX_PARTS} parts"
            );
            findings.reject(Diagnostic::error(at, message));
        } else {
            self.0.insert(name.clone(), (Arc::new(Measure { name, source }), parts));
        }
    }
}

impl MultipleMetrics {
    pub(super) fn lower(self, findings: &mut Findings) -> Measures {
        let mut measures = Measures::default();
        for (at, named) in elements("multipleMetrics.metrics", self.metrics) {
            let NamedMetric { name, metric_name, namespace, dimensions, statistic, unit, .. } =
                named;
            let percentile = given(named.extended_statistic);
            let statistic = statistic.filter(|_| percentile.is_none());
            let fields = MetricFields { metric_name, namespace, dimensions, statistic, unit };
            let mut metric = fields.lower(&at, findings);
            if percentile.is_some() {
                metric.statistic =
                    self::statistic(&child(&at, "extendedStatistic"), percentile, findings);
            }
            measures.add(&at, name, Source::Metric(metric.into()), findings);
        }
        for (at, named) in elements("multipleMetrics.expressions", self.expressions) {
            let path = child(&at, "expression");
            if !findings.is_known("multipleMetrics") {
                break;
            }
            let names: Vec<_> = measures.0.keys().map(String::as_str).collect();
            let Some(formula) = findings.expression(&path, named.expression, &names) else {
                findings.require(&path, &path);
                break;
            };
            let inputs =
                formula.variables().iter().filter_map(|it| Some(measures.0.get(it)?.0.clone()));
            let inputs = inputs.collect();
            measures.add(&at, named.name, Source::Formula(formula, inputs), findings);
        }
        measures
    }
}

impl MetricFields {
    fn lower(self, at: &str, findings: &mut Findings) -> Metric {
        let namespace = text(&child(at, "namespace"), self.namespace, MAX_NAME, findings);
        if namespace.starts_with(':') {
            findings.error(child(at, "namespace"), "a namespace cannot begin with a colon");
        }
        let (mut dimensions, mut by_machine) = (BTreeMap::new(), false);
        for (at, dimension) in elements(&child(at, "dimensions"), self.dimensions) {
            let name = text(&child(&at, "name"), dimension.name, MAX_NAME, findings);
            if name == MACHINE && given(dimension.value.clone()).is_none() {
                by_machine = true;
            } else {
                let value = text(&child(&at, "value"), dimension.value, MAX_VALUE, findings);
                if dimensions.insert(name, value).is_some() {
                    findings.error(child(&at, "name"), "this dimension is given twice");
                }
            }
        }
        by_machine |= dimensions.is_empty() && namespace == "AWS/EC2";
        by_machine &= !dimensions.contains_key(MACHINE);
        if dimensions.len() + usize::from(by_machine) > MAX_DIMENSIONS {
            let message = format!("a metric has {MAX_DIMENSIONS} dimensions at most");
            findings.error(child(at, "dimensions"), message);
        }
        Metric {
            name: text(&child(at, "metricName"), self.metric_name, MAX_NAME, findings),
            namespace,
            dimensions,
            machine_dimension: by_machine.then(|| MACHINE.into()),
            statistic: statistic(&child(at, "statistic"), self.statistic, findings),
            unit: unit(&child(at, "unit"), self.unit, findings),
        }
    }
}

fn text(at: &str, text: Option<String>, most: usize, findings: &mut Findings) -> String {
    let text = given(text).unwrap_or_default();
    if !(1..=most).contains(&text.len()) || !text.bytes().all(|c| (b' '..=b'~').contains(&c)) {
        findings.error(at, format!("expected 1 to {most} printable ASCII characters"));
    }
    text
}

fn statistic(at: &str, text: Option<String>, findings: &mut Findings) -> Statistic {
    let text = given(text).unwrap_or_default();
    let word = text.to_ascii_lowercase();
    let percentile = word.strip_prefix('p').and_then(|number| number.parse::<f64>().ok());
    match (word.as_str(), percentile) {
        ("" | "average", _) => Statistic::Average,
        ("sum", _) => Statistic::Sum,
        ("samplecount", _) => Statistic::Count,
        ("minimum", _) => Statistic::Minimum,
        ("maximum", _) => Statistic::Maximum,
        (_, Some(percent @ 0.0..=100.0)) => Statistic::Percentile((percent * 100.0).round() as u16),
        _ => {
            let known = "`average`, `sum`, `sampleCount`, `minimum`, `maximum` or a percentile such as `p95`";
            findings.error(at, format!("expected {known}, found `{}`", excerpt(&text)));
            Statistic::Average
        }
    }
}

fn unit(at: &str, text: Option<String>, findings: &mut Findings) -> Option<String> {
    let text = given(text).filter(|text| !text.eq_ignore_ascii_case("none"))?;
    let rates = SIZES.map(|size| format!("{size}/Second"));
    let mut units = SIZES.into_iter().chain(OTHER_UNITS).chain(rates.iter().map(String::as_str));
    let unit = units.find(|unit| unit.eq_ignore_ascii_case(&text)).map(str::to_owned);
    if unit.is_none() {
        let fault = Diagnostic::error(at, format!("CloudWatch has no unit `{}`", excerpt(&text)));
        findings.report(
            fault.with_help("use one such as `percent`, `count`, `bytes/second` or `none`"),
        );
    }
    unit
}
