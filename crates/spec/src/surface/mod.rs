//! The names and types of every input of every published version of the vendors' SDKs.
//!
//! In the text files, a blank line parts the entries. An entry is a token, then its properties:
//! `name` is a string, `name:int`, `:num`, `:bool` and `:map` are the other leaves, `name{ … }` is
//! an object, and `[]` after a name makes a list of any of these.

use std::str::SplitAsciiWhitespace;
use std::sync::LazyLock;

use crate::schema::{Object, Property, Type};

const FILES: [&str; 3] =
    [include_str!("spotinst-aws.txt"), include_str!("spotinst.txt"), include_str!("harness.txt")];

/// Each token with its unparsed properties.
static ENTRIES: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let entries = FILES.iter().flat_map(|file| file.split("\n\n"));
    entries.filter_map(|entry| entry.split_once('\n')).collect()
});

/// The long token of every resource, function and provider.
pub(crate) fn tokens() -> impl Iterator<Item = &'static str> {
    ENTRIES.iter().map(|(token, _)| *token)
}

/// The inputs that the vendor publishes for a long token.
pub(crate) fn inputs(token: &str) -> Option<Object> {
    let (_, text) = ENTRIES.iter().find(|(known, _)| *known == token)?;
    Some(object(&mut text.split_ascii_whitespace()))
}

fn object(words: &mut SplitAsciiWhitespace<'static>) -> Object {
    let mut properties = Vec::new();
    while let Some(word) = words.next().filter(|word| *word != "}") {
        let (name, element) = match (word.strip_suffix('{'), word.split_once(':')) {
            (Some(name), _) => (name, Type::Object(object(words))),
            (_, Some((name, "int"))) => (name, Type::Integer),
            (_, Some((name, "num"))) => (name, Type::Number),
            (_, Some((name, "bool"))) => (name, Type::Boolean),
            (_, Some((name, _))) => (name, Type::Map),
            (None, None) => (word, Type::String),
        };
        properties.push(match name.strip_suffix("[]") {
            Some(name) => Property::new(name, Type::List(Box::new(element))),
            None => Property::new(name, element),
        });
    }
    Object { properties }
}
