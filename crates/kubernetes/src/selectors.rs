//! Label selectors, node selectors, taints and tolerations.

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::LabelSelector};
use lowtide_model::{AnyOf, LabelTest, Requirement, Selector, Taint, TaintEffect, Toleration};

use crate::{Invalid, labels::NODE_NAME};

pub fn all_equal<'l>(labels: impl IntoIterator<Item = (&'l String, &'l String)>) -> Selector {
    Selector(labels.into_iter().map(|(key, value)| Requirement::equals(key, value)).collect())
}

/// A missing selector matches nothing, and an empty one everything.
pub fn by_labels(selector: &Option<LabelSelector>) -> Result<Selector, Invalid> {
    let Some(selector) = selector else { return Ok(Selector::nothing()) };
    let mut all = all_equal(selector.match_labels.iter().flatten());
    for it in selector.match_expressions.iter().flatten() {
        all.0.push(requirement(&it.key, &it.operator, &it.values)?);
    }
    Ok(all)
}

/// A term that is empty, or that compares with something other than one number, matches nothing.
pub fn by_node(selector: &core::NodeSelector) -> Result<AnyOf, Invalid> {
    let mut terms = Vec::new();
    for term in &selector.node_selector_terms {
        let labels = term.match_expressions.iter().flatten().map(|it| (it.key.as_str(), it));
        let fields = term.match_fields.iter().flatten().map(|it| (NODE_NAME, it));
        let all = labels.chain(fields).map(|(key, it)| requirement(key, &it.operator, &it.values));
        terms.push(Selector(all.collect::<Result<_, _>>()?));
    }
    terms.retain(|term| !term.0.is_empty());
    Ok(AnyOf(terms))
}

fn requirement(
    key: &str,
    operator: &str,
    values: &Option<Vec<String>>,
) -> Result<Requirement, Invalid> {
    let values = values.as_deref().unwrap_or_default();
    let listed = || values.iter().map(Into::into).collect();
    let compare = |test: fn(i64) -> LabelTest| {
        let bound = if let [bound] = values { bound.parse().ok() } else { None };
        bound.map_or(LabelTest::In(Vec::new()), test)
    };
    let test = match operator {
        "In" => LabelTest::In(listed()),
        "NotIn" => LabelTest::NotIn(listed()),
        "Exists" => LabelTest::Exists,
        "DoesNotExist" => LabelTest::Absent,
        "Gt" => compare(LabelTest::Above),
        "Lt" => compare(LabelTest::Below),
        _ => {
            let problem = "is none of In, NotIn, Exists, DoesNotExist, Gt and Lt";
            return Err(Invalid::value("a selector's operator", operator, problem));
        }
    };
    Ok(Requirement { key: key.into(), test })
}

pub fn taint(taint: &core::Taint) -> Result<Taint, Invalid> {
    let value = taint.value.as_deref().unwrap_or_default().into();
    Ok(Taint { key: taint.key.as_str().into(), value, effect: effect(&taint.effect)? })
}

/// `None` for a numeric comparison, which tolerates nothing unless a feature gate is turned on.
pub fn toleration(toleration: &core::Toleration) -> Result<Option<Toleration>, Invalid> {
    let value = match toleration.operator.as_deref().unwrap_or_default() {
        "" | "Equal" => Some(toleration.value.as_deref().unwrap_or_default().into()),
        "Exists" => None,
        "Gt" | "Lt" => return Ok(None),
        other => {
            return Err(Invalid::value(
                "a toleration's operator",
                other,
                "is neither Equal nor Exists",
            ));
        }
    };
    let effect = given(&toleration.effect).map(effect).transpose()?;
    Ok(Some(Toleration { key: given(&toleration.key).map(Into::into), value, effect }))
}

/// To Kubernetes, an empty string is the same as none.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn effect(name: &str) -> Result<TaintEffect, Invalid> {
    match name {
        "NoSchedule" => Ok(TaintEffect::NoSchedule),
        "PreferNoSchedule" => Ok(TaintEffect::PreferNoSchedule),
        "NoExecute" => Ok(TaintEffect::NoExecute),
        _ => {
            let problem = "is none of NoSchedule, PreferNoSchedule and NoExecute";
            Err(Invalid::value("a taint's effect", name, problem))
        }
    }
}
