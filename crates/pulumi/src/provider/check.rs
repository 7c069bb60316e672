//! `Check`: validation and auto-naming.

use std::hash::{BuildHasher, RandomState};

use lowtide_spec::{Diagnostic, MAX_NAME_LENGTH};

use super::{Provider, Result, target::Target};
use crate::{
    properties::Properties,
    protocol::{Autonaming, AutonamingMode, CheckRequest, CheckResponse},
};

const NAME: &str = "name";
const SUFFIX_DIGITS: usize = 7;

impl Provider {
    /// Returns the inputs as they were written, so that a program reads back the types that it gave.
    pub async fn check(&self, request: CheckRequest) -> Result<CheckResponse> {
        let target = Target::of(&request.urn)?;
        let (olds, mut inputs) = (Properties::from(request.olds), Properties::from(request.news));
        let mut diagnostics = Vec::new();
        if target.kind.is_auto_named() && inputs.values[NAME].is_null() {
            if !olds.is_empty() {
                inputs.secrets.extend(olds.secrets.of_property(NAME));
                inputs.adopt(NAME, olds.values[NAME].clone());
            } else if let Some(name) = new_name(target, request.autonaming, &request.random_seed) {
                inputs.adopt(NAME, name.into());
            } else {
                diagnostics.push(Diagnostic::error(NAME, "is required, since auto-naming is off"));
            }
        }
        diagnostics.extend(target.kind.check(&inputs.values).diagnostics);
        let failures = inputs.failures(&diagnostics);
        if failures.is_empty() && !diagnostics.is_empty() {
            let notes: Vec<_> = diagnostics.iter().map(|note| inputs.describe(note)).collect();
            self.engine.note(target.urn, notes.join("\n")).await;
        }
        Ok(CheckResponse { inputs: inputs.encode(), failures })
    }
}

fn new_name(target: Target, autonaming: Option<Autonaming>, seed: &[u8]) -> Option<String> {
    match autonaming {
        Some(options) if options.mode() == AutonamingMode::Disable => None,
        Some(options) if !options.proposed_name.is_empty() => Some(options.proposed_name),
        _ => {
            let random = match seed.first_chunk() {
                Some(bytes) => u64::from_be_bytes(*bytes),
                None => RandomState::new().hash_one(target.urn),
            };
            let name = target.short_name(MAX_NAME_LENGTH - SUFFIX_DIGITS - 1);
            let suffix = random >> (64 - 4 * SUFFIX_DIGITS);
            Some(format!("{name}-{suffix:0SUFFIX_DIGITS$x}"))
        }
    }
}
