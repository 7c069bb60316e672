//! Paths as a machine will read them, so that `/health/../admin` does not pass for `/health`.
//! This is for matching only: machines get the path as the caller wrote it.

use std::borrow::Cow;

/// Matches whole segments: `/api` covers `/api` and `/api/users`, but not `/apiary`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Prefix(Vec<u8>);

impl Prefix {
    pub fn new(prefix: &str) -> Self {
        let path = normalise(prefix);
        Self(path.strip_suffix(b"/").unwrap_or(&path).to_vec())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn covers(&self, path: &[u8]) -> bool {
        let ends_a_segment = |rest: &[u8]| matches!(rest, [] | [b'/', ..]);
        self.0.is_empty() || path.strip_prefix(&*self.0).is_some_and(ends_a_segment)
    }
}

/// Decodes percent escapes, merges slashes and resolves `.` and `..`.
pub(crate) fn normalise(path: &str) -> Cow<'_, [u8]> {
    let path = path.as_bytes();
    if !path.windows(2).any(|pair| matches!(pair, [b'%', _] | [b'/', b'/' | b'.'])) {
        return path.into();
    }
    let decoded = decode(path);
    let mut segments = Vec::new();
    for segment in decoded.split(|&byte| byte == b'/') {
        match segment {
            b"" | b"." => {}
            b".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    [&b"/"[..], &segments.join(&b'/')].concat().into()
}

fn decode(mut path: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|value| value as u8);
    let mut decoded = Vec::with_capacity(path.len());
    while let [first, rest @ ..] = path {
        if let [b'%', high, low, after @ ..] = path
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            decoded.push(high << 4 | low);
            path = after;
        } else {
            decoded.push(*first);
            path = rest;
        }
    }
    decoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_what_a_machine_would_read_as_under_it() {
        let covers = |prefix, path| Prefix::new(prefix).covers(&normalise(path));
        for path in ["/api", "/api/", "/api/x", "//api", "/%61pi/x", "/x/../api", "/../api/./y"] {
            assert!(covers("/api", path) && covers("/api/", path), "{path}");
        }
        for path in ["/", "/apiary", "/API", "/api/../admin", "/api/%2e%2E/admin", "/api%", "*"] {
            assert!(!covers("/api", path) && covers("/", path), "{path}");
        }
        assert!(covers("/café", "/caf%C3%A9/menu"));
    }
}
