//! Why a project or a folder could not be set up.

use std::{
    io,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("there is no Pulumi.yaml in {} or above it", .0.display())]
    NoProject(PathBuf),
    #[error("{}: {fault}", file.display())]
    Project { file: PathBuf, fault: String },
}

impl SetupError {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |cause| Self::Io { action, path, cause }
    }
}
