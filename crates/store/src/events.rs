//! The event log. Sequence numbers grow in the order of commits and are never used again.

use lowtide_model::{Event, ResourceId, Sighting};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::{Error, Result, Store};

/// Older events are deleted as new ones come.
pub const KEPT_EVENTS: i64 = 100_000;

/// The resource that an event is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub id: ResourceId,
    pub stack: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredEvent {
    pub seq: u64,
    pub subject: Subject,
    pub event: Event,
    /// Kept for the fleets whose events are sent on.
    pub machine: Option<Sighting>,
}

/// The JSON of an event's row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Logged {
    #[serde(flatten)]
    pub event: Event,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Sighting>,
}

#[derive(Clone, Debug)]
pub struct EventFilter {
    pub resource: Option<ResourceId>,
    pub stack: Option<String>,
    /// Read on from this sequence number. Without it, the newest events are read.
    pub after: Option<u64>,
    pub limit: u32,
}

impl Store {
    /// Oldest first.
    pub async fn events(&self, filter: &EventFilter) -> Result<Vec<StoredEvent>> {
        let resource = filter.resource.as_ref().map(|id| ("resource", id.as_str()));
        let stack = filter.stack.as_deref().map(|stack| ("stack", stack));
        let matches = || resource.into_iter().chain(stack);
        let conditions: String =
            matches().zip(3..).map(|((column, _), n)| format!("AND {column} = ${n} ")).collect();
        let order = if filter.after.is_some() { "ASC" } else { "DESC" };
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT seq, resource, stack, name, event FROM events
             WHERE seq > $1 {conditions} ORDER BY seq {order} LIMIT $2"
        )))
        .bind(i64::try_from(filter.after.unwrap_or(0)).unwrap_or(i64::MAX))
        .bind(i64::from(filter.limit));
        let query = matches().fold(query, |query, (_, value)| query.bind(value));

        let mut rows: Vec<(i64, String, Option<String>, String, String)> =
            query.fetch_all(&self.pool).await?;
        rows.sort_by_key(|(seq, ..)| *seq);
        rows.into_iter()
            .map(|(seq, id, stack, name, json)| {
                let Logged { event, machine } =
                    serde_json::from_str(&json).map_err(Error::unreadable("event"))?;
                Ok(StoredEvent {
                    seq: seq.unsigned_abs(),
                    subject: Subject { id: ResourceId::new(id), stack, name },
                    event,
                    machine,
                })
            })
            .collect()
    }

    /// The sequence number of the newest event, or 0 if there has been none.
    pub async fn last_event(&self) -> Result<u64> {
        let query = sqlx::query_scalar::<_, i64>("SELECT last_event FROM installation");
        Ok(query.fetch_one(&self.pool).await?.unsigned_abs())
    }
}
