//! The head of a machine's response, as the caller will get it.

use std::{
    future::poll_fn,
    mem::{self, MaybeUninit},
};

use bytes::{Bytes, BytesMut};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode,
    header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE},
};
use httparse::{ParserConfig, Status};
use hyper::ext::ReasonPhrase;

use super::{
    Fault, MAX_HEAD_BYTES, MAX_HEADERS, Outbound,
    framing::Framing,
    hop::{Options, is_hop_by_hop, items},
    link::Reader,
};

const BAD_HEAD: Fault = Fault::Invalid("a malformed head");

/// How the body is delimited, and whether another request may follow it.
pub(super) struct Terms {
    pub framing: Framing,
    pub keep_alive: bool,
}

pub(super) async fn read_head(
    reader: &mut Reader,
    request: &Outbound,
    headers: &mut HeaderMap,
) -> Result<Response<Terms>, Fault> {
    let mut on_close = Fault::Unanswered;
    loop {
        let seen = reader.buffer.len();
        if !matches!(poll_fn(|cx| reader.poll_fill(cx)).await, Ok(true)) {
            return Err(on_close);
        }
        on_close = Fault::Truncated;
        // A head ends with a line, so one that trickles in is not parsed again for every byte.
        if (seen == 0 || reader.buffer[seen..].contains(&b'\n'))
            && let Some(response) = parse(&mut reader.buffer, request, headers)?
        {
            return Ok(response);
        }
        if reader.buffer.len() > MAX_HEAD_BYTES {
            return Err(Fault::Invalid("a head over 64 KiB"));
        }
    }
}

/// Takes the final head from the buffer once it is whole, and drops interim ones.
fn parse(
    buffer: &mut BytesMut,
    request: &Outbound,
    headers: &mut HeaderMap,
) -> Result<Option<Response<Terms>>, Fault> {
    let bytes = buffer.split().freeze();
    let mut rest = &bytes[..];
    let response = loop {
        let mut fields = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut []);
        let parsed = ParserConfig::default().parse_response_with_uninit_headers(
            &mut head,
            rest,
            &mut fields,
        );
        let Status::Complete(length) = parsed.map_err(|_| BAD_HEAD)? else { break None };
        rest = &rest[length..];
        if !matches!(head.code, Some(100 | 102..200)) {
            break Some(translate(&head, &bytes, request, mem::take(headers))?);
        }
    };
    buffer.extend_from_slice(rest);
    Ok(response)
}

fn translate(
    head: &httparse::Response<'_, '_>,
    bytes: &Bytes,
    request: &Outbound,
    mut headers: HeaderMap,
) -> Result<Response<Terms>, Fault> {
    let status = StatusCode::from_u16(head.code.unwrap_or(0)).map_err(|_| BAD_HEAD)?;
    let switches = status == StatusCode::SWITCHING_PROTOCOLS;
    if switches && !request.wants_upgrade {
        return Err(Fault::Invalid("an upgrade that nobody asked for"));
    }

    let (mut options, mut length, mut is_chunked) = (Options::default(), None, false);
    for field in &*head.headers {
        let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(|_| BAD_HEAD)?;
        if name == CONNECTION {
            options.add(field.value);
        } else if name == CONTENT_LENGTH {
            length = Some(content_length(field.value, length)?);
        } else if name == TRANSFER_ENCODING {
            if mem::replace(&mut is_chunked, true) || !field.value.eq_ignore_ascii_case(b"chunked")
            {
                return Err(Fault::Invalid("a transfer coding other than chunked"));
            }
        } else if !is_hop_by_hop(&name) || (switches && name == UPGRADE) {
            let value = HeaderValue::from_maybe_shared(bytes.slice_ref(field.value));
            headers.try_append(name, value.map_err(|_| BAD_HEAD)?).map_err(|_| BAD_HEAD)?;
        }
    }
    for name in &options.named {
        headers.remove(name);
    }
    if switches {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    }

    // hyper writes the length of a body that it sends. Only that of an absent one is passed on.
    let framing = match length {
        _ if matches!(status.as_u16(), 101 | 204 | 304) => Framing::Length(0),
        _ if request.method == Method::HEAD => {
            headers.extend(length.map(|length| (CONTENT_LENGTH, length.into())));
            Framing::Length(0)
        }
        _ if is_chunked => Framing::ChunkSize,
        Some(length) => Framing::Length(length),
        None => Framing::UntilClose,
    };
    let keep_alive = !options.close
        && (head.version == Some(1) || options.keep_alive)
        && !(is_chunked && length.is_some())
        && framing != Framing::UntilClose;

    let mut response = Response::new(Terms { framing, keep_alive });
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    if let Some(reason) = head.reason.filter(|&reason| Some(reason) != status.canonical_reason())
        && let Ok(reason) = ReasonPhrase::try_from(reason.as_bytes())
    {
        response.extensions_mut().insert(reason);
    }
    Ok(response)
}

/// A length may be stated more than once, if it is the same each time.
fn content_length(value: &[u8], mut stated: Option<u64>) -> Result<u64, Fault> {
    const BAD_LENGTH: Fault = Fault::Invalid("a Content-Length that is not one number");
    for item in items(value) {
        let digits = str::from_utf8(item).ok().filter(|text| !text.starts_with('+'));
        let length = digits.and_then(|digits| digits.parse().ok()).ok_or(BAD_LENGTH)?;
        if stated.replace(length).is_some_and(|earlier| earlier != length) {
            return Err(BAD_LENGTH);
        }
    }
    stated.ok_or(BAD_LENGTH)
}
