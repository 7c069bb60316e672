//! Reads the providers out of a project file, and adds some without disturbing a byte of the rest.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScanError};
use serde_json::Value;

/// One element of `plugins.providers`.
#[derive(Debug, Default)]
pub struct Entry {
    pub line: usize,
    pub fields: BTreeMap<String, String>,
}

impl Entry {
    pub fn get(&self, field: &str) -> Option<&str> {
        self.fields.get(field).map(String::as_str)
    }
}

/// Lines count from 1.
#[derive(Default)]
pub struct Outline {
    pub providers: Vec<Entry>,
    first_line: Option<usize>,
    plugins_line: Option<usize>,
    providers_line: Option<usize>,
    /// Every other scalar with its depth, to show that an edit has left them alone.
    rest: Vec<(usize, String)>,
}

/// A collection that is being read, with the key whose value comes next.
enum Open {
    List,
    Map(Option<String>),
}

impl Outline {
    pub fn read(text: &str) -> Result<Self, ScanError> {
        let (mut outline, mut open) = (Self::default(), Vec::new());
        for event in Parser::new_from_str(text) {
            let (event, span) = event?;
            let line = span.start.line();
            match event {
                Event::MappingStart(..) => {
                    if matches!(below_providers(&open), Some([Open::List])) {
                        outline.providers.push(Entry { line, ..Entry::default() });
                    }
                    open.push(Open::Map(None));
                    continue;
                }
                Event::SequenceStart(..) => {
                    open.push(Open::List);
                    continue;
                }
                Event::Scalar(text, ..) => {
                    outline.scalar(&open, &text, line);
                    if let Some(Open::Map(key @ None)) = open.last_mut() {
                        *key = Some(text.into());
                        continue;
                    }
                }
                Event::MappingEnd | Event::SequenceEnd => _ = open.pop(),
                Event::Alias(_) => outline.rest.push((open.len(), "*".into())),
                _ => continue,
            }
            if let Some(Open::Map(key)) = open.last_mut() {
                *key = None;
            }
        }
        Ok(outline)
    }

    fn scalar(&mut self, open: &[Open], text: &str, line: usize) {
        self.first_line.get_or_insert(line);
        match (open, below_providers(open), self.providers.last_mut()) {
            ([Open::Map(None)], ..) if text == "plugins" => self.plugins_line = Some(line),
            ([Open::Map(Some(key))], ..) if key == "plugins" => {}
            ([Open::Map(Some(key)), Open::Map(None)], ..)
                if key == "plugins" && text == "providers" =>
            {
                self.providers_line = Some(line);
            }
            (_, Some([Open::List, Open::Map(Some(field))]), Some(entry)) => {
                entry.fields.insert(field.clone(), text.into());
            }
            (_, Some(_), _) => {}
            _ => self.rest.push((open.len(), text.into())),
        }
    }

    /// `text`, which this is the outline of, with an entry for each package.
    ///
    /// It tries the ways that people indent, and returns the first that reads back as intended.
    pub fn with_providers(&self, text: &str, packages: &[&str], path: &str) -> Option<String> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let (places, known_keys) = match (self.providers_line, self.plugins_line) {
            (Some(line), _) => (vec![line], 2),
            (_, Some(line)) => (vec![line], 1),
            _ => (vec![lines.len(), self.first_line? - 1], 0),
        };
        let indents = [2 * known_keys].into_iter().chain(0..=12);
        let attempts =
            places.iter().flat_map(|at| indents.clone().map(move |indent| (*at, indent)));
        let edit = |(at, indent): (usize, usize)| {
            let (before, after) = lines.split_at(at.min(lines.len()));
            let mut edited = before.concat();
            if !edited.is_empty() && !edited.ends_with('\n') {
                edited += newline;
            }
            for line in snippet(packages, path).lines().skip(known_keys) {
                edited += &format!("{:indent$}{}{newline}", "", &line[2 * known_keys..]);
            }
            edited + &after.concat()
        };
        attempts.map(edit).find(|edited| {
            Self::read(edited).is_ok_and(|new| {
                let kept = new.providers.iter().skip(packages.len()).map(|entry| &entry.fields);
                new.rest == self.rest
                    && new.providers.len() == packages.len() + self.providers.len()
                    && kept.eq(self.providers.iter().map(|entry| &entry.fields))
            })
        })
    }
}

fn below_providers(open: &[Open]) -> Option<&[Open]> {
    match open {
        [Open::Map(Some(outer)), Open::Map(Some(inner)), rest @ ..] => {
            (outer == "plugins" && inner == "providers").then_some(rest)
        }
        _ => None,
    }
}

/// The part of a project file that names these plugins.
pub fn snippet(packages: &[&str], path: &str) -> String {
    let path = Value::from(path);
    let entry = |name| format!("    - name: {name}\n      path: {path}\n");
    format!("plugins:\n  providers:\n{}", packages.iter().map(entry).collect::<String>())
}
