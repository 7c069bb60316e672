//! All that reaches the terminal. Results go to stdout and everything else to stderr.
//!
//! Colour is dropped for pipes and under `NO_COLOR`. Text that a user or a server wrote goes
//! through [`clean`], which [`paint`] and [`Table`] do by themselves.

mod table;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
pub use table::{Cell, Table};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Whoever read stdout has gone, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
struct ClosedPipe;

/// A failure that the command has already explained on stderr.
#[derive(Debug, thiserror::Error)]
#[error("the command failed")]
pub struct Reported;

/// Writes a line of the result.
pub fn line(text: impl Display) -> anyhow::Result<()> {
    writeln!(anstream::stdout().lock(), "{text}").map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow::Error::new(error).context("cannot write to stdout"),
    })
}

/// Writes the result for a script.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    line(clean_json(&serde_json::to_string_pretty(value)?))
}

/// Writes one of a stream of results for a script.
pub fn json_line(value: &impl Serialize) -> anyhow::Result<()> {
    line(clean_json(&serde_json::to_string(value)?))
}

/// Writes a line of progress or advice.
pub fn note(text: impl Display) {
    // With stderr gone there is nowhere to complain.
    let _ = writeln!(anstream::stderr().lock(), "{text}");
}

/// Cleans `text` and styles it.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", clean(text))
}

/// Spells out the characters that would move the cursor, restyle the terminal or reorder a line.
pub fn clean(text: impl Display) -> String {
    let mut cleaned = String::new();
    for c in text.to_string().chars() {
        if steers_terminal(c) { cleaned.extend(c.escape_default()) } else { cleaned.push(c) }
    }
    cleaned
}

/// JSON escapes only the ASCII controls by itself.
fn clean_json(json: &str) -> String {
    let mut cleaned = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && steers_terminal(c) {
            cleaned.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            cleaned.push(c);
        }
    }
    cleaned
}

fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Explains a command's failure, and gives the code to exit with.
pub fn report(error: &anyhow::Error) -> ExitCode {
    if error.is::<ClosedPipe>() {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() {
        let lines: Vec<String> = format!("{error:#}").lines().map(clean).collect();
        note(format_args!("{} {}", paint(BAD.bold(), "error:"), lines.join("\n")));
    }
    ExitCode::FAILURE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(clean("é\u{1b}[2J\r\n\u{9b}\u{202e}"), r"é\u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn cleaned_json_means_the_same() {
        let text = "a\u{1b}\u{7f}\u{9b}\u{202e}\n";
        let json = clean_json(&serde_json::to_string(text).unwrap());
        assert!(!json.contains(steers_terminal));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
