//! `lowtide completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        // The generator panics on a failed write, so it never sees the pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "lowtide", &mut script);
        output::line(String::from_utf8(script)?.trim_end())
    }
}
