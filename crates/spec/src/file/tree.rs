//! Reads YAML or JSON into a tree that remembers where each part stands.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::Value;

use super::MAX_DEPTH;
use super::characters::Characters;
use crate::diagnostic::{Diagnostic, excerpt};
use crate::path::Step;
use crate::schema::is_secret;
use crate::stack::MAX_EXPANDED_BYTES;

/// Bytes of the file.
pub(super) type Span = Range<usize>;

/// A diagnostic with its place in the file.
pub(super) type Problem = (Diagnostic, Span);

/// What a value costs in memory besides its text, roughly.
const NODE_BYTES: usize = 64;

pub(super) struct Node {
    pub(super) span: Span,
    pub(super) content: Content,
    /// With aliases expanded.
    bytes: usize,
    height: usize,
}

pub(super) enum Content {
    Scalar(Value),
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) key_span: Span,
    pub(super) value: Rc<Node>,
}

impl Node {
    pub(super) fn entries(&self) -> Option<&[Entry]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub(super) fn text(&self) -> Option<String> {
        match &self.content {
            Content::Scalar(value) => crate::value::text(value),
            _ => None,
        }
    }

    /// The node one step further in, with the span that introduces it.
    pub(super) fn step(&self, step: &Step) -> Option<(&Span, &Self)> {
        match (&self.content, step) {
            (Content::Map(entries), Step::Key(key)) => {
                let entry = entries.iter().find(|entry| entry.key == *key)?;
                Some((&entry.key_span, &entry.value))
            }
            (Content::List(items), Step::Index(index)) => {
                items.get(*index).map(|n| (&n.span, &**n))
            }
            _ => None,
        }
    }

    pub(super) fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Content::Map(entries) => entries.iter().map(|e| (&e.key, e.value.to_value())).collect(),
        }
    }
}

/// A file that is well-formed enough to go on with.
pub(super) struct Tree {
    pub(super) root: Rc<Node>,
    /// The values of properties that are secret.
    pub(super) secrets: HashSet<Span>,
    pub(super) problems: Vec<Problem>,
}

pub(super) fn parse(text: &str) -> Result<Tree, Box<Problem>> {
    let characters = Characters::new(text);
    let mut reader = Reader {
        parser: Parser::new_from_str(&characters.text),
        characters: &characters,
        anchors: HashMap::new(),
        expanded_bytes: 0,
        secrets: HashSet::new(),
        problems: Vec::new(),
    };
    let root = reader.document()?;
    Ok(Tree { root, secrets: reader.secrets, problems: reader.problems })
}

struct Reader<'a> {
    parser: Parser<'a, saphyr_parser::StrInput<'a>>,
    characters: &'a Characters<'a>,
    anchors: HashMap<usize, Rc<Node>>,
    expanded_bytes: usize,
    secrets: HashSet<Span>,
    problems: Vec<Problem>,
}

fn fatal<T>(message: impl Into<String>, span: Span) -> Result<T, Box<Problem>> {
    Err(Box::new((Diagnostic::error("", message), span)))
}

fn too_deep<T>(span: Span) -> Result<T, Box<Problem>> {
    fatal(format!("nesting goes deeper than {MAX_DEPTH} levels"), span)
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Box<Problem>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let start = self.characters.byte(span.start.index());
                Ok((event, start..self.characters.byte(span.end.index()).max(start)))
            }
            Some(Err(error)) => {
                let at = self.characters.byte(error.marker().index());
                match error.info() {
                    "recursion limit exceeded" => too_deep(at..at),
                    info => fatal(format!("this is not valid YAML: {info}"), at..at),
                }
            }
            None => Ok((Event::StreamEnd, 0..0)),
        }
    }

    /// The one document that has content. Separators before and after it do no harm.
    fn document(&mut self) -> Result<Rc<Node>, Box<Problem>> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (Event::StreamEnd, _) => break,
                (event, span) => {
                    let node = self.node(event, span, 0)?;
                    let span = node.span.clone();
                    if !matches!(node.content, Content::Scalar(Value::Null))
                        && root.replace(node).is_some()
                    {
                        return fatal("a second document starts here, and a file holds one", span);
                    }
                }
            }
        }
        root.map_or_else(|| fatal("the file is empty", 0..0), Ok)
    }

    fn node(&mut self, event: Event, span: Span, depth: usize) -> Result<Rc<Node>, Box<Problem>> {
        let (node, anchor, tag) = match event {
            Event::Alias(anchor) => {
                let node = self.alias(anchor, &span)?;
                return if depth + node.height > MAX_DEPTH { too_deep(span) } else { Ok(node) };
            }
            Event::Scalar(text, style, anchor, tag) => {
                let plain = style == ScalarStyle::Plain && !tag.as_deref().is_some_and(is_text_tag);
                let bytes = NODE_BYTES + text.len();
                let value = if plain { plain_scalar(&text) } else { text.into() };
                (Node { span, content: Content::Scalar(value), bytes, height: 0 }, anchor, tag)
            }
            _ if depth >= MAX_DEPTH => return too_deep(span),
            Event::SequenceStart(anchor, tag) => {
                (self.collection(false, span, depth)?, anchor, tag)
            }
            Event::MappingStart(anchor, tag) => (self.collection(true, span, depth)?, anchor, tag),
            _ => return fatal("this is not valid YAML: a value is missing", span),
        };
        if let Some(tag) = tag.filter(|tag| !is_text_tag(tag)) {
            let message = format!("the tag `!{}` is not supported", excerpt(&tag.suffix));
            self.problems.push((Diagnostic::error("", message), node.span.clone()));
        }
        let node = Rc::new(node);
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, span: &Span) -> Result<Rc<Node>, Box<Problem>> {
        let Some(node) = self.anchors.get(&anchor) else {
            return fatal("this alias is inside the value that it stands for", span.clone());
        };
        self.expanded_bytes += node.bytes;
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            let limit = MAX_EXPANDED_BYTES >> 20;
            return fatal(format!("aliases expand to more than {limit} MiB"), span.clone());
        }
        Ok(node.clone())
    }

    fn collection(&mut self, is_map: bool, span: Span, depth: usize) -> Result<Node, Box<Problem>> {
        let mut items = Vec::new();
        let end = loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, last) => break last.end.max(span.end),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        };
        Ok(Node {
            span: span.start..end,
            bytes: NODE_BYTES + items.iter().map(|item| item.bytes).sum::<usize>(),
            height: 1 + items.iter().map(|item| item.height).max().unwrap_or(0),
            content: if is_map { Content::Map(self.entries(&items)) } else { Content::List(items) },
        })
    }

    fn entries(&mut self, keys_and_values: &[Rc<Node>]) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut keys = HashSet::new();
        for [key, value] in keys_and_values.as_chunks().0 {
            let mut refuse = |message: &str| {
                self.problems.push((Diagnostic::error("", message), key.span.clone()));
            };
            let Some(name) = key.text() else {
                refuse("a key must be text");
                continue;
            };
            if is_secret(&name, value.text().as_deref()) {
                self.secrets.insert(value.span.clone());
            }
            if !keys.insert(name.clone()) {
                refuse(&format!("duplicate key `{}`", excerpt(&name)));
            } else if name != "<<" {
                entries.push(Entry { key: name, key_span: key.span.clone(), value: value.clone() });
            } else {
                let sources = match &value.content {
                    Content::List(items) => items.as_slice(),
                    _ => std::slice::from_ref(value),
                };
                for source in sources {
                    match source.entries() {
                        Some(inherited) => merged.extend_from_slice(inherited),
                        None => refuse("`<<` merges an object, or a list of objects"),
                    }
                }
            }
        }
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        entries
    }
}

fn is_text_tag(tag: &Tag) -> bool {
    tag.is_yaml_core_schema() && tag.suffix == "str"
}

/// A number that would not be written back the same, such as the version 1.10, stays text. It is
/// still read as a number where the schema wants one.
fn plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" => true.into(),
        "false" => false.into(),
        _ => (text.parse().ok().map(Value::Number))
            .filter(|number| crate::value::text(number).is_some_and(|written| written == text))
            .unwrap_or_else(|| text.into()),
    }
}
