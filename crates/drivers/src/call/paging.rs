//! Reading a list page by page, without mistaking a part for the whole.

use std::collections::HashSet;

use super::Failure;

const MAX_PAGES: usize = 10_000;

/// What was read, and what cut it short if anything did.
#[derive(Debug)]
#[must_use]
pub struct Paged<T> {
    pub items: Vec<T>,
    pub failure: Option<Failure>,
}

impl<T> Paged<T> {
    /// Everything or nothing.
    pub fn complete(self) -> Result<Vec<T>, Failure> {
        self.failure.map_or(Ok(self.items), Err)
    }
}

/// `page` takes the token of the page to read, and gives its items and the next token.
pub async fn pages<T, F>(mut page: impl FnMut(Option<String>) -> F) -> Paged<T>
where
    F: Future<Output = Result<(Vec<T>, Option<String>), Failure>>,
{
    let (mut items, mut seen, mut token) = (Vec::new(), HashSet::new(), None);
    let failure = loop {
        let (more, next) = match page(token.take()).await {
            Ok(page) => page,
            Err(failure) => break Some(failure),
        };
        items.extend(more);
        let Some(next) = next.filter(|next| !next.is_empty()) else { break None };
        if !seen.insert(next.clone()) || seen.len() >= MAX_PAGES {
            break Some(Failure::unknown("the cloud's list of pages does not end"));
        }
        token = Some(next);
    };
    Paged { items, failure }
}
