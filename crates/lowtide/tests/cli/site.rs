//! A fleet of web servers behind a rule, and callers for it.

use std::{
    fmt,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use crate::rig::{BINARY, DEADLINE, Rig, free_port};

#[derive(Clone)]
pub struct Site {
    pub address: SocketAddr,
    pub capacity: u32,
    pub idle_minutes: f64,
    pub grace_seconds: u32,
    /// One line of shell.
    pub script: String,
    pub target_port: u16,
}

impl Site {
    pub fn new(rig: &Rig) -> Self {
        let site = Self {
            address: (rig.proxy_address, free_port()).into(),
            capacity: 3,
            idle_minutes: 60.0,
            grace_seconds: 60,
            script: String::new(),
            target_port: free_port(),
        };
        site.saying("hello")
    }

    pub fn saying(&self, greeting: &str) -> Self {
        let port = self.target_port;
        let script =
            format!("exec '{BINARY}' machine --port {port} --latency 10ms --greeting {greeting}");
        Self { script, ..self.clone() }
    }

    /// The body of a successful answer.
    pub fn request(&self) -> Result<String, String> {
        let exchange = || {
            let mut stream = TcpStream::connect(self.address)?;
            stream.set_read_timeout(Some(DEADLINE))?;
            stream.write_all(b"GET / HTTP/1.1\r\nHost: site\r\nConnection: close\r\n\r\n")?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer).map(|_| answer)
        };
        let answer = exchange().map_err(|error| error.to_string())?;
        match answer.split_once("\r\n\r\n") {
            Some((head, body)) if head.starts_with("HTTP/1.1 200") => Ok(body.into()),
            _ => Err(answer),
        }
    }

    /// Calls the site without pause during `work`, and fails if any call does.
    #[track_caller]
    pub fn without_a_failed_request(&self, work: impl FnOnce()) {
        struct Stop<'a>(&'a AtomicBool);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let stopped = AtomicBool::new(false);
        let call = || {
            let mut answers = vec![self.request()];
            while !stopped.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_millis(2));
                answers.push(self.request());
            }
            answers
        };
        let answers = thread::scope(|scope| {
            let callers = [scope.spawn(call), scope.spawn(call)];
            let stop = Stop(&stopped);
            work();
            drop(stop);
            callers.map(|caller| caller.join().unwrap()).concat()
        });
        let failures: Vec<_> = answers.iter().filter_map(|answer| answer.as_ref().err()).collect();
        assert!(failures.is_empty(), "of {} requests, these failed: {failures:?}", answers.len());
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { capacity, idle_minutes, grace_seconds, script, target_port, address } = self;
        let source_port = address.port();
        write!(
            f,
            "\
name: site
resources:
  web:
    type: spotinst:aws:Elastigroup
    properties:
      region: local
      desiredCapacity: {capacity}
      maxSize: 10
      instanceTypesSpots: [small]
      instanceTypesOndemand: small
      drainingTimeout: 1
      healthCheckGracePeriod: {grace_seconds}
      updatePolicy: {{shouldRoll: true, rollConfig: {{batchSizePercentage: 33}}}}
      userData: |
        {script}
  front:
    type: harness:autostopping:RuleScaleGroup
    properties:
      cloudConnectorId: local
      idleTimeMins: {idle_minutes}
      scaleGroup:
        id: ${{web.id}}
        desired: {capacity}
      https:
        - proxyId: builtin
          routings: [{{sourcePort: {source_port}, targetPort: {target_port}}}]
          healths: [{{port: {target_port}}}]
"
        )
    }
}

/// A stack with one fleet, `web`, and no rule.
pub fn bare_fleet(stack: &str, capacity: usize, script: &str) -> String {
    let properties = serde_json::json!({
        "region": "local",
        "desiredCapacity": capacity,
        "maxSize": 200,
        "instanceTypesSpots": ["small"],
        "drainingTimeout": 0,
        "userData": script,
    });
    let web = serde_json::json!({"type": "spotinst:aws:Elastigroup", "properties": properties});
    serde_json::json!({"name": stack, "resources": {"web": web}}).to_string()
}
