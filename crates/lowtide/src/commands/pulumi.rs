//! `lowtide pulumi`

use std::{env, path::PathBuf};

use anyhow::Context;
use lowtide_pulumi::Project;

use crate::output::{self, clean};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a Pulumi project use lowtide: install the plugins and name them in its Pulumi.yaml
    Link {
        #[command(flatten)]
        project: Place,
        /// Keep the plugins here, relative to the project, instead of in its .lowtide/plugins
        #[arg(long, value_name = "DIR")]
        plugins: Option<String>,
    },
    /// Fail unless a Pulumi project uses this build of lowtide for every package
    Check(Place),
    /// Put the pulumi-resource-* executables in a folder
    Install { dir: PathBuf },
}

#[derive(clap::Args)]
struct Place {
    /// A folder in the project
    #[arg(default_value = ".")]
    project: PathBuf,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let binary = env::current_exe().context("cannot find this program's own file")?;
        let project = match self.command {
            Command::Install { dir } => {
                for plugin in lowtide_pulumi::install(&binary, &dir)? {
                    output::line(clean(plugin.display()))?;
                }
                output::note(
                    "Pulumi downloads the vendors' plugins unless it finds these. To make sure of a project, run `lowtide pulumi link` in it.",
                );
                return Ok(());
            }
            Command::Link { project: Place { project }, plugins } => {
                let project = Project::find(&project)?;
                project.link(&binary, plugins.as_deref())?;
                project
            }
            Command::Check(Place { project }) => Project::find(&project)?,
        };
        project.check(&binary)?;
        output::line(format_args!("{} uses lowtide's plugins", clean(project.file().display())))
    }
}
