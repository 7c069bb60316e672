//! The one host that a request is for. The proxy and the machine must not be able to disagree on it.

use std::borrow::Cow;

use http::{Method, Version, header::HOST, request::Parts};

use crate::{caller::Caller, reply::Reply};

/// The host and port as the caller wrote them.
pub(crate) fn authority<'a>(head: &'a Parts, caller: &Caller) -> Result<Cow<'a, str>, Reply> {
    const INVALID: Reply = Reply::Malformed("the host is not valid");
    if head.method == Method::CONNECT {
        return Err(Reply::Unsupported("CONNECT"));
    }
    let mut hosts = head.headers.get_all(HOST).iter();
    let authority = match (head.uri.authority(), hosts.next(), hosts.next()) {
        (_, _, Some(_)) => return Err(Reply::Malformed("there is more than one Host header")),
        (Some(authority), ..) => authority.as_str(),
        (None, Some(host), _) => host.to_str().map_err(|_| INVALID)?,
        (None, None, _) if head.version == Version::HTTP_10 => {
            return Ok(caller.local.to_string().into());
        }
        (None, None, _) => return Err(Reply::Malformed("the Host header is missing")),
    };
    let is_allowed = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_' | b':' | b'[' | b']')
    };
    let (name, port) = split_port(authority);
    let is_valid = !name.is_empty()
        && name.bytes().all(is_allowed)
        && (name.starts_with('[') || !name.contains(':'))
        && port.bytes().all(|byte| byte.is_ascii_digit());
    if is_valid { Ok(authority.into()) } else { Err(INVALID) }
}

/// The name to route by: in lower case, without a port or a final dot.
pub(crate) fn host_name(authority: &str) -> Cow<'_, str> {
    let name = split_port(authority).0.trim_end_matches('.');
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

pub(crate) fn split_port(authority: &str) -> (&str, &str) {
    authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, ""))
}
