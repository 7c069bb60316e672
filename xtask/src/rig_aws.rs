//! Runs the tests in `xtask/tests/aws` against moto, in a network that has only loopback.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};

const TESTS: [&str; 6] = ["test", "--quiet", "--package", "xtask", "--test", "aws"];

#[derive(clap::Args)]
pub struct Args {
    /// Also run the rig's own linter and type checker.
    #[arg(long)]
    lint: bool,
    /// Run only the tests whose names contain one of these.
    filters: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let rig = Path::new(env!("CARGO_MANIFEST_DIR")).join("rigs/aws");
    let environment = install(&rig.join("requirements.txt"))?;
    let python = environment.join("bin/python");
    if args.lint {
        for tool in [&["ruff", "check"][..], &["ruff", "format", "--check"], &["mypy"]] {
            succeed(
                Command::new(&python)
                    .arg("-m")
                    .args(tool)
                    .current_dir(&rig)
                    .env("RUFF_NO_CACHE", "true")
                    .env("MYPY_CACHE_DIR", environment.join("mypy")),
            )?;
        }
    }
    succeed(Command::new(env!("CARGO")).args(TESTS).arg("--no-run"))?;
    succeed(
        Command::new("unshare")
            .args([
                "--map-root-user",
                "--net",
                "sh",
                "-c",
                r#"ip link set lo up && exec "$@""#,
                "sh",
            ])
            .arg(python)
            .args(["-m", "layer", env!("CARGO")])
            .args(TESTS)
            // The tests mostly wait.
            .args(["--offline", "--", "--test-threads=8"])
            .args(args.filters)
            .env("PYTHONPATH", rig)
            .env("PYTHONPYCACHEPREFIX", environment.join("bytecode")),
    )
}

/// A Python environment in the user's cache, brought up to date with `requirements`.
fn install(requirements: &Path) -> anyhow::Result<PathBuf> {
    let cache = env::home_dir().context("there is no home folder")?.join(".cache/lowtide-rigs");
    fs::create_dir_all(&cache)?;
    let lock = fs::File::create(cache.join("aws.lock"))?;
    lock.lock()?;
    let (environment, wanted) = (cache.join("aws"), fs::read(requirements)?);
    let installed = environment.join("requirements.txt");
    if fs::read(&installed).ok().as_ref() != Some(&wanted) {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
        let flags = ["install", "--quiet", "--no-compile", "--disable-pip-version-check", "-r"];
        succeed(Command::new(environment.join("bin/pip")).args(flags).arg(requirements))?;
        fs::write(installed, wanted)?;
    }
    Ok(environment)
}

fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
