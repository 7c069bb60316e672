//! The resources of one file, changed together or not at all.

use lowtide_api::{Applied, Preview, StackDestroy, StackFile};
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    /// What applying the file to the stack would do.
    pub async fn preview(&self, stack: &str, file: &StackFile) -> Result<Preview> {
        self.request(Method::POST, &["stacks", stack, "preview"]).body(file).send().await
    }

    /// Makes the stack hold the file's resources and no others.
    pub async fn apply(&self, stack: &str, file: &StackFile) -> Result<Applied> {
        self.request(Method::POST, &["stacks", stack, "apply"]).body(file).send().await
    }

    /// Deletes all of a stack's resources.
    pub async fn destroy(&self, stack: &str, destroy: &StackDestroy) -> Result<Applied> {
        self.request(Method::POST, &["stacks", stack, "destroy"]).body(destroy).send().await
    }
}
