//! How a call to a cloud ends: done, refused or unknown.

use lowtide_model::{MachineId, Refusal, RefusalKind};

pub type Outcome<T> = Result<T, CallError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// This call did nothing. An earlier one with the same token still may have.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The call may or may not have had its effect. Repeating it is safe, and a listing settles it.
    #[error("{0}")]
    Unknown(String),
}

impl CallError {
    pub fn refused(kind: RefusalKind, message: impl Into<String>) -> Self {
        Self::Refused(Refusal { kind, message: message.into() })
    }

    pub fn rejected(message: impl Into<String>) -> Self {
        Self::refused(RefusalKind::Rejected, message)
    }

    /// The answer to a call on a machine that the caller does not own.
    pub fn foreign(machine: &MachineId) -> Self {
        Self::rejected(format!("machine {machine} belongs to another installation"))
    }

    pub fn refusal_kind(&self) -> Option<RefusalKind> {
        match self {
            Self::Refused(refusal) => Some(refusal.kind),
            Self::Unknown(_) => None,
        }
    }
}
