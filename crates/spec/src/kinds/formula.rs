//! Numbers and expressions that the vendors' resources give as text.

use std::ops::RangeInclusive;

use lowtide_model::{Expression, ExpressionError};

use crate::diagnostic::{Diagnostic, alternatives, excerpt};
use crate::findings::Findings;

/// The vendors' SDKs send empty text for what is unset.
pub(super) fn given(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

impl Findings {
    /// Nothing more is said about a faulty one, which counts as unset.
    pub(super) fn whole(
        &mut self,
        at: &str,
        text: Option<String>,
        range: RangeInclusive<u32>,
    ) -> Option<u32> {
        let text = given(text)?;
        let number = text.parse().ok().filter(|number| range.contains(number));
        if number.is_none() {
            let (min, max, found) = (range.start(), range.end(), excerpt(&text));
            let message = format!("expected a whole number from {min} to {max}, found `{found}`");
            self.reject(Diagnostic::error(at, message));
        }
        number
    }

    /// One that uses no name but `names`.
    pub(super) fn expression(
        &mut self,
        at: &str,
        text: Option<String>,
        names: &[&str],
    ) -> Option<Expression> {
        let parsed = given(text)?.parse().map_err(|fault: ExpressionError| {
            Diagnostic::error(
                at,
                match fault {
                    ExpressionError::Function(name) => {
                        ExpressionError::Function(excerpt(&name).to_string())
                    }
                    other => other,
                }
                .to_string(),
            )
        });
        let checked = parsed.and_then(|expression: Expression| {
            match expression.variables().iter().find(|name| !names.contains(&name.as_str())) {
                Some(name) => Err(unknown_name(at, name, names)),
                None => Ok(expression),
            }
        });
        checked.map_err(|fault| self.reject(fault)).ok()
    }
}

fn unknown_name(at: &str, name: &str, names: &[&str]) -> Diagnostic {
    let fault = Diagnostic::error(at, format!("nothing here is called `{}`", excerpt(name)));
    match names {
        [] => fault,
        _ => fault
            .with_help(format!("use {}", alternatives(names)))
            .suggest(name, names.iter().copied()),
    }
}
