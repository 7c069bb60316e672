//! Signature version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{
        PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
        UriPathNormalizationMode,
    },
    sign::v4::SigningParams,
};
use bytes::Bytes;

use super::service::{S3, Service};
use crate::call::Failure;

pub(super) fn sign(
    request: &mut http::Request<Bytes>,
    credentials: Credentials,
    service: &Service,
    region: &str,
) -> Result<(), Failure> {
    let mut settings = SigningSettings::default();
    if service.signing_name == S3.signing_name {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let identity = credentials.into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service.signing_name)
        .time(SystemTime::now())
        .settings(settings)
        .build()
        .map_err(unsignable)?;
    let headers = request.headers().iter();
    let headers = headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let (url, body) = (request.uri().to_string(), SignableBody::Bytes(request.body()));
    let signable =
        SignableRequest::new(request.method().as_str(), url, headers, body).map_err(unsignable)?;
    let signed = aws_sigv4::http_request::sign(signable, &params.into()).map_err(unsignable)?;
    signed.into_parts().0.apply_to_request_http1x(request);
    Ok(())
}

fn unsignable(error: impl std::error::Error) -> Failure {
    Failure::rejected(format!("cannot sign the request: {error}"))
}
