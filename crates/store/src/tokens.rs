//! API tokens. They are random and long, so a plain hash is enough to keep them from a reader of the database.

use lowtide_model::Time;
use sha2::{Digest, Sha256};

use crate::{Result, Store, random};

/// What is known of a token, apart from its secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub name: String,
    pub created_at: Time,
}

/// A new secret. Hand it over before [`Store::add_token`], so that a crash cannot lose a valid one.
pub fn generate_token() -> Result<String> {
    Ok(format!("lt_{}", hex::encode(random::<32>()?)))
}

fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Store {
    /// Adding a secret again changes nothing.
    pub async fn add_token(&self, name: &str, secret: &str, now: Time) -> Result<()> {
        sqlx::query(
            "INSERT INTO tokens (hash, name, created_at) VALUES ($1, $2, $3) ON CONFLICT (hash) DO NOTHING",
        )
        .bind(hash(secret))
        .bind(name)
        .bind(now.as_millis())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn find_token(&self, secret: &str) -> Result<Option<Token>> {
        let query = sqlx::query_as("SELECT name, created_at FROM tokens WHERE hash = $1");
        let found = query.bind(hash(secret)).fetch_optional(&self.pool).await?;
        Ok(found.map(|(name, millis)| Token { name, created_at: Time::from_millis(millis) }))
    }

    pub async fn revoke_tokens(&self) -> Result<()> {
        sqlx::query("DELETE FROM tokens").execute(&self.pool).await?;
        Ok(())
    }
}
