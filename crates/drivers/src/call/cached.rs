//! Answers that are slow to get and slow to change.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Failure;

/// How soon to ask again after a failure.
const RETRY: Duration = Duration::from_secs(10);

/// Only the first caller waits. Later ones get the last good value, or else the last failure, while a newer one is fetched behind them.
#[derive(Debug)]
pub struct Cached<T> {
    lifetime: Duration,
    entry: Arc<Mutex<Option<Entry<T>>>>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Debug)]
struct Entry<T> {
    answer: Result<Arc<T>, Failure>,
    expires: Instant,
}

impl<T: Send + Sync + 'static> Cached<T> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, entry: Arc::default(), fetching: Arc::default() }
    }

    /// `fetch` is run only if it is due, and then to its end even if the caller goes away.
    pub async fn get(
        &self,
        fetch: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<Arc<T>, Failure> {
        let is_due =
            || self.entry.lock().as_ref().is_none_or(|entry| entry.expires <= Instant::now());
        if is_due()
            && let Ok(fetching) = self.fetching.clone().try_lock_owned()
            && is_due()
        {
            let (entry, lifetime) = (self.entry.clone(), self.lifetime);
            tokio::spawn(async move {
                let answer = fetch.await.map(Arc::new);
                Entry::store(&mut entry.lock(), answer, lifetime);
                drop(fetching);
            });
        }
        if let Some(answer) = self.answer() {
            return answer;
        }
        drop(self.fetching.lock().await);
        self.answer().unwrap_or_else(|| Err(Failure::unknown("the cloud has not answered yet")))
    }

    fn answer(&self) -> Option<Result<Arc<T>, Failure>> {
        self.entry.lock().as_ref().map(|entry| entry.answer.clone())
    }
}

impl<T> Entry<T> {
    fn store(slot: &mut Option<Self>, answer: Result<Arc<T>, Failure>, lifetime: Duration) {
        let expires = Instant::now() + if answer.is_ok() { lifetime } else { RETRY.min(lifetime) };
        let answer = answer.or_else(|failure| match slot.take() {
            Some(Self { answer: Ok(last), .. }) => {
                tracing::warn!(%failure, "keeping the last answer");
                Ok(last)
            }
            _ => Err(failure),
        });
        *slot = Some(Self { answer, expires });
    }
}

/// A [`Cached`] for each key.
#[derive(Debug)]
pub struct CachedBy<K, T> {
    lifetime: Duration,
    entries: Mutex<BTreeMap<K, Arc<Cached<T>>>>,
}

impl<K: Ord, T: Send + Sync + 'static> CachedBy<K, T> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    pub async fn get(
        &self,
        key: K,
        fetch: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<Arc<T>, Failure> {
        let new = || Arc::new(Cached::new(self.lifetime));
        let cached = self.entries.lock().entry(key).or_insert_with(new).clone();
        cached.get(fetch).await
    }
}
