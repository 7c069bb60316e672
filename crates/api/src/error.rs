//! The one shape that every failure has.

use std::fmt;

messages! {
    /// The body of every response that is not a success.
    pub struct Error {
        pub code: ErrorCode,
        /// What went wrong, for a person.
        pub message: String,
        /// Each fault in a submitted file or resource.
        #[serde(default)]
        pub diagnostics: Vec<Diagnostic>,
    }

    #[derive(Copy, Eq)]
    pub enum ErrorCode {
        /// The request could not be read.
        BadRequest,
        /// The token is missing or wrong.
        Unauthorized,
        /// This server never had a resource with that id, or a stack or machine with that name.
        NotFound,
        /// This server had the resource, and it has been deleted.
        Deleted,
        UnknownRoute,
        MethodNotAllowed,
        /// The request is sound, and the present state does not allow it.
        Conflict,
        /// What was previewed is no longer what would happen.
        Stale,
        TooLarge,
        /// The submitted resources have faults, which the diagnostics list.
        Invalid,
        /// The database or a cloud did not answer. The same request may succeed later.
        Unavailable,
        Internal,
    }

    /// A fault in a resource, or a remark on it.
    pub struct Diagnostic {
        pub severity: Severity,
        pub message: String,
        /// The resource's name in its file.
        pub resource: Option<String>,
        /// The property, as in `scaleGroup.id` or `https[0].proxyId`. Empty for the resource as a whole.
        #[serde(default)]
        pub path: String,
        /// What to do about it.
        pub help: Option<String>,
        pub position: Option<Position>,
    }

    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Severity {
        /// Nothing is changed while there is one of these.
        Error,
        Warning,
        Note,
    }

    /// A place in a submitted file. Both count from 1.
    #[derive(Copy, Eq)]
    pub struct Position {
        pub line: u32,
        pub column: u32,
    }
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), diagnostics: Vec::new() }
    }

    pub fn invalid(diagnostics: Vec<Diagnostic>) -> Self {
        let message = match diagnostics.iter().filter(|d| d.severity == Severity::Error).count() {
            1 => "found 1 error and changed nothing".into(),
            count => format!("found {count} errors and changed nothing"),
        };
        Self { code: ErrorCode::Invalid, message, diagnostics }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        let mut errors = self.diagnostics.iter().filter(|d| d.severity == Severity::Error);
        errors.try_for_each(|diagnostic| write!(f, "\n  {diagnostic}"))
    }
}

impl std::error::Error for Error {}

impl ErrorCode {
    pub fn http_status(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::NotFound | Self::UnknownRoute => 404,
            Self::MethodNotAllowed => 405,
            Self::Conflict | Self::Stale => 409,
            Self::Deleted => 410,
            Self::TooLarge => 413,
            Self::Invalid => 422,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "{line}:{column}: ")?;
        }
        if let Some(resource) = &self.resource {
            write!(f, "{resource}: ")?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}
