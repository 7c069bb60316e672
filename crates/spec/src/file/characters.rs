//! The text that the YAML parser reads, and the way back from its positions to the file's bytes.

use std::borrow::Cow;

use serde::de::IgnoredAny;

pub(super) struct Characters<'a> {
    pub(super) text: Cow<'a, str>,
    /// Where each character of `text` starts in the file. Empty where characters are bytes.
    starts: Vec<u32>,
    length: usize,
}

impl<'a> Characters<'a> {
    /// JSON is YAML but for one thing: it escapes some characters in two halves. Those are joined.
    pub(super) fn new(file: &'a str) -> Self {
        let has_halves = (file.contains("\\ud") || file.contains("\\uD"))
            && serde_json::from_str::<IgnoredAny>(file).is_ok();
        if file.is_ascii() && !has_halves {
            return Self { text: file.into(), starts: Vec::new(), length: file.len() };
        }
        let (mut text, mut starts) = (String::new(), Vec::new());
        let (mut at, mut is_escaped) = (0, false);
        while let Some(first) = file[at..].chars().next() {
            let pair = (has_halves && !is_escaped).then(|| joined(&file[at..])).flatten();
            let (character, bytes) = pair.map_or((first, first.len_utf8()), |c| (c, PAIR_BYTES));
            is_escaped = character == '\\' && !is_escaped;
            text.push(character);
            starts.push(at as u32);
            at += bytes;
        }
        Self { text: text.into(), starts, length: file.len() }
    }

    /// Where in the file the character of this index starts.
    pub(super) fn byte(&self, index: usize) -> usize {
        if self.starts.is_empty() {
            return index.min(self.length);
        }
        self.starts.get(index).map_or(self.length, |at| *at as usize)
    }
}

const PAIR_BYTES: usize = r"\ud83c\udf0a".len();

/// The character whose two escaped halves `text` starts with.
fn joined(text: &str) -> Option<char> {
    let pair = text.get(..PAIR_BYTES).filter(|pair| pair.starts_with("\\u"))?;
    serde_json::from_str(&format!("\"{pair}\"")).ok()
}
