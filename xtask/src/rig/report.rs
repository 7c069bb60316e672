//! Counts checks, and prints each as it ends.

use std::time::Instant;

use anyhow::Result;

#[derive(Default)]
pub struct Report {
    pub passed: u32,
    pub failed: u32,
}

impl Report {
    /// Runs one check. Its failure does not stop the others.
    pub fn check(&mut self, name: &str, check: impl FnOnce() -> Result<()>) {
        let start = Instant::now();
        match check() {
            Ok(()) => {
                self.passed += 1;
                println!("ok    {name} ({:.1} s)", start.elapsed().as_secs_f64());
            }
            Err(error) => self.fail(name, &error),
        }
    }

    pub fn fail(&mut self, name: &str, error: &anyhow::Error) {
        self.failed += 1;
        println!("FAIL  {name}\n      {}", format!("{error:#}").replace('\n', "\n      "));
    }
}
