//! Named resources that refer to each other and are applied together.

mod order;
mod resolve;
mod template;

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::resolve::{Drafted, IdOf, Resolver, made_up_id};
use crate::diagnostic::{Diagnostic, excerpt};
use crate::findings::Purpose;
use crate::kind::Kind;
use crate::lowered::Lowered;
use crate::together::{self, Member};
use crate::value::masked;

/// The most resources in one stack.
pub const MAX_RESOURCES: usize = 10_000;
/// The most characters in the name of a stack or a resource.
pub const MAX_NAME_LENGTH: usize = 255;
/// The most text that aliases may add to a file, and references to a stack.
pub const MAX_EXPANDED_BYTES: usize = 32 << 20;

/// The content of a resource file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stack {
    /// Applying a stack of the same name again updates the same resources.
    pub name: String,
    /// In the file's order.
    pub resources: Vec<Declaration>,
}

/// A resource as it is written, with `${name.property}` and `$${` still in its strings.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    /// Its name within the stack.
    pub name: String,
    /// Its type token, long or short.
    #[serde(rename = "type")]
    pub token: String,
    /// Its properties, under their wire names.
    #[serde(default)]
    pub properties: Value,
}

impl fmt::Debug for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.name, self.token, masked(&self.properties))
    }
}

/// A resource with values in the place of its references.
#[derive(Clone)]
pub struct Resolved {
    /// Its name within the stack.
    pub name: String,
    /// Its kind.
    pub kind: &'static Kind,
    /// The id that it was given. Without one, references to its id are unknown.
    pub id: Option<String>,
    /// In canonical form. A kind with a `name` property has the resource's name there by default.
    pub properties: Value,
    /// The names of the resources that it refers to.
    pub depends_on: Vec<String>,
}

/// A stack after resolving.
#[derive(Clone)]
pub struct Resolution {
    /// Each comes after those it refers to. Resources of an unknown type are missing.
    pub resources: Vec<Resolved>,
    /// Every error and note, each with its resource's name.
    pub diagnostics: Vec<Diagnostic>,
}

impl Resolution {
    /// Whether there is no error.
    pub fn is_valid(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

impl Stack {
    /// Resolves references and checks each resource by itself.
    ///
    /// `id_of` is asked for each resource's id, in dependency order. It sees the resolved
    /// properties, so it can give a new id to a resource that they replace.
    pub fn resolve(&self, mut id_of: impl FnMut(&Resolved) -> Option<String>) -> Resolution {
        let (drafted, diagnostics) = self.draft(Purpose::Run, &mut |resource, _| id_of(resource));
        Resolution {
            resources: drafted.into_iter().map(|(resource, _)| resource).collect(),
            diagnostics,
        }
    }

    fn draft(&self, purpose: Purpose, id_of: IdOf) -> (Vec<Drafted>, Vec<Diagnostic>) {
        let mut diagnostics = Vec::new();
        if self.resources.len() > MAX_RESOURCES {
            let message = format!("a stack may have {MAX_RESOURCES} resources at most");
            diagnostics.push(Diagnostic::error("", message));
            return (Vec::new(), diagnostics);
        }
        diagnostics.extend(name_error("stack", &self.name));
        let mut names = HashSet::new();
        for Declaration { name, .. } in &self.resources {
            let twice = || Diagnostic::error("", "another resource has the same name");
            let error = name_error("resource", name).or_else(|| (!names.insert(name)).then(twice));
            diagnostics.extend(error.map(|error| error.in_resource(name)));
        }
        // Each diagnostic would repeat an overlong name.
        if self.resources.iter().any(|each| each.name.chars().count() > MAX_NAME_LENGTH) {
            return (Vec::new(), diagnostics);
        }
        let resources = Resolver::new(&self.resources, purpose).run(id_of, &mut diagnostics);
        (resources, diagnostics)
    }

    /// All that can be found without a server: each resource by itself, and all of them together.
    pub fn check(&self) -> Vec<Diagnostic> {
        self.lower(Purpose::Run).1
    }

    /// Each valid resource by name, lowered under a made-up id, and what [`Self::check`] finds.
    pub fn lower(&self, purpose: Purpose) -> (Vec<(String, Lowered)>, Vec<Diagnostic>) {
        let (drafted, mut diagnostics) =
            self.draft(purpose, &mut |resource, index| Some(made_up_id(resource.kind, index)));
        let lowered: Vec<_> = drafted
            .into_iter()
            .filter_map(|(resource, lowered)| Some((resource.name, resource.id?, lowered?)))
            .collect();
        let members: Vec<_> =
            lowered.iter().map(|(name, id, lowered)| Member { name, id, lowered }).collect();
        diagnostics.extend(together::check_part(&members));
        (lowered.into_iter().map(|(name, _, lowered)| (name, lowered)).collect(), diagnostics)
    }
}

fn name_error(of: &str, name: &str) -> Option<Diagnostic> {
    let fault = name_fault(name)?;
    Some(Diagnostic::error("", format!("the {of} name `{}` {fault}", excerpt(name))))
}

/// Why a name is unfit for tables and events, if it is.
pub(crate) fn name_fault(name: &str) -> Option<String> {
    match name.chars().count() {
        0 => Some("is empty".to_owned()),
        1..=MAX_NAME_LENGTH => {
            name.contains(char::is_control).then(|| "has a control character".to_owned())
        }
        _ => Some(format!("has over {MAX_NAME_LENGTH} characters")),
    }
}
