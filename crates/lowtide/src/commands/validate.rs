//! `lowtide validate`

use std::path::PathBuf;

use anyhow::ensure;
use lowtide_spec::Purpose;
use serde_json::json;

use crate::{
    output::{self, GOOD, clean, paint},
    resource_file,
};

#[derive(clap::Args)]
pub struct Args {
    /// The resource file, or - for stdin
    #[arg(short, long)]
    file: PathBuf,
    /// Print the errors and notes as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        if self.json {
            let found = resource_file::check(&self.file, Purpose::Run)?;
            let diagnostics = found.as_ref().map_or_else(|found| found, |file| &file.notes);
            output::json(&json!({"valid": found.is_ok(), "diagnostics": diagnostics}))?;
            ensure!(found.is_ok(), "{} is not valid", self.file.display());
            return Ok(());
        }
        let loaded = resource_file::load(&self.file, Purpose::Run)?;
        loaded.show_notes();
        let stack = &loaded.file.stack;
        let count = stack.resources.len();
        let plural = if count == 1 { "" } else { "s" };
        let (verdict, name) = (paint(GOOD, "valid:"), clean(&stack.name));
        output::line(format_args!("{verdict} the stack {name} has {count} resource{plural}"))
    }
}
