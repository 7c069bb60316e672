//! Resources, one at a time.

use std::time::Duration;

use lowtide_api::{
    Check, Checked, ErrorCode, NewResource, ReadQuery, Replacement, Resource, ResourceFilter,
    ResourceList, Until, WaitQuery, limits,
};
use lowtide_model::ResourceId;
use reqwest::Method;
use tokio::time::Instant;

use crate::{Client, Error, Result};

/// What a server knows of an id.
#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    /// The resource exists.
    Found(Box<Resource>),
    /// This server issued the id, and the resource has been deleted.
    Deleted,
    /// This server never issued the id, so it may be the wrong server.
    NeverIssued,
}

impl Client {
    /// The resources that match the filter.
    pub async fn list(&self, filter: &ResourceFilter) -> Result<Vec<Resource>> {
        let call = self.request(Method::GET, &["resources"]).query(filter);
        Ok(call.send::<ResourceList>().await?.resources)
    }

    /// One resource, with its secrets redacted.
    pub async fn get(&self, id: &ResourceId) -> Result<Resource> {
        self.request(Method::GET, &["resources", id.as_str()]).send().await
    }

    /// Like [`Self::get`], for callers that expect the resource to be missing or need its secrets.
    pub async fn lookup(&self, id: &ResourceId, query: &ReadQuery) -> Result<Lookup> {
        match self.request(Method::GET, &["resources", id.as_str()]).query(query).send().await {
            Ok(resource) => Ok(Lookup::Found(resource)),
            Err(error) => match error.code() {
                Some(ErrorCode::Deleted) => Ok(Lookup::Deleted),
                Some(ErrorCode::NotFound) => Ok(Lookup::NeverIssued),
                _ => Err(error),
            },
        }
    }

    /// A dry run of a create or a replacement, with its diagnostics and cost.
    pub async fn check(&self, check: &Check) -> Result<Checked> {
        self.request(Method::POST, &["resources", "check"]).body(check).send().await
    }

    /// Records a new resource from untyped properties. Its machines follow; see [`Self::wait_settled`].
    pub async fn create_resource(&self, new: &NewResource) -> Result<Resource> {
        self.request(Method::POST, &["resources"]).body(new).send().await
    }

    /// Frees the idempotency key that a resource was created with, so that it can make another.
    pub async fn release_key(&self, id: &ResourceId) -> Result<()> {
        let call = self.request(Method::DELETE, &["resources", id.as_str(), "idempotency-key"]);
        call.send::<serde::de::IgnoredAny>().await.map(drop)
    }

    /// Replaces all of a resource's properties with untyped ones.
    pub async fn replace(&self, id: &ResourceId, replacement: &Replacement) -> Result<Resource> {
        self.request(Method::PUT, &["resources", id.as_str()]).body(replacement).send().await
    }

    /// Deletes a resource, or succeeds if that has been done. Its machines follow; see [`Self::wait_gone`].
    pub async fn delete(&self, id: &ResourceId) -> Result<()> {
        let call = self.request(Method::DELETE, &["resources", id.as_str()]);
        unless_deleted(call.send::<serde::de::IgnoredAny>().await.map(drop))
    }

    /// Waits until the resource has settled. Fails with [`Error::Trouble`] as soon as it is in
    /// trouble, and with [`Error::StillChanging`] after `timeout`.
    pub async fn wait_settled(&self, id: &ResourceId, timeout: Duration) -> Result<Resource> {
        self.wait(id, Until::Settled, timeout).await
    }

    /// Waits until a deleted resource's machines have ended. Fails with [`Error::StillChanging`] after `timeout`.
    pub async fn wait_gone(&self, id: &ResourceId, timeout: Duration) -> Result<()> {
        unless_deleted(self.wait(id, Until::Gone, timeout).await.map(drop))
    }

    async fn wait(&self, id: &ResourceId, until: Until, timeout: Duration) -> Result<Resource> {
        let start = Instant::now();
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            let seconds = (left.as_secs_f64().ceil() as u64).min(limits::WAIT_SECONDS);
            let call = self.request(Method::GET, &["resources", id.as_str(), "wait"]);
            let query = WaitQuery { until, wait_seconds: Some(seconds) };
            let resource: Resource = call.query(&query).waiting(seconds).send().await?;
            if until == Until::Settled && resource.status.trouble.is_some() {
                return Err(Error::Trouble(resource.into()));
            }
            if until == Until::Settled && resource.status.settled {
                return Ok(resource);
            }
            if start.elapsed() >= timeout {
                return Err(Error::StillChanging { resource: resource.into(), waited: timeout });
            }
        }
    }
}

fn unless_deleted(result: Result<()>) -> Result<()> {
    result.or_else(|error| match error.code() {
        Some(ErrorCode::Deleted) => Ok(()),
        _ => Err(error),
    })
}
