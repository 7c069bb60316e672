//! Generators, rigs and benchmarks.

use clap::Parser;

/// Each variant holds the `Args` of one module, whose `run` carries it out.
#[derive(Parser)]
#[command(name = "cargo xtask", about = "Generators, rigs and benchmarks")]
enum Task {}

fn main() -> anyhow::Result<()> {
    match Task::try_parse() {
        Ok(task) => match task {},
        Err(error) => error.exit(),
    }
}
