//! CPU time per request beside nginx, and the memory that held requests take.
//! Needs Linux, with `nginx` and `wrk` on the path.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use lowtide_model::{Gate, IgnoredCallers, Route, Rule, RuleCapacity};
use lowtide_proxy::{Proxy, Settings};

const RULES: u32 = 10_000;
const HELD: u32 = 10_000;
const ROUNDS: usize = 7;

fn main() -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let proxy = runtime.block_on(async { Proxy::start(Settings::default(), |_| {}) });
    let [origin_port, nginx_port, our_port] = free_ports()?;
    let machines = [Ipv4Addr::LOCALHOST.into()];
    for number in 0..RULES {
        proxy.set(&rule(number, our_port, origin_port), Gate::Open, &machines);
    }

    let folder = tempfile::tempdir()?;
    let reply = format!("location / {{ return 200 '{}'; }}", "x".repeat(1024));
    let _origin = nginx(folder.path(), origin_port, "", &reply)?;
    let upstream = format!(
        "upstream origin {{ server 127.0.0.1:{origin_port}; keepalive 128; keepalive_requests 100000000; }}"
    );
    let pass = "location / { proxy_pass http://origin; proxy_http_version 1.1; \
        proxy_set_header Connection ''; }";
    let peer = nginx(folder.path(), nginx_port, &upstream, pass)?;

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let theirs = micros_per_request(peer.0.id(), nginx_port)?;
        let ours = micros_per_request(std::process::id(), our_port)?;
        println!("CPU per request: nginx {theirs:.1} µs, lowtide {ours:.1} µs");
        rounds.push(theirs / ours);
    }
    rounds.sort_by(f64::total_cmp);
    println!("requests per CPU-second, median: {:.2} times nginx's", rounds[ROUNDS / 2]);

    let sleeper = rule(0, our_port, origin_port);
    proxy.set(&sleeper, Gate::Shut, &[]);
    let mut callers = Owned(wrk(our_port, HELD, 60).stdout(Stdio::null()).spawn()?);
    while proxy.activity(&sleeper.id).is_some_and(|activity| activity.held < HELD) {
        ensure!(callers.0.try_wait()?.is_none(), "wrk did not open {HELD} connections");
        thread::sleep(Duration::from_millis(100));
    }
    let status = fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no RSS")?;
    println!("resident with {RULES} rules and {HELD} requests held: {}", resident.trim());
    Ok(())
}

fn rule(number: u32, listen_port: u16, target_port: u16) -> Rule {
    let name = format!("rule-{number}");
    Rule {
        id: name.as_str().into(),
        fleet: name.as_str().into(),
        hosts: vec![format!("{name}.test")],
        name,
        capacity: RuleCapacity { desired: 1, min: 0, max: 1, on_demand: 0 },
        idle: Duration::from_secs(900),
        dry_run: false,
        needs: Vec::new(),
        routes: vec![Route::http(listen_port, target_port)],
        probes: Vec::new(),
        front: Default::default(),
        ignored: IgnoredCallers { path_prefixes: vec!["/health".into()], ..Default::default() },
        wake_deadline: Rule::DEFAULT_WAKE_DEADLINE,
    }
}

fn free_ports() -> Result<[u16; 3]> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let [a, b, c] = [bind()?, bind()?, bind()?];
    Ok([a.local_addr()?.port(), b.local_addr()?.port(), c.local_addr()?.port()])
}

/// A process that ends with the benchmark.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn nginx(folder: &Path, port: u16, upstream: &str, location: &str) -> Result<Owned> {
    let temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path temporary;"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid {port}.pid; events {{ worker_connections 4096; }}
        http {{ access_log off; keepalive_requests 100000000; {temporaries} {upstream}
            server {{ listen 127.0.0.1:{port}; {location} }} }}"
    );
    let file = folder.join(format!("{port}.conf"));
    fs::write(&file, config)?;
    let mut command = Command::new("nginx");
    command.args(["-e", "stderr", "-p"]).arg(folder).arg("-c").arg(file);
    let mut nginx = Owned(command.spawn().context("cannot run nginx")?);
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
        ensure!(nginx.0.try_wait()?.is_none(), "nginx did not start");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(nginx)
}

fn wrk(port: u16, connections: u32, seconds: u32) -> Command {
    let mut command = Command::new("wrk");
    command.args(["-t1", &format!("-c{connections}"), &format!("-d{seconds}")]);
    command.args(["-H", "Host: rule-0.test", &format!("http://127.0.0.1:{port}/")]);
    command
}

fn micros_per_request(process: u32, port: u16) -> Result<f64> {
    let before = cpu_nanos(process)?;
    let report = String::from_utf8(wrk(port, 64, 3).output().context("cannot run wrk")?.stdout)?;
    let spent = cpu_nanos(process)? - before;
    ensure!(!report.contains("Non-2xx"), "some requests failed:\n{report}");
    let requests = report.lines().find_map(|line| line.split_once(" requests in "));
    Ok(spent / 1000.0 / requests.context("wrk gave no total")?.0.trim().parse::<f64>()?)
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
