//! The parts of a request. A part that cannot be read fails in the API's one error shape.

use std::time::Duration;

use axum::{
    extract::{self, FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use lowtide_api::{ErrorCode, limits};
use serde::de::DeserializeOwned;

use super::{json, reply::Failure};

const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// The one variable segment of a route's path.
pub struct Path<T>(pub T);

pub struct Query<T>(pub T);

/// A JSON body. An empty one is an object with no fields.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path = extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|rejection| Failure::bad_request(rejection.body_text()))?.0))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = extract::Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|rejection| Failure::bad_request(rejection.body_text()))?.0))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        let too_large = || Failure(limits::body_too_large());
        if request.body().size_hint().lower() > limits::BODY_BYTES as u64 {
            return Err(too_large());
        }
        let read = Limited::new(request.into_body(), limits::BODY_BYTES).collect();
        let bytes = match tokio::time::timeout(BODY_TIMEOUT, read).await {
            Ok(Ok(collected)) => collected.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(_)) | Err(_) => return Err(Failure::bad_request("the body did not arrive")),
        };
        json::parse(&bytes).map(Self).map_err(|cause| Failure::new(ErrorCode::BadRequest, cause))
    }
}
