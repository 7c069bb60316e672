//! What lowtide does with each property that the vendors publish.

use serde::Serialize;

use crate::schema::{Object, Support};
use crate::{Function, Kind, Package, surface, token};

/// What becomes of a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It takes effect.
    Honoured,
    /// It is accepted with a note.
    Noted,
    /// It is an error.
    Refused,
}

/// One input of a vendor's resource, function or provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CompatRow {
    /// The long token.
    pub token: &'static str,
    /// Such as `tags[].key`.
    pub path: String,
    /// What becomes of it.
    pub status: Status,
    /// What it does, or why it does nothing.
    pub reason: String,
}

impl CompatRow {
    /// The token as people write it.
    pub fn short_token(&self) -> String {
        token::short(self.token)
    }
}

/// Every leaf input of every published version of the vendors' SDKs, judged by the same tables
/// that check resources.
pub fn compat() -> Vec<CompatRow> {
    let mut rows = Vec::new();
    for token in surface::tokens() {
        let theirs = surface::inputs(token).unwrap_or_default();
        let ours = built(token).map(Object::walk).unwrap_or_default();
        for (path, _) in theirs.walk().into_iter().filter(|(_, each)| each.ty.object().is_none()) {
            let property = ours.iter().find(|(ours, _)| *ours == path).map(|(_, each)| each);
            let (status, reason) = match property.map(|property| (property.support, property)) {
                Some((Support::Honoured, property)) => (Status::Honoured, property.description()),
                Some((Support::Noted(reason), _)) => (Status::Noted, reason.to_owned()),
                Some((Support::Refused(reason), _)) => (Status::Refused, reason.to_owned()),
                None => (Status::Refused, token::unbuilt_reason(token).to_owned()),
            };
            rows.push(CompatRow { token, path, status, reason });
        }
    }
    rows
}

fn built(token: &str) -> Option<&'static Object> {
    let kinds = Kind::all().iter().map(|kind| (kind.token, kind.inputs()));
    let functions = Function::all().iter().map(|function| (function.token, function.inputs()));
    let providers = Package::all().iter().map(|package| (package.token, package.settings()));
    kinds.chain(functions).chain(providers).find(|(built, _)| *built == token).map(|(_, it)| it)
}
