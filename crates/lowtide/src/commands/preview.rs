//! `lowtide preview`

use crate::{
    output,
    remote::{FileArgs, Remote},
    views,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let submission = self.file.load()?;
        self.remote.run(async |client| {
            let preview = submission.preview(client).await?;
            match self.remote.json {
                true => output::json(&preview),
                false => output::line(views::diff::preview(&preview)),
            }
        })
    }
}
