//! `lowtide schema`

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::PossibleValuesParser;
use lowtide_spec::{Impact, Package, file_schema, is_package_schema, schema_diff};
use serde_json::Value;

use crate::{
    output::{self, BAD, DIM, GOOD, clean, paint},
    resource_file::read_text,
};

/// The schema of a whole cloud runs to tens of megabytes.
const MAX_SCHEMA_BYTES: usize = 256 << 20;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Print the schema of this Pulumi package instead
    #[arg(long, value_name = "PACKAGE", value_parser = package_names())]
    pulumi: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what changed between two Pulumi package schemas, and fail if any of it is breaking
    Diff {
        /// The earlier schema
        old: PathBuf,
        /// The later schema, or - for stdin
        new: PathBuf,
        /// Print the changes as JSON
        #[arg(long)]
        json: bool,
    },
}

fn package_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Package::all().iter().map(Package::name))
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        match (self.command, self.pulumi.as_deref().and_then(Package::find)) {
            (Some(Command::Diff { old, new, json }), _) => diff(&old, &new, json),
            (None, Some(package)) => output::json(&package.pulumi_schema()),
            (None, None) => output::json(&file_schema()),
        }
    }
}

fn diff(old: &Path, new: &Path, json: bool) -> anyhow::Result<()> {
    let changes = schema_diff(&read_schema(old)?, &read_schema(new)?);
    if json {
        output::json(&changes)?;
    } else if changes.is_empty() {
        output::line("No changes.")?;
    } else {
        for group in changes.chunk_by(|a, b| a.impact == b.impact) {
            let (style, heading) = match group[0].impact {
                Impact::Breaking => (BAD, "Breaking"),
                Impact::Compatible => (GOOD, "Compatible"),
                Impact::Documentation => (DIM, "Documentation only"),
            };
            output::line(paint(style.bold(), format_args!("{heading} ({})", group.len())))?;
            for change in group {
                output::line(clean(format_args!("  {}: {}", change.place, change.change)))?;
            }
        }
    }
    let breaking = changes.iter().filter(|change| change.impact == Impact::Breaking).count();
    ensure!(breaking == 0, "breaking changes: {breaking}");
    Ok(())
}

fn read_schema(path: &Path) -> anyhow::Result<Value> {
    let text = read_text(path, MAX_SCHEMA_BYTES)?;
    let schema = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not JSON", path.display()))?;
    ensure!(is_package_schema(&schema), "{} is not a Pulumi package schema", path.display());
    Ok(schema)
}
