//! wrk, and what it costs the process that it calls.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};

pub fn wrk(url: &str, connections: u32, seconds: u32) -> Command {
    let mut command = Command::new("wrk");
    command.args(["-t1", &format!("-c{connections}"), &format!("-d{seconds}")]);
    command.args(["-H", "Host: rule-0.test", url]);
    command
}

pub fn micros_per_request(process: u32, url: &str) -> Result<f64> {
    // On a busy machine, wrk takes seconds over its handshakes.
    let seconds = if url.starts_with("https") { 8 } else { 2 };
    let before = cpu_nanos(process)?;
    let report =
        String::from_utf8(wrk(url, 64, seconds).output().context("cannot run wrk")?.stdout)?;
    let spent = cpu_nanos(process)? - before;
    ensure!(!report.contains("Non-2xx"), "some requests failed:\n{report}");
    let requests = report.lines().find_map(|line| line.split_once(" requests in "));
    let requests: f64 = requests.context("wrk gave no total")?.0.trim().parse()?;
    ensure!(requests > 0.0, "no request was answered:\n{report}");
    Ok(spent / 1000.0 / requests)
}

/// User and kernel time together, over all threads.
fn cpu_nanos(process: u32) -> Result<f64> {
    let mut total = 0.0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let stats = fs::read_to_string(thread?.path().join("schedstat"))?;
        total += stats.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(total)
}
