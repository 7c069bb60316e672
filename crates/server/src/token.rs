//! The admin token.

use std::{fs, io::ErrorKind, path::Path};

use lowtide_model::Time;
use lowtide_store::{Error, Store, generate_token, write_private};

/// Sees to it that the file at `path` holds a token that the store accepts, and returns the token.
///
/// The file is written before the store is told. A crash in between leaves a file that the next
/// start replaces, and never a token that nobody has.
pub async fn ensure(store: &Store, path: &Path, revoke_all: bool) -> Result<String, Error> {
    if revoke_all {
        store.revoke_tokens().await?;
    }
    let found = match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        Err(cause) => return Err(Error::File { path: path.into(), cause }),
    };
    let found = found.trim_start_matches('\u{feff}').trim();
    if store.find_token(found).await?.is_some() {
        return Ok(found.into());
    }
    let token = generate_token()?;
    write_private(path, &token)?;
    store.add_token("admin", &token, Time::now()).await?;
    tracing::info!(path = %path.display(), "wrote a new admin token");
    Ok(token)
}
