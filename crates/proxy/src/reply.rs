//! The responses that the proxy makes itself. No body repeats anything that the caller sent.

use std::time::Duration;

use http::{
    HeaderName, HeaderValue, Response, StatusCode,
    header::{
        CACHE_CONTROL, CONNECTION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, LOCATION, RETRY_AFTER,
    },
};
use lowtide_model::Span;

use crate::{body::Body, page, wire::Fault};

/// Marks a response as the proxy's own, and gives the cause in one word.
const REASON: HeaderName = HeaderName::from_static("lowtide-reason");

#[derive(Debug, thiserror::Error)]
pub(crate) enum Reply {
    #[error("this service is awake")]
    Awake,
    /// With the page.
    #[error("this service is waking")]
    Waking(String),
    /// With the URL.
    #[error("this service is at another address")]
    Redirect(String),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("no rule serves this host and path")]
    NoRoute,
    #[error("this service is asleep, and this caller does not wake it")]
    Asleep { only_reads: bool },
    #[error("this service is switched off for now, and requests do not wake it")]
    Locked,
    #[error("this service has no healthy machine")]
    NoMachine,
    #[error("too many requests are already waiting for this service")]
    QueueFull,
    #[error("no machine of this service became ready within {}", Span(*.0))]
    Overdue(Duration),
    #[error("this route was removed, or the proxy is stopping")]
    Withdrawn,
    #[error(transparent)]
    BadGateway(Fault),
}

impl Reply {
    pub fn into_response(self) -> Response<Body> {
        const UNAVAILABLE: StatusCode = StatusCode::SERVICE_UNAVAILABLE;
        let (status, reason) = match self {
            Self::Awake => (StatusCode::OK, "awake"),
            Self::Waking(_) => (UNAVAILABLE, "waking"),
            Self::Redirect(_) => (StatusCode::PERMANENT_REDIRECT, "redirect"),
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, "malformed"),
            Self::Unsupported(_) => (StatusCode::NOT_IMPLEMENTED, "unsupported"),
            Self::NoRoute => (StatusCode::NOT_FOUND, "no-route"),
            // A monitor should stay green, but a write must not be told that it happened.
            Self::Asleep { only_reads: true } => (StatusCode::OK, "asleep"),
            Self::Asleep { only_reads: false } => (UNAVAILABLE, "asleep"),
            Self::Locked => (UNAVAILABLE, "switched-off"),
            Self::NoMachine => (UNAVAILABLE, "no-machine"),
            Self::QueueFull => (UNAVAILABLE, "queue-full"),
            Self::Overdue(_) => (UNAVAILABLE, "wake-deadline"),
            Self::Withdrawn => (UNAVAILABLE, "withdrawn"),
            Self::BadGateway(_) => (StatusCode::BAD_GATEWAY, "machine-failed"),
        };
        let mut response = Response::new(Body::Text(Some(format!("lowtide: {self}\n").into())));
        *response.status_mut() = status;
        let mut set = |name, value| {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        };
        set(CONTENT_TYPE, "text/plain; charset=utf-8");
        set(CACHE_CONTROL, "no-store");
        set(REASON, reason);
        match self {
            // What follows such a request on its connection cannot be trusted to be a new one.
            Self::Malformed(_) | Self::Unsupported(_) => set(CONNECTION, "close"),
            Self::Locked => {}
            Self::Redirect(url) => {
                response.headers_mut().extend(url.try_into().ok().map(|url| (LOCATION, url)));
            }
            Self::Waking(html) => {
                set(CONTENT_TYPE, "text/html; charset=utf-8");
                set(CONTENT_SECURITY_POLICY, page::POLICY);
                set(RETRY_AFTER, "5");
                *response.body_mut() = Body::Text(Some(html.into()));
            }
            _ if status == UNAVAILABLE => set(RETRY_AFTER, "5"),
            _ => {}
        }
        response
    }
}
