//! Running other programs.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// Long enough for a loaded machine.
const PATIENCE: Duration = Duration::from_secs(120);

pub trait Run {
    /// Runs it to its end, with its output on the terminal. It must succeed.
    fn shown(&mut self) -> Result<()>;
    /// Runs it to its end and returns its stdout. If it fails, the error has all that it printed.
    fn read(&mut self) -> Result<String>;
    /// Runs it to its end and returns all that it printed. It must fail.
    fn read_failure(&mut self) -> Result<String>;
    /// Starts it, with all that it prints going to a file.
    fn background(&mut self, log: &Path) -> Result<Background>;
}

impl Run for Command {
    fn shown(&mut self) -> Result<()> {
        let status = self.stdin(Stdio::null()).status().with_context(|| cannot_start(self))?;
        ensure!(status.success(), "`{}` ended with {status}", line(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        let status = output.status;
        ensure!(status.success(), "`{}` ended with {status}:\n{}", line(self), printed(output));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn read_failure(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        ensure!(
            !output.status.success(),
            "`{}` should have failed:\n{}",
            line(self),
            printed(output)
        );
        Ok(printed(output))
    }

    fn background(&mut self, log: &Path) -> Result<Background> {
        let log = File::create(log)?;
        self.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(Background(self.spawn().with_context(|| cannot_start(self))?))
    }
}

/// A process that is asked to end when this is dropped, and killed if it does not.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            if until("a process to end", || Ok(self.0.try_wait()?)).is_err() {
                let _ = self.0.kill().and_then(|()| self.0.wait());
            }
        }
    }
}

/// Asks until there is an answer, for two minutes at most.
pub fn until<T>(what: &str, mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(answer) = ask()? {
            return Ok(answer);
        }
        thread::sleep(Duration::from_millis(50));
    }
    bail!("gave up waiting for {what}")
}

/// Where a program is on the PATH.
pub fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

fn line(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

fn printed(output: Output) -> String {
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}
