//! The part of Pulumi YAML that a resource file may use.

use serde_json::Value;

use super::tree::{Entry, Node, Problem, Span};
use crate::diagnostic::{Diagnostic, excerpt};
use crate::stack::{Declaration, Stack};

/// Keys of Pulumi YAML that lowtide does not have, and those that it has, at one level.
struct Level {
    ours: &'static [&'static str],
    pulumis: &'static [&'static str],
}

const FILE: Level = Level {
    ours: &["name", "runtime", "description", "plugins", "resources"],
    pulumis: &[
        "backend",
        "components",
        "config",
        "configuration",
        "main",
        "options",
        "outputs",
        "packages",
        "pulumi",
        "stackConfigDir",
        "template",
        "variables",
    ],
};

const RESOURCE: Level = Level {
    ours: &["type", "properties"],
    pulumis: &["defaultProvider", "get", "name", "options"],
};

/// Reads the stack out of a file's tree.
pub(super) struct Layout<'a> {
    pub(super) problems: &'a mut Vec<Problem>,
}

impl Layout<'_> {
    pub(super) fn stack(&mut self, root: &Node, default_name: &str) -> Stack {
        let mut stack = Stack { name: default_name.to_owned(), resources: Vec::new() };
        let Some(entries) = root.entries() else {
            self.error("expected an object with `resources`", &root.span);
            return stack;
        };
        for entry in entries {
            match entry.key.as_str() {
                "name" => stack.name = self.text(entry).unwrap_or(stack.name),
                "runtime" => self.runtime(entry),
                "resources" => stack.resources = self.resources(entry),
                // These are for Pulumi, when the same file is its project.
                "description" | "plugins" => {}
                _ => self.foreign(entry, &FILE),
            }
        }
        let start = root.span.start..root.span.start;
        let lacks = |key| entries.iter().all(|entry| entry.key != key);
        if lacks("resources") {
            self.error("the file has no `resources`", &start);
        } else if lacks("name") {
            let message =
                format!("the file has no `name`, so its stack is `{}`", excerpt(default_name));
            let help = "give it that `name` to keep its resources when the file moves";
            self.problems.push((Diagnostic::note("", message).with_help(help), start));
        }
        stack
    }

    fn runtime(&mut self, entry: &Entry) {
        let runtime = entry.value.to_value();
        let name = runtime.get("name").unwrap_or(&runtime).as_str();
        if !name.is_some_and(|name| name.eq_ignore_ascii_case("yaml")) {
            self.error("`runtime` must be `yaml`; run other programs with Pulumi", &entry.key_span);
        }
    }

    fn resources(&mut self, entry: &Entry) -> Vec<Declaration> {
        let Some(entries) = entry.value.entries() else {
            let message = "`resources` must be an object with each resource under its name";
            let error = Diagnostic::error("", message).with_help("for none, write `resources: {}`");
            self.problems.push((error, entry.key_span.clone()));
            return Vec::new();
        };
        entries.iter().map(|entry| self.resource(entry)).collect()
    }

    /// A resource without a type is kept, so that references to it are not errors too.
    fn resource(&mut self, resource: &Entry) -> Declaration {
        let name = resource.key.clone();
        let mut declaration = Declaration { name, token: String::new(), properties: Value::Null };
        for entry in resource.value.entries().unwrap_or_default() {
            match entry.key.as_str() {
                "type" => declaration.token = entry.value.text().unwrap_or_default(),
                "properties" => declaration.properties = entry.value.to_value(),
                _ => self.foreign(entry, &RESOURCE),
            }
        }
        declaration
    }

    fn text(&mut self, entry: &Entry) -> Option<String> {
        let text = entry.value.text();
        if text.is_none() {
            self.error(format!("`{}` must be text", entry.key), &entry.key_span);
        }
        text
    }

    fn foreign(&mut self, entry: &Entry, level: &Level) {
        let key = excerpt(&entry.key);
        let help = format!("the keys here are {}", level.ours.join(", "));
        let error = if level.pulumis.contains(&entry.key.as_str()) {
            Diagnostic::error("", format!("Pulumi YAML's `{key}` is not supported")).with_help(help)
        } else {
            Diagnostic::error("", format!("unknown key `{key}`"))
                .with_help(help)
                .suggest(&key, level.ours)
        };
        self.problems.push((error, entry.key_span.clone()));
    }

    fn error(&mut self, message: impl Into<String>, span: &Span) {
        self.problems.push((Diagnostic::error("", message), span.clone()));
    }
}
