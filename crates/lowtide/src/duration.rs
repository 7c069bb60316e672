//! Durations on the command line.

use std::time::Duration;

use jiff::{SpanRelativeTo, fmt::friendly::SpanParser};

/// Reads `90s`, `1.5h`, `2m 30s` or `1d`. A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    let span = SpanParser::new().parse_span(format!("{text}{unit}"));
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = signed.ok().and_then(|signed| signed.try_into().ok());
    duration.ok_or_else(|| "expected a duration such as 30s, 5m or 1h30m".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_ninety_seconds_agree() {
        for text in ["90", "90s", "90S", " 1m30s", "1m 30s", "1.5m", "90000ms", "90 seconds"] {
            assert_eq!(parse(text), Ok(Duration::from_secs(90)), "{text}");
        }
    }

    #[test]
    fn what_has_no_fixed_positive_length_is_refused() {
        for text in ["", "-5s", "5s ago", "1 month", "inf", "1e400", "soon"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
