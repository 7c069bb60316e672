//! A machine's start-up script, plain or in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lowtide_model::UserData;

use crate::findings::Findings;

/// Four times what EC2 allows, and half of what Linux allows in one argument.
const MAX_BYTES: usize = 64 << 10;
const GZIP: &[u8] = &[0x1f, 0x8b];

/// Text that is base64 of readable text is decoded. A command that only looks like base64, such as
/// `true`, decodes to noise and is taken as it is. With `binary`, base64 of gzip data is kept compressed.
pub(super) fn read(
    given: &str,
    path: &str,
    binary: bool,
    findings: &mut Findings,
) -> Option<UserData> {
    let unwrapped: String = given.lines().map(str::trim).collect();
    let decoded = STANDARD.decode(unwrapped).unwrap_or_default();
    let readable = |text: &&str| text.chars().all(|c| !c.is_control() || "\t\r\n\x1b".contains(c));
    let script = str::from_utf8(&decoded).ok().filter(readable).filter(|text| !text.is_empty());
    let script = script.unwrap_or(given);
    if decoded.starts_with(GZIP) && binary {
        return Some(UserData::Binary(decoded.into()));
    } else if decoded.starts_with(GZIP) {
        findings
            .error(path, "the local cloud takes no compressed user data: give the script itself");
    } else if script.len() > MAX_BYTES {
        findings.error(path, format!("the script is larger than {} KiB", MAX_BYTES >> 10));
    } else if script.contains('\0') {
        findings.error(path, "the script has a NUL character");
    }
    // As a Windows editor saves it, no shell would run it.
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    (!script.trim().is_empty()).then(|| UserData::new(&script))
}
