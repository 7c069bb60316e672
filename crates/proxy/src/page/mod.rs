//! What a browser is shown while its target wakes.

use std::time::Duration;

use http::{HeaderName, Method, header::UPGRADE_INSECURE_REQUESTS, request::Parts};
use lowtide_model::Rule;

/// A target that is ready sooner than this is not worth a page.
pub(crate) const SHOWN_AFTER: Duration = Duration::from_secs(1);
pub(crate) const POLICY: &str = "default-src 'none'; connect-src 'self'; img-src data:; \
    script-src 'unsafe-inline'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

static FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
static WAIT: HeaderName = HeaderName::from_static("lowtide-wait");

/// Whether a person is looking at the answer, and loading it again does no harm.
pub(crate) fn is_navigation(head: &Parts) -> bool {
    head.method == Method::GET
        && match head.headers.get(&FETCH_MODE) {
            Some(mode) => mode == "navigate",
            // Browsers name the mode only to secure origins. This they send with navigations alone.
            None => head.headers.contains_key(UPGRADE_INSECURE_REQUESTS),
        }
}

pub(crate) fn is_waiting(head: &Parts) -> bool {
    head.method == Method::HEAD && head.headers.contains_key(&WAIT)
}

pub(crate) fn render(rule: &Rule) -> String {
    let name = rule.name.replace('&', "&amp;").replace('<', "&lt;");
    // The name goes in last, so that nothing in it is taken for a placeholder.
    include_str!("page.html")
        .replace("{script}", include_str!("page.js"))
        .replace("{deadline}", &rule.wake_deadline.as_millis().to_string())
        .replace("{name}", &name)
}
