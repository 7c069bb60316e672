//! Cuts a cloud bill without cutting availability.

mod commands;
mod output;
mod resource_file;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Spot fleets and sleep on idle, to cut a cloud bill without cutting availability.
#[derive(Parser)]
#[command(name = "lowtide", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Each variant holds the `Args` of one module in `commands`, whose `run` carries it out.
#[derive(Subcommand)]
enum Command {
    /// Check a resource file, with no server
    Validate(commands::validate::Args),
    /// Show which of the vendors' properties are honoured, noted or refused
    Compat(commands::compat::Args),
    /// Print the JSON Schema of resource files, or print or compare Pulumi package schemas
    Schema(commands::schema::Args),
    /// Print a completion script for a shell
    Completions(commands::completions::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Validate(args) => args.run(),
            Self::Compat(args) => args.run(),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
        }
    }
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => output::report(&error),
    }
}
