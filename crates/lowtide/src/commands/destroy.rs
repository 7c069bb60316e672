//! `lowtide destroy`

use std::path::PathBuf;

use lowtide_api::{Applied, StackDestroy};

use crate::{
    output::{self, clean},
    remote::{Confirm, Goal, Patience, Remote, Submission, Watch},
};

#[derive(clap::Args)]
pub struct Args {
    /// The resource file whose stack is to go, or - for stdin
    #[arg(short, long, required_unless_present = "stack")]
    file: Option<PathBuf>,
    /// The stack, by its name; no file is then read
    #[arg(long)]
    stack: Option<String>,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let (stack, submission) = match self.stack {
            Some(stack) => (stack, None),
            None => {
                let advise = |_: &_| output::note("`lowtide destroy --stack NAME` needs no file");
                let file =
                    Submission::load(&self.file.unwrap_or_default(), None).inspect_err(advise)?;
                (file.stack.clone(), Some(file))
            }
        };
        self.remote.run(async |client| {
            if let Some(submission) = &submission {
                submission.ensure_unambiguous(client).await?;
            }
            let dry_run = StackDestroy { dry_run: true, expect: None };
            let Applied { preview, resources } = client.destroy(&stack, &dry_run).await?;
            if resources.is_empty() && !preview.changes_anything() {
                output::note(format!(
                    "The stack {} has no resources at {}.",
                    clean(&stack),
                    client.url()
                ));
                return if self.remote.json {
                    output::json(&Applied { preview, resources })
                } else {
                    Ok(())
                };
            }
            self.confirm.show_and_ask(&preview, "Destroy these resources?")?;
            let watch = Watch::start(client, Some(&stack)).await?.including(&preview);
            let destroy = StackDestroy { dry_run: false, expect: Some(preview.fingerprint) };
            let Applied { preview, resources } = client.destroy(&stack, &destroy).await?;
            let resources = watch.until(Goal::Gone, resources, &self.patience).await?;
            match (self.remote.json, resources.is_empty()) {
                (true, _) => output::json(&Applied { preview, resources }),
                (false, true) => output::line(format!("Destroyed the stack {}.", clean(&stack))),
                (false, false) => output::line(format!("Destroying the stack {}.", clean(&stack))),
            }
        })
    }
}
