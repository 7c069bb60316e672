//! Asking before a change.

use std::io::{self, IsTerminal};

use anyhow::{Context, ensure};
use lowtide_api::Preview;

use crate::{
    output::{self, BOLD},
    views,
};

#[derive(clap::Args)]
pub struct Confirm {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
}

impl Confirm {
    /// Shows the changes on stderr, and fails unless they are wanted.
    pub fn show_and_ask(&self, preview: &Preview, question: &str) -> anyhow::Result<()> {
        output::note(views::diff::preview(preview) + "\n");
        if self.yes || !preview.changes_anything() {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal() && io::stderr().is_terminal(),
            "there is no terminal to ask on, so nothing was changed; pass --yes to go ahead"
        );
        anstream::eprint!("{} [y/N] ", output::paint(BOLD, question));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).context("cannot read the answer")?;
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "nothing was changed"
        );
        Ok(())
    }
}
