//! An archive's objects, each with a run of one fleet's events.

use std::collections::BTreeMap;

use lowtide_model::{Archive, CloudName, ResourceId};
use lowtide_store::{Error, StoredEvent};
use serde_json::json;

use super::courier::Courier;
use crate::{
    control::guarded,
    desired::{Catalog, Entry},
};

impl Courier {
    /// Returns whether there are more events to read.
    pub(super) async fn archive(
        &mut self,
        entry: &Entry,
        archive: &Archive,
    ) -> Result<bool, Error> {
        let (current, covered_before) = self.fleets_of(entry.id()).await;
        self.mark.fleets.extend(current.clone());
        let (events, covered) = self.unread(None).await?;
        let (now, mut by_fleet) = (self.engine.now(), BTreeMap::<_, Vec<_>>::new());
        for stored in &events {
            if let Some(cloud) =
                self.mark.fleets.get(&stored.subject.id).filter(|_| archive.enabled)
            {
                by_fleet.entry((&stored.subject.id, cloud)).or_default().push(stored);
            }
        }
        let (mut failure, mut given_up) = (None, 0);
        for ((_, cloud), run) in by_fleet {
            match self.write(archive, cloud, &run).await {
                Ok(()) => {}
                Err(_) if run.iter().all(|it| self.mark.progress.gives_up_on(&it.event, now)) => {
                    given_up += run.len();
                }
                Err(cause) => failure = Some(cause),
            }
        }
        if let Some(cause) = failure {
            self.mark.progress.fail(cause, self.engine.now());
            return Ok(true);
        }
        self.given_up += given_up;
        self.mark.progress.catch_up_to(events.last().map_or(0, |it| it.seq));
        if self.mark.progress.cursor >= covered_before {
            self.mark.fleets = current;
        }
        Ok(covered.is_none())
    }

    /// The fleets that name the archive, and the newest event at that moment.
    async fn fleets_of(&self, archive: &ResourceId) -> (BTreeMap<ResourceId, CloudName>, u64) {
        let _pen = self.engine.0.pen.lock().await;
        let users = users_of(&self.engine.state().catalog, archive);
        (users, *self.engine.0.last_event.borrow())
    }

    /// The object is named by its first event, so a second try replaces the first.
    async fn write(
        &self,
        archive: &Archive,
        cloud: &CloudName,
        run: &[&StoredEvent],
    ) -> Result<(), String> {
        let Some(first) = run.first() else { return Ok(()) };
        let line = |stored: &&StoredEvent| {
            let mut line = json!(stored.event);
            line["seq"] = stored.seq.into();
            line["resource"] = stored.subject.id.as_str().into();
            line["name"] = stored.subject.name.as_str().into();
            line["machine"] = json!(stored.machine);
            format!("{line}\n")
        };
        let day = first.event.at.to_string().split('T').take(1).collect();
        let own = [first.subject.id.to_string(), day, format!("{:012}.jsonl", first.seq)];
        let (outlets, path) = (self.outlets(cloud)?, [&archive.folder[..], &own].concat());
        let call = outlets.store(&archive.bucket, &path, run.iter().map(line).collect());
        guarded(call).await.map_err(|error| error.to_string())
    }
}

pub(super) fn users_of(catalog: &Catalog, archive: &ResourceId) -> BTreeMap<ResourceId, CloudName> {
    let fleets = catalog.all().filter_map(|entry| entry.fleet());
    let users = fleets.filter(|fleet| fleet.archives.contains(archive));
    users.map(|fleet| (fleet.id.clone(), fleet.cloud.clone())).collect()
}
