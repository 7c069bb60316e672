//! The path of a URL, as probes ask for it and routes match it.

use crate::findings::Findings;

/// What a probe asks for, with its query if it has one.
pub(super) fn request(given: &str, at: &str, findings: &mut Findings) -> String {
    if !given.chars().all(|c| c.is_ascii_graphic() && !"#<>`\"".contains(c)) {
        findings.error(at, "spaces and special characters in a path must be percent-encoded");
    }
    format!("/{}", given.strip_prefix('/').unwrap_or(given))
}

/// Whole leading segments, so `/api`, `/api/` and `/api/*` are the same.
pub(super) fn prefix(given: &str, at: &str, findings: &mut Findings) -> String {
    let segments = given.strip_suffix("/*").unwrap_or(given).trim_end_matches('/');
    if segments.contains(['*', '?']) {
        findings.error(
            at,
            "this is a prefix of whole segments, such as `/api`, with no pattern or query",
        );
    }
    request(segments, at, findings)
}
