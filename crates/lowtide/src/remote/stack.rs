//! A resource file on its way to a server.

use std::path::PathBuf;

use lowtide_api::{ErrorCode, Preview, StackFile};
use lowtide_client::Client;
use lowtide_spec::Purpose;

use crate::resource_file::{self, Loaded};

#[derive(clap::Args)]
pub struct FileArgs {
    /// The resource file, or - for stdin
    #[arg(short, long)]
    file: PathBuf,
    /// The stack to put its resources in [default: the file's `name`, or else the file's own name]
    #[arg(long)]
    stack: Option<String>,
}

pub struct Submission {
    pub stack: String,
    loaded: Loaded,
}

impl FileArgs {
    pub fn load(&self) -> anyhow::Result<Submission> {
        let loaded = resource_file::load(&self.file, Purpose::Run)?;
        let stack = self.stack.as_ref().unwrap_or(&loaded.file.stack.name).clone();
        Ok(Submission { stack, loaded })
    }
}

impl Submission {
    pub fn request(&self, expect: Option<String>) -> StackFile {
        StackFile { resources: self.loaded.file.stack.resources.clone(), expect }
    }

    /// Shows the server's notes on stderr as well.
    pub async fn preview(&self, client: &Client) -> anyhow::Result<Preview> {
        let preview = client.preview(&self.stack, &self.request(None)).await;
        let preview = preview.map_err(|error| self.explain(error))?;
        self.loaded.show(preview.diagnostics.clone());
        Ok(preview)
    }

    /// Puts the server's findings at their lines in the file.
    pub fn explain(&self, error: lowtide_client::Error) -> anyhow::Error {
        match error {
            lowtide_client::Error::Api(error)
                if error.code == ErrorCode::Invalid && !error.diagnostics.is_empty() =>
            {
                self.loaded.refused(error.diagnostics)
            }
            other => other.into(),
        }
    }
}
