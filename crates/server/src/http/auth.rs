//! Bearer tokens.

use axum::{
    extract::{FromRequestParts, Request, State},
    http::{HeaderMap, header, request::Parts},
    middleware::Next,
    response::Response,
};
use lowtide_api::ErrorCode;
use lowtide_store::Store;

use super::reply::Failure;

/// Lets a request through with its [`lowtide_store::Token`] attached. No body is read before this.
pub async fn require_token(
    State(store): State<Store>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let refusal = |message| Failure::new(ErrorCode::Unauthorized, message);
    let secret = bearer(request.headers());
    let secret = secret.ok_or_else(|| refusal("send a token, as `Authorization: Bearer TOKEN`"))?;
    let token = store.find_token(secret).await.map_err(|cause| {
        tracing::error!(%cause, "cannot look a token up");
        Failure::new(ErrorCode::Unavailable, "the database did not answer")
    })?;
    let token = token.ok_or_else(|| refusal("this server does not know the token"))?;
    request.extensions_mut().insert(token);
    Ok(next.run(request).await)
}

/// What a machine has sent as its token, not yet checked.
pub struct MachineToken(pub String);

impl<S: Send + Sync> FromRequestParts<S> for MachineToken {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let refusal = || {
            Failure::new(
                ErrorCode::Unauthorized,
                "send the machine's token, as `Authorization: Bearer TOKEN`",
            )
        };
        Ok(Self(bearer(&parts.headers).ok_or_else(refusal)?.into()))
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}
