//! A proxy with one rule, and both ends of a conversation with it as plain text.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::{
        Arc,
        atomic::{AtomicU16, AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use lowtide_model::{Activity, Gate, IgnoredCallers, Route, Rule, RuleCapacity};
use lowtide_proxy::{Counters, Proxy, Settings};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time,
};
use tokio_util::task::AbortOnDropHandle;

pub const LOCALHOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    time::timeout(Duration::from_secs(90), future).await.expect("it never happened")
}

pub async fn until(condition: impl Fn() -> bool) {
    soon(async {
        while !condition() {
            time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

/// Below the ports that the kernel gives to outgoing connections, so none of them takes it.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 50) as u16 * 400;
    let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, SeqCst));
    ports.find(|&port| std::net::TcpListener::bind((LOCALHOST, port)).is_ok()).unwrap()
}

pub fn rule(id: &str, listen_port: u16, target_port: u16) -> Rule {
    Rule {
        id: id.into(),
        name: id.into(),
        target: lowtide_model::Target::Fleet {
            id: "fleet".into(),
            capacity: RuleCapacity { desired: 1, min: 0, max: 1, on_demand: 0 },
        },
        idle: Duration::from_secs(60),
        dry_run: false,
        needs: Vec::new(),
        routes: vec![Route::http(listen_port, target_port)],
        hosts: Vec::new(),
        probes: Vec::new(),
        front: Default::default(),
        ignored: IgnoredCallers::default(),
        wake_deadline: Rule::DEFAULT_WAKE_DEADLINE,
    }
}

pub struct Rig {
    pub proxy: Proxy,
    pub rule: Rule,
    pub port: u16,
    pub target_port: u16,
    wake_calls: Arc<AtomicU32>,
}

impl Rig {
    pub fn new(settings: Settings) -> Self {
        let wake_calls = Arc::new(AtomicU32::new(0));
        let calls = wake_calls.clone();
        let proxy = Proxy::start(settings, move |id| {
            assert_eq!(id.as_str(), "web");
            calls.fetch_add(1, SeqCst);
        });
        let (port, target_port) = (free_port(), free_port());
        let rig =
            Self { proxy, rule: rule("web", port, target_port), port, target_port, wake_calls };
        rig.sleep();
        rig
    }

    pub fn asleep() -> Self {
        Self::new(Settings::default())
    }

    pub async fn awake() -> (Self, Machine) {
        let rig = Self::asleep();
        let machine = rig.start_machine().await;
        (rig, machine)
    }

    pub async fn start_machine(&self) -> Machine {
        let machine = Machine::at(LOCALHOST, self.target_port).await;
        self.wake();
        machine
    }

    pub fn sleep(&self) {
        self.proxy.set(&self.rule, Gate::Shut, &[]);
    }

    pub fn wake(&self) {
        self.proxy.set(&self.rule, Gate::Open, &[LOCALHOST]);
    }

    pub fn activity(&self) -> Activity {
        self.proxy.activity(&self.rule.id).unwrap()
    }

    pub fn counters(&self) -> Counters {
        self.proxy.counters().into_iter().find(|(id, _)| *id == self.rule.id).unwrap().1
    }

    pub fn wake_calls(&self) -> u32 {
        self.wake_calls.load(SeqCst)
    }

    pub async fn until_held(&self, held: u32) {
        until(|| self.activity().held == held).await;
    }

    pub async fn until_in_flight(&self, in_flight: u32) {
        until(|| self.activity().in_flight == in_flight).await;
    }

    pub async fn call(&self, request: &str) -> Peer {
        call(self.port, request).await
    }
}

pub fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: web\r\n\r\n")
}

pub fn post(body: &str) -> String {
    format!("POST / HTTP/1.1\r\nHost: web\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub async fn call(port: u16, request: &str) -> Peer {
    let mut caller = Peer::new(TcpStream::connect((LOCALHOST, port)).await.unwrap());
    caller.send(request).await;
    caller
}

pub struct Machine(pub TcpListener);

/// A machine that answers every request with its name. Dropping it kills its connections too.
pub struct Serving {
    pub requests: Arc<Mutex<Vec<Message>>>,
    task: AbortOnDropHandle<()>,
}

impl Serving {
    /// Returns once the port is free.
    pub async fn kill(self) {
        self.task.abort();
        self.task.await.unwrap_err();
    }
}

impl Machine {
    pub async fn at(ip: IpAddr, port: u16) -> Self {
        Self(TcpListener::bind((ip, port)).await.unwrap())
    }

    pub async fn accept(&self) -> Peer {
        Peer::new(soon(self.0.accept()).await.unwrap().0)
    }

    /// The next connection, with its first request read.
    pub async fn request(&self) -> (Peer, Message) {
        let mut peer = self.accept().await;
        let request = peer.message().await;
        (peer, request)
    }

    pub fn serve(self, name: &str) -> Serving {
        let response = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{name}", name.len());
        let requests = Arc::<Mutex<Vec<Message>>>::default();
        let log = requests.clone();
        let task = tokio::spawn(async move {
            let mut connections = tokio::task::JoinSet::new();
            while let Ok((stream, _)) = self.0.accept().await {
                let (mut peer, log, response) = (Peer::new(stream), log.clone(), response.clone());
                connections.spawn(async move {
                    while let Some(request) = peer.try_message().await {
                        log.lock().push(request);
                        peer.send(&response).await;
                    }
                });
            }
        });
        Serving { requests, task: AbortOnDropHandle::new(task) }
    }
}

#[derive(Clone, Debug)]
pub struct Message {
    pub head: String,
    pub body: String,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn refusal(&self) -> (u16, &str) {
        (self.status(), self.header("lowtide-reason").unwrap_or_default())
    }
}

/// Either end of a connection.
pub struct Peer(pub BufReader<TcpStream>);

impl Peer {
    pub fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub async fn send(&mut self, text: &str) {
        soon(self.0.write_all(text.as_bytes())).await.unwrap();
    }

    pub async fn expect(&mut self, text: &str) {
        assert_eq!(self.take(text.len()).await.unwrap(), text);
    }

    async fn take(&mut self, length: usize) -> Option<String> {
        let mut bytes = vec![0; length];
        soon(self.0.read_exact(&mut bytes)).await.ok()?;
        Some(String::from_utf8(bytes).unwrap())
    }

    async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        (soon(self.0.read_line(&mut line)).await.ok()? > 0).then_some(line)
    }

    pub async fn head(&mut self) -> Option<Message> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.line().await?;
        }
        Some(Message { head, body: String::new() })
    }

    /// The next whole message, or none if the connection ends first.
    pub async fn try_message(&mut self) -> Option<Message> {
        let mut message = self.head().await?;
        if let Some(length) = message.header("content-length") {
            message.body = self.take(length.parse().unwrap()).await?;
        } else if message.header("transfer-encoding").is_some() {
            while let size @ 1.. = usize::from_str_radix(self.line().await?.trim(), 16).unwrap() {
                message.body += &self.take(size + 2).await?[..size];
            }
            while let trailer = self.line().await?
                && trailer != "\r\n"
            {
                message.head += &trailer;
            }
        }
        Some(message)
    }

    pub async fn message(&mut self) -> Message {
        self.try_message().await.expect("the connection ended")
    }

    /// Whatever comes before the connection ends.
    pub async fn rest(&mut self) -> String {
        let mut rest = Vec::new();
        soon(self.0.read_to_end(&mut rest)).await.ok();
        String::from_utf8(rest).unwrap()
    }
}
