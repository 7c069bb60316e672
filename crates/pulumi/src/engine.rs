//! Messages for the user, which only Pulumi's engine can show.

use std::time::Duration;

use parking_lot::Mutex;

use crate::protocol::{Caller, LogRequest, LogSeverity};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Engine(Mutex<Option<Caller>>);

impl Engine {
    pub fn attach(&self, address: &str) {
        if let Ok(caller) = Caller::new(address, "pulumirpc.Engine") {
            *self.0.lock() = Some(caller);
        }
    }

    pub async fn note(&self, urn: &str, message: String) {
        self.log(LogSeverity::Info, urn, message, false).await;
    }

    pub async fn warn(&self, urn: &str, message: String) {
        self.log(LogSeverity::Warning, urn, message, false).await;
    }

    /// Shown beside the resource until the next message.
    pub async fn progress(&self, urn: &str, message: String) {
        self.log(LogSeverity::Info, urn, message, true).await;
    }

    async fn log(&self, severity: LogSeverity, urn: &str, message: String, ephemeral: bool) {
        let Some(caller) = self.0.lock().clone() else { return };
        let request = LogRequest { severity: severity.into(), message, urn: urn.into(), ephemeral };
        // A lost message is no reason to fail a deployment.
        let _ = tokio::time::timeout(PATIENCE, caller.call::<_, ()>("Log", request)).await;
    }
}
