//! One machine's files. The machine exists from the moment its record does.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use lowtide_model::{EndCause, Machine};
use serde::{Deserialize, Serialize};

use super::process::ProcessId;

const RECORD: &str = "machine.json";
const LOG_TAIL_BYTES: u64 = 4096;
const LOG_LINE_CHARS: usize = 200;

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

    /// Why the machine stopped by itself.
    pub fn last_words(&self) -> String {
        let status = fs::read_to_string(self.0.join("status")).ok();
        let how = match status.and_then(|status| status.trim().parse::<u16>().ok()) {
            Some(status) => format!("its user data exited with status {status}"),
            None => "its processes were killed".to_owned(),
        };
        match ["log", "log.old"].into_iter().find_map(|log| last_line(&self.0.join(log))) {
            Some(line) => format!("{how}: {line}"),
            None => how,
        }
    }
}

/// Short and without control characters, since it ends up in events and terminals.
fn last_line(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    let length = file.metadata().ok()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(LOG_TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut tail).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    let line = tail.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty())?;
    Some(line.chars().map(|c| if c.is_control() { ' ' } else { c }).take(LOG_LINE_CHARS).collect())
}
