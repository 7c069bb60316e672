//! One machine's files. The machine exists from the moment its record does.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use lowtide_model::{EndCause, Machine};
use serde::{Deserialize, Serialize};

use super::{process::ProcessId, script::interpreter};

const RECORD: &str = "machine.json";
/// The status with which a shell says that it cannot find a program.
const NOT_FOUND: u16 = 127;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub machine: Machine,
    pub keeper: ProcessId,
    pub boot_id: String,
    /// Set before the first signal is sent, so that the next server finishes the job.
    pub ending: Option<EndCause>,
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        options.open(&path)?.write_all(text.as_bytes())?;
        Ok(path)
    }

    /// Atomic, and safe from the server's death. It is not flushed: whatever loses it ends the machine too.
    pub fn save(&self, record: &Record) -> io::Result<()> {
        let draft = self.write("machine.json.new", &serde_json::to_string_pretty(record)?)?;
        fs::rename(draft, self.0.join(RECORD))
    }

    pub fn load(&self) -> io::Result<Option<Record>> {
        let record = fs::read(self.0.join(RECORD)).and_then(|it| Ok(serde_json::from_slice(&it)?));
        match record {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => {
                let path = self.0.join(RECORD);
                Err(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
            }
            Ok(record) => Ok(Some(record)),
        }
    }

    pub fn remove(&self) {
        if let Err(error) = fs::remove_dir_all(&self.0)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(folder = %self.0.display(), %error, "cannot remove a local machine's folder");
        }
    }

    /// Why the machine stopped by itself. Its log may hold secrets, so it is pointed to and never quoted.
    pub fn cause_of_failure(&self) -> String {
        let status = fs::read_to_string(self.0.join("status")).ok();
        let how = match status.and_then(|status| status.trim().parse::<u16>().ok()) {
            Some(NOT_FOUND) => {
                let missing = self.missing_interpreter().unwrap_or_else(|| "a command".into());
                format!("its user data exited with status {NOT_FOUND}, as {missing} was not found")
            }
            Some(status) => format!("its user data exited with status {status}"),
            None => "its processes were killed".to_owned(),
        };
        format!("{how}; its output is in {}", self.0.join("log").display())
    }

    fn missing_interpreter(&self) -> Option<String> {
        let text = fs::read_to_string(self.0.join("user-data")).ok()?;
        let program = interpreter(&text).into_iter().next()?;
        (program.starts_with('/') && !Path::new(&program).exists())
            .then(|| format!("its interpreter {program}"))
    }
}
