//! Headers that concern one connection only, and so stop at the proxy.

use std::collections::HashSet;

use http::HeaderName;

pub(super) fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// The items of a comma-separated value.
pub(super) fn items(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// What the `Connection` headers of a message say.
#[derive(Default)]
pub(super) struct Options {
    pub close: bool,
    pub keep_alive: bool,
    pub upgrade: bool,
    /// Further headers that stop here.
    pub named: HashSet<HeaderName>,
}

impl Options {
    pub fn add(&mut self, value: &[u8]) {
        for item in items(value) {
            if item.eq_ignore_ascii_case(b"keep-alive") {
                self.keep_alive = true;
            } else if item.eq_ignore_ascii_case(b"close") {
                self.close = true;
            } else if item.eq_ignore_ascii_case(b"upgrade") {
                self.upgrade = true;
            } else {
                self.named.extend(HeaderName::from_bytes(item));
            }
        }
    }
}
