//! The clouds that a resource can name, and what they offer.

use lowtide_model::{CloudName, InstanceType, Zone};

use crate::diagnostic::{Diagnostic, alternatives, excerpt};
use crate::findings::{Findings, Purpose};

/// The machine types of the local cloud.
pub const LOCAL_TYPES: [&str; 3] = ["small", "medium", "large"];
/// The zones of the local cloud.
pub const LOCAL_ZONES: [&str; 3] = ["local-a", "local-b", "local-c"];

/// The cloud that a resource is on.
pub(super) struct Cloud {
    pub(super) name: CloudName,
    /// Whether its types and zones are known to be those of the local cloud.
    is_local: bool,
}

impl Cloud {
    /// The cloud that the property at `path` names.
    pub(super) fn named(name: Option<&str>, path: &str, findings: &mut Findings) -> Self {
        let name = name.unwrap_or_default();
        let is_local = name.eq_ignore_ascii_case(CloudName::LOCAL.as_str());
        let is_real = findings.purpose == Purpose::Run;
        if is_real && !is_local {
            let message =
                format!("`{}` is not supported: no real cloud can be linked yet", excerpt(name));
            findings.report(Diagnostic::error(path, message).with_help("use `local`"));
        }
        Self {
            name: if is_local { CloudName::LOCAL } else { name.into() },
            is_local: is_local && is_real,
        }
    }

    pub(super) fn instance_type(
        &self,
        name: &str,
        path: &str,
        findings: &mut Findings,
    ) -> InstanceType {
        self.offered(name, &LOCAL_TYPES, "machine type", path, findings).into()
    }

    pub(super) fn zone(&self, name: &str, path: &str, findings: &mut Findings) -> Zone {
        self.offered(name, &LOCAL_ZONES, "zone", path, findings).into()
    }

    fn offered<'a>(
        &self,
        name: &'a str,
        local: &[&'a str],
        what: &str,
        path: &str,
        findings: &mut Findings,
    ) -> &'a str {
        if !self.is_local {
            return name;
        }
        local.iter().copied().find(|known| known.eq_ignore_ascii_case(name)).unwrap_or_else(|| {
            let message = format!("the local cloud has no {what} `{}`", excerpt(name));
            let help = format!("use {}", alternatives(local));
            findings.report(Diagnostic::error(path, message).with_help(help).suggest(name, local));
            name
        })
    }
}
