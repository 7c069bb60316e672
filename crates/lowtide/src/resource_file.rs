//! Loads a resource file for any command, and shows its diagnostics at their lines.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::{Context, ensure};
use lowtide_spec::{Diagnostic, Located, MAX_FILE_BYTES, Purpose, ResourceFile};

use crate::{
    implied_stack,
    output::{self, ACCENT, BAD, DIM, Reported, clean, paint},
};

/// A resource file without errors.
pub struct Loaded {
    pub file: ResourceFile,
    origin: String,
}

impl Loaded {
    /// Shows the file's notes on stderr.
    pub fn show_notes(&self) {
        show(&self.origin, &self.file.notes);
    }

    /// Shows a server's notes about the file's stack at their lines.
    pub fn show(&self, notes: Vec<Diagnostic>) {
        show(&self.origin, &self.file.locate(notes));
    }

    /// Shows a server's diagnostics about the file's stack at their lines, and gives the error to fail with.
    pub fn refused(&self, diagnostics: Vec<Diagnostic>) -> anyhow::Error {
        fail(&self.origin, &self.file.locate(diagnostics))
    }
}

/// Reads and checks a file, or stdin for `-`. Errors are shown on stderr, and notes are not.
pub fn load(path: &Path, purpose: Purpose) -> anyhow::Result<Loaded> {
    let origin = clean(path.display());
    match check(path, purpose)? {
        Ok(file) => Ok(Loaded { file, origin }),
        Err(found) => Err(fail(&origin, &found)),
    }
}

/// Reads and checks a file, and shows nothing.
pub fn check(path: &Path, purpose: Purpose) -> anyhow::Result<Result<ResourceFile, Vec<Located>>> {
    Ok(ResourceFile::read(&read_text(path, MAX_FILE_BYTES)?, &implied_stack::name(path), purpose))
}

/// Reads a UTF-8 file of at most `limit` bytes, or stdin for `-`.
pub fn read_text(path: &Path, limit: usize) -> anyhow::Result<String> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= limit, "it is larger than {} MiB", limit >> 20);
        String::from_utf8(bytes).context("it is not saved as UTF-8")
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn fail(origin: &str, found: &[Located]) -> anyhow::Error {
    show(origin, found);
    let count = found.iter().filter(|each| each.diagnostic.is_error()).count();
    let plural = if count == 1 { "" } else { "s" };
    output::note(paint(BAD.bold(), format_args!("{origin} has {count} error{plural}")));
    Reported.into()
}

/// Notes come first, a line each, so that the errors are what stays on the screen.
fn show(origin: &str, found: &[Located]) {
    let (errors, notes): (Vec<_>, Vec<_>) =
        found.iter().partition(|each| each.diagnostic.is_error());
    fn gist(note: &Located) -> (&str, &str) {
        (&note.diagnostic.path, &note.diagnostic.message)
    }
    let mut counts = HashMap::new();
    notes.iter().for_each(|note| *counts.entry(gist(note)).or_insert(0) += 1);
    for note in notes {
        let others = match counts.remove(&gist(note)) {
            None => continue,
            Some(1) => String::new(),
            Some(count) => format!(", and {} more like it", count - 1),
        };
        let place = paint(DIM, format_args!("[{origin}:{}:{}{others}]", note.line, note.column));
        output::note(format_args!(
            "{} {} {place}",
            paint(ACCENT.bold(), "note:"),
            clean(&note.diagnostic)
        ));
    }
    errors.into_iter().for_each(|error| output::note(render(origin, error) + "\n"));
}

fn render(origin: &str, Located { diagnostic, line, column, excerpt }: &Located) -> String {
    let title = clean(Diagnostic { help: None, ..diagnostic.clone() });
    // A snippet works the column out by itself, which is wrong if it starts inside a long line.
    let from_line_start =
        excerpt.as_ref().is_some_and(|e| e.text[..e.span.start].chars().count() + 1 == *column);
    let place = (!from_line_start).then(|| Origin::path(origin).line(*line).char_column(*column));
    let snippet = excerpt.iter().map(|excerpt| {
        Snippet::source(&excerpt.text)
            .path(from_line_start.then_some(origin))
            .line_start(*line)
            .annotation(AnnotationKind::Primary.span(excerpt.span.clone()))
    });
    let help = diagnostic.help.iter().map(|help| Level::HELP.message(clean(help)));
    let group = Group::with_title(Level::ERROR.primary_title(title));
    Renderer::styled().render(&[group.elements(place).elements(snippet).elements(help)])
}
