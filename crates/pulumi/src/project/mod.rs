//! Pointing a Pulumi project at lowtide's plugins.
//!
//! Of the ways that Pulumi finds a plugin, only an entry in the project file holds for every SDK
//! version, and makes Pulumi stop when the plugin is missing where it would fetch the vendor's.

mod outline;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use lowtide_spec::Package;
use outline::{Entry, Outline};

use crate::{SetupError, install, plugin::executable_name};

/// In the order that Pulumi tries them.
const FILE_NAMES: [&str; 3] = ["Pulumi.json", "Pulumi.yaml", "Pulumi.yml"];
const OWN_FOLDER: &str = ".lowtide";
const BOM: &str = "\u{feff}";

pub struct Project {
    root: PathBuf,
    file: PathBuf,
}

impl Project {
    /// The project in `folder` or the nearest one above it, as Pulumi finds it.
    pub fn find(folder: &Path) -> Result<Self, SetupError> {
        let folder = fs::canonicalize(folder).map_err(SetupError::io("open", folder))?;
        let found = folder.ancestors().find_map(|root| {
            let file = FILE_NAMES.iter().map(|name| root.join(name)).find(|file| file.is_file())?;
            Some(Self { root: root.to_owned(), file })
        });
        found.ok_or(SetupError::NoProject(folder))
    }

    /// The project file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Installs `binary` as the plugins, and names them in the project file. Doing it again renews them.
    ///
    /// They go in `folder`, which is relative to the project, or else in a folder that Git ignores.
    pub fn link(&self, binary: &Path, folder: Option<&str>) -> Result<(), SetupError> {
        let own = format!("{OWN_FOLDER}/plugins");
        let path = folder.unwrap_or(&own);
        let (bom, text, outline) = self.read()?;
        let mut missing = Vec::new();
        for package in Package::all() {
            match self.entry(&outline, package)? {
                None => missing.push(package.name()),
                Some((_, named)) if self.root.join(named) == self.root.join(path) => {}
                Some((entry, named)) => {
                    return Err(self.fault(format!(
                        "line {}: {} already has a plugin, in `{named}`; remove that entry, or pass `--plugins {named}` to put lowtide's there",
                        entry.line,
                        package.name()
                    )));
                }
            }
        }
        install(binary, &self.root.join(path))?;
        if folder.is_none() {
            let ignore = self.root.join(OWN_FOLDER).join(".gitignore");
            fs::write(&ignore, "*\n").map_err(SetupError::io("write", &ignore))?;
        }
        if missing.is_empty() {
            return Ok(());
        }
        let edited = outline.with_providers(&text, &missing, path).ok_or_else(|| {
            self.fault(format!(
                "only YAML in block style can be edited, so the project is not linked yet; add this by hand, then run `lowtide pulumi check`:\n{}",
                outline::snippet(&missing, path)
            ))
        })?;
        self.write(&format!("{bom}{edited}")).map_err(SetupError::io("write", &self.file))
    }

    /// Fails unless Pulumi would run a copy of `binary` for every package, whatever the SDK's version.
    pub fn check(&self, binary: &Path) -> Result<(), SetupError> {
        let ours = fs::read(binary).map_err(SetupError::io("read", binary))?;
        let (.., outline) = self.read()?;
        for package in Package::all() {
            let fault = match self.entry(&outline, package)? {
                None => format!(
                    "no plugin is named for {}, so Pulumi would download one that is not lowtide's",
                    package.name()
                ),
                Some((_, folder)) => {
                    let plugin = Path::new(folder).join(executable_name(package));
                    match fs::read(self.root.join(&plugin)) {
                        Ok(content) if content == ours => continue,
                        Ok(_) => format!("{} is not this build of lowtide", plugin.display()),
                        Err(error) => format!("cannot read {}: {error}", plugin.display()),
                    }
                }
            };
            return Err(self.fault(format!("{fault}; run `lowtide pulumi link`")));
        }
        Ok(())
    }

    /// The package's entry with its path, unless it is one that Pulumi might pass over.
    fn entry<'a>(
        &self,
        outline: &'a Outline,
        package: &Package,
    ) -> Result<Option<(&'a Entry, &'a str)>, SetupError> {
        let name = package.name();
        let mut entries = outline.providers.iter().filter(|entry| entry.get("name") == Some(name));
        let Some(entry) = entries.next() else { return Ok(None) };
        let (line, fault) = match (entries.next(), entry.get("version"), entry.get("path")) {
            (None, None, Some(path)) => return Ok(Some((entry, path))),
            (Some(second), ..) => (second.line, "is the second one; remove one of them"),
            (_, Some(_), _) => (
                entry.line,
                "has a `version`, so Pulumi would download the vendor's plugin for an SDK of any other; remove it",
            ),
            (.., None) => (entry.line, "has no `path`"),
        };
        Err(self.fault(format!("line {line}: the entry for {name} {fault}")))
    }

    /// The byte order mark if there is one, the text after it, and its outline.
    fn read(&self) -> Result<(&'static str, String, Outline), SetupError> {
        let text = fs::read_to_string(&self.file).map_err(SetupError::io("read", &self.file))?;
        let (bom, text) = text.strip_prefix(BOM).map_or(("", &*text), |rest| (BOM, rest));
        let outline = Outline::read(text).map_err(|error| self.fault(error.to_string()))?;
        Ok((bom, text.to_owned(), outline))
    }

    fn write(&self, text: &str) -> std::io::Result<()> {
        let file = fs::canonicalize(&self.file)?;
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&self.root))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().set_permissions(fs::metadata(&file)?.permissions())?;
        Ok(_ = draft.persist(file)?)
    }

    fn fault(&self, fault: String) -> SetupError {
        SetupError::Project { file: self.file.clone(), fault }
    }
}
