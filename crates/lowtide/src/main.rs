//! Cuts a cloud bill without cutting availability.

mod commands;
mod output;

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
    /// Print a completion script for a shell
    Completions(commands::completions::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<()> {
        match self {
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
