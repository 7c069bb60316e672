//! A resource file on its way to a server.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use lowtide_api::{ErrorCode, Preview, ResourceFilter, StackFile};
use lowtide_client::Client;
use lowtide_spec::{Lowered, Purpose, Wait};

use crate::{
    implied_stack,
    resource_file::{self, Loaded},
};

#[derive(clap::Args)]
pub struct FileArgs {
    /// The resource file, or - for stdin
    #[arg(short, long)]
    file: PathBuf,
    /// The stack to put its resources in [default: the file's `name`, or else one made from the file's path]
    #[arg(long)]
    stack: Option<String>,
}

pub struct Submission {
    pub stack: String,
    /// Neither the file nor the command names the stack.
    is_implied: bool,
    loaded: Loaded,
}

impl FileArgs {
    pub fn load(&self) -> anyhow::Result<Submission> {
        Submission::load(&self.file, self.stack.clone())
    }
}

impl Submission {
    pub fn load(path: &Path, stack: Option<String>) -> anyhow::Result<Self> {
        let loaded = resource_file::load(path, Purpose::Run)?;
        let is_implied = stack.is_none() && loaded.file.stack.name == implied_stack::name(path);
        ensure!(
            !is_implied || implied_stack::place(path).is_some(),
            "a piped file has no path to name its stack after; give it a `name`, or pass --stack"
        );
        let stack = stack.unwrap_or_else(|| loaded.file.stack.name.clone());
        Ok(Self { stack, is_implied, loaded })
    }

    /// Fails for a file with no `name` that may have been applied from another place.
    pub async fn ensure_unambiguous(&self, client: &Client) -> anyhow::Result<()> {
        if !self.is_implied {
            return Ok(());
        }
        let held = client.list(&ResourceFilter::default()).await?;
        if held.iter().any(|resource| resource.stack.as_ref() == Some(&self.stack)) {
            return Ok(());
        }
        let declared: HashSet<_> =
            self.loaded.file.stack.resources.iter().map(|it| &it.name).collect();
        let namesakes = held.iter().filter(|it| !it.status.deleting && declared.contains(&it.name));
        let mut stacks = namesakes.filter_map(|resource| resource.stack.as_deref());
        match stacks.find(|other| implied_stack::share_a_file_name(&self.stack, other)) {
            None => Ok(()),
            Some(other) => bail!(
                "the file has no `name`, and the stack {other} came from a file like it in another place; \
                 add `name: {other}` if this is that file, or a name of its own if not"
            ),
        }
    }

    pub fn request(&self, expect: Option<String>) -> StackFile {
        StackFile { resources: self.loaded.file.stack.resources.clone(), expect }
    }

    /// What each fleet's properties ask an apply to wait for.
    pub fn waits(&self) -> HashMap<String, Wait> {
        let wait = |(name, lowered): &(String, Lowered)| match lowered {
            Lowered::Fleet { wait, .. } => Some((name.clone(), *wait)),
            _ => None,
        };
        self.loaded.file.lowered.iter().filter_map(wait).collect()
    }

    /// Shows the server's notes on stderr as well.
    pub async fn preview(&self, client: &Client) -> anyhow::Result<Preview> {
        self.ensure_unambiguous(client).await?;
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
