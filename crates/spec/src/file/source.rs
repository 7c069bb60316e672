//! Turns bytes of a file into a line, a column and an excerpt that shows no secret.

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

use super::tree::Span;
use crate::diagnostic::{Anchor, Diagnostic};

/// How much of a long line is shown on each side of a place.
const CONTEXT_BYTES: usize = 120;

/// A diagnostic with its place in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Located {
    /// What is the matter.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The line, if it is safe to show.
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

/// A line of a file, or the relevant part of a long one, with stars in place of secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The text, without control characters.
    pub text: String,
    /// The bytes of `text` to underline.
    pub span: Range<usize>,
}

pub(super) struct Source {
    pub(super) text: String,
    line_starts: Vec<usize>,
    /// For each byte, whether it is secret. Unset if the file is too broken to tell.
    secret: Option<Vec<bool>>,
}

impl Source {
    pub(super) fn new(text: &str, secrets: Option<&HashSet<Span>>) -> Self {
        let breaks =
            text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        let secret = secrets.map(|spans| {
            let mut secret = vec![false; text.len()];
            spans.iter().for_each(|span| secret[span.clone()].fill(true));
            secret
        });
        let line_starts = [0].into_iter().chain(breaks.map(|(at, _)| at + 1)).collect();
        Self { text: text.to_owned(), line_starts, secret }
    }

    pub(super) fn locate(&self, diagnostic: Diagnostic, span: Span) -> Located {
        let line = self.line_starts.partition_point(|start| *start <= span.start);
        let line_start = self.line_starts[line - 1];
        let column = self.text[line_start..span.start].chars().count() + 1;
        // A reference is no secret, even inside one.
        let reveal =
            matches!(&diagnostic.anchor, Anchor::Text(text) if self.text[span.clone()] == *text);
        Located { excerpt: self.excerpt(line_start, span, reveal), diagnostic, line, column }
    }

    fn excerpt(&self, line_start: usize, span: Span, reveal: bool) -> Option<Excerpt> {
        let secret = self.secret.as_ref()?;
        let from =
            self.text.ceil_char_boundary(span.start.saturating_sub(CONTEXT_BYTES)).max(line_start);
        let to = self.text.floor_char_boundary(span.start + 2 * CONTEXT_BYTES);
        let to = self.text[span.start..to].find(['\n', '\r']).map_or(to, |end| span.start + end);
        let shown = |range: Span, reveal: bool| -> String {
            let show = |(at, c): (usize, char)| match c {
                ' ' | '\t' => c,
                _ if secret[range.start + at] && !reveal => '*',
                _ if c.is_control() => '\u{fffd}',
                _ => c,
            };
            self.text[range.clone()].char_indices().map(show).collect()
        };
        let end = span.end.min(to);
        let (before, inside) = (shown(from..span.start, false), shown(span.start..end, reveal));
        let span = before.len()..before.len() + inside.trim_end().len();
        Some(Excerpt { text: before + &inside + &shown(end..to, false), span })
    }
}
