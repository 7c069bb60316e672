//! Labels and taints, and the ways to select and tolerate them.

use std::{collections::BTreeMap, fmt};

use smol_str::SmolStr;

pub type Labels = BTreeMap<SmolStr, SmolStr>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LabelTest {
    In(Vec<SmolStr>),
    /// Also met where the label is absent.
    NotIn(Vec<SmolStr>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: SmolStr,
    pub test: LabelTest,
}

impl Requirement {
    pub fn equals(key: &str, value: &str) -> Self {
        Self { key: key.into(), test: LabelTest::In(vec![value.into()]) }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            LabelTest::In(values) => value.is_some_and(|value| values.contains(value)),
            LabelTest::NotIn(values) => !value.is_some_and(|value| values.contains(value)),
            LabelTest::Exists => value.is_some(),
            LabelTest::Absent => value.is_none(),
            LabelTest::Above(bound) => number().is_some_and(|number| number > *bound),
            LabelTest::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.test {
            LabelTest::In(values) if values.len() == 1 => write!(f, "{key}={}", values[0]),
            LabelTest::In(values) => write!(f, "{key} in ({})", values.join(", ")),
            LabelTest::NotIn(values) => write!(f, "{key} notin ({})", values.join(", ")),
            LabelTest::Exists => write!(f, "{key}"),
            LabelTest::Absent => write!(f, "!{key}"),
            LabelTest::Above(bound) => write!(f, "{key}>{bound}"),
            LabelTest::Below(bound) => write!(f, "{key}<{bound}"),
        }
    }
}

/// Requirements that must all hold. An empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    pub fn equals(key: &str, value: &str) -> Self {
        Self(vec![Requirement::equals(key, value)])
    }

    pub fn nothing() -> Self {
        Self(vec![Requirement { key: SmolStr::default(), test: LabelTest::In(Vec::new()) }])
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }
}

/// Selectors of which one must match. With none, nothing matches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AnyOf(pub Vec<Selector>);

impl AnyOf {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().any(|selector| selector.matches(labels))
    }
}

impl fmt::Display for AnyOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("no valid term");
        }
        let term = |selector: &Selector| {
            selector.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
        };
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(", or "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: SmolStr,
    pub value: SmolStr,
    pub effect: TaintEffect,
}

impl Taint {
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        let tolerates = |toleration: &Toleration| {
            toleration.key.as_ref().is_none_or(|key| *key == self.key)
                && toleration.value.as_ref().is_none_or(|value| *value == self.value)
                && toleration.effect.is_none_or(|effect| effect == self.effect)
        };
        self.effect != TaintEffect::PreferNoSchedule && !tolerations.iter().any(tolerates)
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

/// A part that is `None` matches any taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: Option<SmolStr>,
    pub value: Option<SmolStr>,
    pub effect: Option<TaintEffect>,
}
