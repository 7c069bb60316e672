//! A request as a machine will get it.

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, Method, Request, Uri, Version,
    header::{CONNECTION, CONTENT_LENGTH, COOKIE, TE, TRANSFER_ENCODING, UPGRADE},
    request::Parts,
};
use http_body::Body;
use http_body_util::{Either, Empty};
use hyper::body::Incoming;
use lowtide_model::Scheme;

use super::{
    hop::{Options, is_hop_by_hop, items},
    upload::Upload,
};
use crate::{caller::Caller, reply::Reply, ticket::Errand};

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const LONGEST_DESCRIBED_PATH: usize = 120;

pub(crate) struct Outbound {
    pub(super) head: Vec<u8>,
    pub(super) method: Method,
    /// Taken when a machine starts to read it.
    pub(super) body: Option<Upload>,
    has_body: bool,
    pub wants_upgrade: bool,
}

impl Outbound {
    pub fn new(
        parts: &Parts,
        authority: &str,
        body: Incoming,
        caller: &Caller,
    ) -> Result<Self, Reply> {
        let Parts { method, uri, version, headers, .. } = parts;
        let mut options = Options::default();
        headers.get_all(CONNECTION).iter().for_each(|value| options.add(value.as_bytes()));
        let has_body = !body.is_end_stream();

        let mut head = Head(Vec::with_capacity(512));
        head.text(&[method.as_str(), " ", uri.path()]);
        if let Some(query) = uri.query() {
            head.text(&["?", query]);
        }
        head.text(&[" HTTP/1.1\r\nhost: ", authority, "\r\n"]);
        let (mut has_cookies, mut was_forwarded) = (false, false);
        for (name, value) in headers {
            if options.named.contains(name) {
                continue;
            } else if name == COOKIE {
                has_cookies = true;
            } else if name == X_FORWARDED_FOR {
                was_forwarded = true;
            } else if passes(name) {
                head.field(name, value.as_bytes());
            }
        }
        if has_cookies {
            // HTTP/2 splits cookies over several fields, and HTTP/1.1 allows only one.
            head.field(&COOKIE, &joined(headers, &COOKIE, b"; "));
        }

        head.text(&["x-forwarded-for: "]);
        if was_forwarded {
            head.0.extend(joined(headers, &X_FORWARDED_FOR, b", "));
            head.text(&[", "]);
        }
        head.text(&[&caller.peer_text, "\r\nx-forwarded-proto: ", caller.scheme.as_str()]);
        head.text(&[
            "\r\nx-forwarded-host: ",
            authority,
            "\r\nx-forwarded-port: ",
            &caller.port_text,
            "\r\n",
        ]);

        let may_upgrade = options.upgrade && *version == Version::HTTP_11 && !has_body;
        let protocols = may_upgrade.then(|| joined(headers, &UPGRADE, b", "));
        let protocols = protocols.filter(|protocols| is_tunnelled(protocols));
        if let Some(protocols) = &protocols {
            head.field(&CONNECTION, b"upgrade");
            head.field(&UPGRADE, protocols);
        }

        let length = body.size_hint().exact();
        match length {
            Some(0) if !headers.contains_key(CONTENT_LENGTH) && !expects_body(method) => {}
            Some(length) => head.field(&CONTENT_LENGTH, length.to_string().as_bytes()),
            None => {
                let codings = joined(headers, &TRANSFER_ENCODING, b",");
                if items(&codings).count() > 1 {
                    return Err(Reply::Unsupported("a transfer coding other than chunked"));
                }
                head.field(&TRANSFER_ENCODING, b"chunked");
            }
        }
        head.text(&["\r\n"]);

        Ok(Self {
            head: head.0,
            method: method.clone(),
            body: has_body.then(|| Upload { body, length, version: *version }),
            has_body,
            wants_upgrade: protocols.is_some(),
        })
    }

    /// The same request for HTTP/2. It is read back from the head, so both get the same headers.
    pub fn take_for_http2(
        &mut self,
        scheme: Scheme,
    ) -> Option<Request<Either<Upload, Empty<Bytes>>>> {
        let lines = self.head.iter().filter(|&&byte| byte == b'\n').count();
        let mut fields = vec![httparse::EMPTY_HEADER; lines];
        let mut head = httparse::Request::new(&mut fields);
        head.parse(&self.head).ok()?;
        let (host, fields) = head.headers.split_first()?;
        let uri = Uri::builder().scheme(scheme.as_str()).authority(host.value);
        let uri = uri.path_and_query(head.path?).build().ok()?;
        let mut request = Request::builder().method(&self.method).uri(uri).header(TE, "trailers");
        for field in fields.iter().filter(|field| field.name != TRANSFER_ENCODING) {
            request = request.header(field.name, field.value);
        }
        request.body(self.body.take().map_or(Either::Right(Empty::new()), Either::Left)).ok()
    }

    /// Whether doing it twice is the same as doing it once, and all of it is still at hand.
    pub fn is_repeatable(&self) -> bool {
        self.method.is_idempotent() && !self.has_body
    }
}

impl Errand for Outbound {
    fn has_body(&self) -> bool {
        self.has_body
    }

    fn only_reads(&self) -> bool {
        self.method.is_safe() && !self.wants_upgrade
    }

    /// `GET /cart from 10.0.0.7`. The query is left out, since it may hold a secret.
    fn describe(&self, caller: &Caller) -> String {
        let mut words = self.head.split(|byte| b" ?".contains(byte));
        let mut word = || {
            let word = words.next().unwrap_or_default();
            word[..word.len().min(LONGEST_DESCRIBED_PATH)].escape_ascii()
        };
        format!("{} {} from {}", word(), word(), caller.peer)
    }
}

pub(super) struct Head(pub Vec<u8>);

impl Head {
    pub fn text(&mut self, pieces: &[&str]) {
        pieces.iter().for_each(|piece| self.0.extend_from_slice(piece.as_bytes()));
    }

    pub fn field(&mut self, name: &HeaderName, value: &[u8]) {
        self.text(&[name.as_str(), ": "]);
        self.0.extend_from_slice(value);
        self.text(&["\r\n"]);
    }
}

/// Whether a caller's header or trailer goes to the machine as it is.
pub(super) fn passes(name: &HeaderName) -> bool {
    // What only the proxy may say. CGI and its heirs read `_` in a name as `-`.
    const CLAIMS: [&str; 5] = [
        "x-forwarded-for",
        "x-forwarded-host",
        "x-forwarded-port",
        "x-forwarded-proto",
        "x-real-ip",
    ];
    let text = name.as_str();
    let spells = |claim: &&str| {
        let dashed = text.bytes().map(|byte| if byte == b'_' { b'-' } else { byte });
        claim.len() == text.len() && dashed.eq(claim.bytes())
    };
    !is_hop_by_hop(name)
        && !matches!(text, "host" | "content-length" | "expect" | "forwarded" | "http2-settings")
        && !CLAIMS.iter().any(spells)
}

/// A tunnel to HTTP/2 would carry further requests past routing and the forwarded headers.
fn is_tunnelled(protocols: &[u8]) -> bool {
    let is_http = |item: &[u8]| {
        let item = item.to_ascii_lowercase();
        item.starts_with(b"h2") || item.starts_with(b"http")
    };
    !protocols.is_empty() && !items(protocols).any(is_http)
}

fn expects_body(method: &Method) -> bool {
    matches!(*method, Method::POST | Method::PUT | Method::PATCH)
}

fn joined(headers: &HeaderMap, name: &HeaderName, separator: &[u8]) -> Vec<u8> {
    headers.get_all(name).iter().map(|value| value.as_bytes()).collect::<Vec<_>>().join(separator)
}
