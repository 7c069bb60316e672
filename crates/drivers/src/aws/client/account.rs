//! Which account the credentials lead to. The host's keys can change at any time.

use serde_json::json;

use super::{Client, Operation, service::STS};
use crate::call::Failure;

/// It needs no permission.
pub const IDENTITY: Operation = STS.read("GetCallerIdentity");

#[derive(Default)]
pub(super) struct Whereabouts {
    /// The access key that was last asked about, and its account.
    asked: Option<(String, String)>,
    /// The account of the last listing.
    listed: Option<String>,
}

impl Client {
    /// Asks AWS only when the credentials have changed.
    pub(in crate::aws) async fn account(&self) -> Result<String, Failure> {
        let key = self.access_key().await?;
        let asked = self.0.whereabouts.lock().asked.clone();
        if let Some((_, account)) = asked.filter(|(asked, _)| *asked == key) {
            return Ok(account);
        }
        let account: String = self.call(&IDENTITY, json!({})).await?.required("Account")?;
        // The call may have renewed them.
        if self.access_key().await? == key {
            self.0.whereabouts.lock().asked = Some((key, account.clone()));
        }
        Ok(account)
    }

    async fn access_key(&self) -> Result<String, Failure> {
        Ok(self.0.identity.credentials().await?.access_key_id().to_owned())
    }

    /// Fails unless the credentials still lead to `account`.
    pub(in crate::aws) async fn still_in(&self, account: &str) -> Result<(), Failure> {
        match self.account().await? {
            now if now == account => Ok(()),
            now => Err(Failure::unknown(format!(
                "the credentials have changed from the account {account} to {now}"
            ))),
        }
    }

    pub(in crate::aws) fn note_listed(&self, account: &str) {
        self.0.whereabouts.lock().listed = Some(account.into());
    }

    /// What was decided on a listing of one account must not be done in another.
    pub(in crate::aws) async fn still_where_listed(&self) -> Result<(), Failure> {
        let listed = self.0.whereabouts.lock().listed.clone();
        match listed {
            Some(account) => self.still_in(&account).await,
            None => Ok(()),
        }
    }
}
