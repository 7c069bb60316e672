//! The event log. Sequence numbers grow in the order of commits and are never used again.

use lowtide_model::{Event, ResourceId};
use sqlx::AssertSqlSafe;

use crate::{Error, Result, Store};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredEvent {
    pub seq: u64,
    pub resource: ResourceId,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub struct EventFilter {
    pub resource: Option<ResourceId>,
    /// Read on from this sequence number. Without it, the newest events are read.
    pub after: Option<u64>,
    pub limit: u32,
}

impl Store {
    /// Oldest first.
    pub async fn events(&self, filter: &EventFilter) -> Result<Vec<StoredEvent>> {
        let of_resource = if filter.resource.is_some() { "AND resource = $3" } else { "" };
        let order = if filter.after.is_some() { "ASC" } else { "DESC" };
        let mut query = sqlx::query_as::<_, (i64, String, String)>(AssertSqlSafe(format!(
            "SELECT seq, resource, event FROM events WHERE seq > $1 {of_resource} ORDER BY seq {order} LIMIT $2"
        )))
        .bind(i64::try_from(filter.after.unwrap_or(0)).unwrap_or(i64::MAX))
        .bind(i64::from(filter.limit));
        if let Some(resource) = &filter.resource {
            query = query.bind(resource.as_str());
        }
        let mut rows = query.fetch_all(&self.pool).await?;
        rows.sort_by_key(|(seq, ..)| *seq);
        rows.into_iter()
            .map(|(seq, resource, json)| {
                let event = serde_json::from_str(&json).map_err(Error::unreadable("event"))?;
                Ok(StoredEvent {
                    seq: seq.unsigned_abs(),
                    resource: ResourceId::new(resource),
                    event,
                })
            })
            .collect()
    }

    /// The sequence number of the newest event, or 0 if there has been none.
    pub async fn last_event(&self) -> Result<u64> {
        let query = sqlx::query_scalar::<_, i64>("SELECT last_event FROM installation");
        Ok(query.fetch_one(&self.pool).await?.unsigned_abs())
    }

    /// Keeps the newest `keep` events.
    pub async fn prune_events(&self, keep: u32) -> Result<()> {
        sqlx::query("DELETE FROM events WHERE seq <= (SELECT last_event FROM installation) - $1")
            .bind(i64::from(keep))
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
