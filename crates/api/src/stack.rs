//! The resources of one file, changed together or not at all.

use lowtide_model::{Rate, ResourceId};
use serde_json::Value;

use crate::{Cost, Declaration, Diagnostic, Resource};

messages! {
    /// What a stack should hold. Resources of the stack that the file lacks are deleted.
    #[serde(deny_unknown_fields)]
    pub struct StackFile {
        /// As the file has them, with `${name.property}` references unresolved.
        pub resources: Vec<Declaration>,
        /// A preview's fingerprint. An apply fails as `stale` if it would do anything else.
        pub expect: Option<String>,
    }

    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct StackDestroy {
        /// Only say what would be deleted.
        #[serde(default)]
        pub dry_run: bool,
        /// A dry run's fingerprint. The destroy fails as `stale` if it would do anything else.
        pub expect: Option<String>,
    }

    pub struct Preview {
        pub stack: String,
        /// One for each resource in the file or the stack, the unchanged included.
        pub changes: Vec<Change>,
        /// Notes on properties that are accepted and have no effect.
        pub diagnostics: Vec<Diagnostic>,
        /// Stands for these changes to the stack as it is now.
        pub fingerprint: String,
    }

    pub struct Change {
        pub action: Action,
        pub name: String,
        #[serde(rename = "type")]
        pub kind: String,
        /// Unknown for a resource that is yet to be created.
        pub id: Option<ResourceId>,
        pub properties: Vec<PropertyChange>,
        /// What follows from it that the properties do not show, such as a roll.
        pub effects: Vec<String>,
        /// What the resource's machines cost while it is awake and settled.
        pub cost_before: Option<Cost>,
        pub cost_after: Option<Cost>,
    }

    #[derive(Copy, Eq)]
    pub enum Action {
        Create,
        Update,
        /// Delete it and create another, because the change cannot be made in place.
        Replace,
        Delete,
        Same,
    }

    /// One value that differs. Secrets are redacted on both sides.
    pub struct PropertyChange {
        pub path: String,
        pub before: Option<Value>,
        pub after: Option<Value>,
    }

    /// What an apply or a destroy recorded. Machines follow afterwards.
    pub struct Applied {
        #[serde(flatten)]
        pub preview: Preview,
        /// The stack as it now is, with those that are still being deleted.
        pub resources: Vec<Resource>,
    }
}

impl Preview {
    pub fn changes_anything(&self) -> bool {
        self.changes.iter().any(|change| change.action != Action::Same)
    }

    /// The stack's cost before and after.
    pub fn per_hour(&self) -> (Rate, Rate) {
        let total = |side: fn(&Change) -> Option<&Cost>| {
            self.changes.iter().filter_map(side).map(|cost| cost.per_hour).sum()
        };
        (total(|change| change.cost_before.as_ref()), total(|change| change.cost_after.as_ref()))
    }
}
