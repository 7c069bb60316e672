//! `Diff`: what an update would change, and whether it takes a replacement.

use std::collections::{BTreeMap, BTreeSet};

use lowtide_spec::{
    Change, Operation, Role,
    path::{self, Step},
};

use super::{Provider, Result, settle::in_effect, target::Target};
use crate::{
    ignore,
    properties::Properties,
    protocol::{Changes, DiffKind, DiffRequest, DiffResponse, PropertyDiff},
};

pub const DELETED_OUTSIDE: &str =
    "it was deleted outside Pulumi; `pulumi up --refresh` creates it again";

const FLEETS_STAY: &str = "the old link can be deleted only when no fleet is in it; \
    a fleet moves, by being replaced, when its `account` changes to the new one";

impl Provider {
    pub async fn diff(&self, request: DiffRequest) -> Result<DiffResponse> {
        let target = Target::of(&request.urn)?;
        // Otherwise a stack from elsewhere would pass as unchanged, and so as running here.
        let live = self.session()?.find(target, &request.id, false).await?;
        let outputs = Properties::from(request.old_outputs);
        let inputs = Properties::from(request.old_inputs);
        let input_diff = !inputs.is_empty();
        let old = if input_diff { &inputs } else { &outputs };
        let mut new = Properties::from(request.news);
        ignore::restore(&mut new.values, &old.values, &request.ignore_changes)?;

        let mut secrets = new.secrets.clone();
        secrets.extend(old.secrets.clone());
        let mut changes = BTreeMap::<String, (Operation, bool)>::new();
        for Change { path, operation, replaces, .. } in target.kind.diff(&old.values, &new.values) {
            let visible = secrets.visible_part(&path);
            let operation = if visible == path { operation } else { Operation::Update };
            changes.entry(visible.into()).or_insert((operation, false)).1 |= replaces;
        }
        // A value that has only become secret is still in clear among the outputs, until an update.
        let changed: BTreeSet<_> = changes.keys().filter_map(|path| top_level(path)).collect();
        for property in new.secrets.exposed_in(&outputs.secrets) {
            if !changed.contains(property) && !outputs.values[property].is_null() {
                changes.insert(path::child("", property), (Operation::Update, false));
            }
        }

        // A refresh wipes a failed update from the state, so only this keeps it from passing as done.
        let reverted = live.as_ref().and_then(|live| in_effect(live).err());
        let remark = match (live, &reverted) {
            (None, _) => Some(DELETED_OUTSIDE.into()),
            (_, Some(reverted)) => Some(reverted.message().into()),
            // No failure, which would hold up the rest of a stack during an outage.
            (Some(live), None) => {
                live.status.trouble.map(|trouble| new.redact(old.redact(trouble)))
            }
        };
        if let Some(remark) = remark {
            self.engine.warn(target.urn, remark).await;
        }
        if target.kind.role == Role::Cloud && changes.values().any(|(_, replaces)| *replaces) {
            self.engine.note(target.urn, FLEETS_STAY.into()).await;
        }
        let is_same = changes.is_empty() && reverted.is_none();

        let properties = |only_replacing: bool| {
            let paths = changes.iter().filter(|(_, (_, replaces))| *replaces || !only_replacing);
            Vec::from_iter(paths.filter_map(|(path, _)| top_level(path)).collect::<BTreeSet<_>>())
        };
        let detail = |(path, &(operation, replaces)): (&String, &(Operation, bool))| {
            (path.clone(), PropertyDiff { kind: kind(operation, replaces).into(), input_diff })
        };
        Ok(DiffResponse {
            changes: if is_same { Changes::None } else { Changes::Some }.into(),
            diffs: properties(false),
            replaces: properties(true),
            // Rules and attachments hold a port or their target. To delete a link first, Pulumi
            // would end its fleets before their successors exist.
            delete_before_replace: matches!(target.kind.role, Role::Rule | Role::Attachment),
            detailed_diff: changes.iter().map(detail).collect(),
            has_detailed_diff: true,
        })
    }
}

/// The property that a path starts at.
pub fn top_level(path: &str) -> Option<String> {
    match path::parse(path)?.into_iter().next()? {
        Step::Key(key) => Some(key),
        Step::Index(_) => None,
    }
}

fn kind(operation: Operation, replaces: bool) -> DiffKind {
    match (operation, replaces) {
        (Operation::Add, false) => DiffKind::Add,
        (Operation::Add, true) => DiffKind::AddReplace,
        (Operation::Update, false) => DiffKind::Update,
        (Operation::Update, true) => DiffKind::UpdateReplace,
        (Operation::Delete, false) => DiffKind::Delete,
        (Operation::Delete, true) => DiffKind::DeleteReplace,
    }
}
