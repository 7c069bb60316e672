//! Why a call gave no answer.

use std::time::Duration;

use http::StatusCode;
use lowtide_cloud::CallError;
use lowtide_model::RefusalKind;

use super::{Reply, excerpt};

/// A [`CallError`] that still has the cloud's own code, for drivers that expect certain ones.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: Cause,
    /// Empty unless the cloud gave one.
    pub code: String,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The cloud said no, and did nothing.
    Refused(RefusalKind),
    /// The cloud did nothing because of the credentials. Newer ones may do.
    Credentials,
    /// The request never left.
    Unreachable,
    /// The request may have been carried out.
    Unknown,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, code: String::new(), message: message.into(), retry_after: None }
    }

    pub fn rejected(message: impl Into<String>) -> Self {
        Self::new(Cause::Refused(RefusalKind::Rejected), message)
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self::new(Cause::Unknown, message)
    }

    /// For a reply that cannot be understood, such as a gateway's HTML page.
    pub fn of_status(reply: &Reply) -> Self {
        let body = excerpt(&String::from_utf8_lossy(&reply.body));
        let message = format!("unexpected reply with status {}: {body}", reply.status);
        Self::new(Cause::of_status(reply.status), message.trim_end_matches([':', ' ']))
    }

    pub fn with_code(self, code: impl Into<String>) -> Self {
        Self { code: code.into(), ..self }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }
}

impl Cause {
    pub fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 => Self::Credentials,
            429 => Self::Refused(RefusalKind::Throttled),
            408 => Self::Unknown,
            300..500 => Self::Refused(RefusalKind::Rejected),
            _ => Self::Unknown,
        }
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure.cause {
            Cause::Refused(kind) => Self::refused(kind, failure.message),
            Cause::Credentials => Self::rejected(failure.message),
            // Nothing is wrong with the request, and the same one may succeed shortly.
            Cause::Unreachable => Self::refused(RefusalKind::Throttled, failure.message),
            Cause::Unknown => Self::Unknown(failure.message),
        }
    }
}
