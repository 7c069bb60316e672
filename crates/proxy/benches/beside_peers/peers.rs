//! The origin and the other proxies, each with one thread, no log and nothing that calls out.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use lowtide_model::Scheme;

/// Where Debian's `libnginx-mod-stream` puts it. Other builds have it built in.
const STREAM_MODULE: &str = "/usr/lib/nginx/modules/ngx_stream_module.so";

#[derive(Clone, Copy)]
pub struct Ports {
    pub http: u16,
    pub https: u16,
    pub tcp: u16,
}

impl Ports {
    pub fn free() -> Result<Self> {
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let [http, https, tcp] = [bind()?, bind()?, bind()?].map(|socket| socket.local_addr());
        Ok(Self { http: http?.port(), https: https?.port(), tcp: tcp?.port() })
    }

    pub fn url(self, scheme: Scheme, path: &str) -> String {
        match scheme {
            Scheme::Http => format!("http://127.0.0.1:{}{path}", self.http),
            Scheme::Https => format!("https://127.0.0.1:{}{path}", self.https),
            Scheme::Tcp => format!("http://127.0.0.1:{}{path}", self.tcp),
        }
    }
}

/// A process that ends with the benchmark.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub fn origin(folder: &Path) -> Result<(Owned, u16)> {
    let (port, small) = (Ports::free()?.http, "x".repeat(1024));
    fs::write(folder.join("large"), small.repeat(1024))?;
    let server = format!(
        "server {{ listen 127.0.0.1:{port}; location / {{ return 200 '{small}'; }}
            location /large {{ root .; sendfile on; }} }}"
    );
    Ok((nginx(folder, port, &server, "")?, port))
}

pub fn start(folder: &Path, origin: u16) -> Result<Vec<(&'static str, Owned, Ports)>> {
    type Start = fn(&Path, Ports, u16) -> Result<Owned>;
    let all: [(_, Start); 3] = [("nginx", nginx_proxy), ("HAProxy", haproxy), ("Traefik", traefik)];
    let start = |(name, start): (_, Start)| {
        let ports = Ports::free()?;
        Ok((name, start(folder, ports, origin).context(name)?, ports))
    };
    all.into_iter().map(start).collect()
}

fn nginx_proxy(folder: &Path, Ports { http, https, tcp }: Ports, origin: u16) -> Result<Owned> {
    let server = format!(
        "upstream origin {{ server 127.0.0.1:{origin}; keepalive 128; keepalive_requests 100000000; }}
        server {{ listen 127.0.0.1:{http}; listen 127.0.0.1:{https} ssl; ssl_protocols TLSv1.3;
            ssl_certificate site.pem; ssl_certificate_key site.pem;
            location / {{ proxy_pass http://origin; proxy_http_version 1.1;
                proxy_max_temp_file_size 0; proxy_set_header Connection ''; }} }}"
    );
    let stream =
        format!("stream {{ server {{ listen 127.0.0.1:{tcp}; proxy_pass 127.0.0.1:{origin}; }} }}");
    nginx(folder, http, &server, &stream)
}

fn nginx(folder: &Path, port: u16, http: &str, rest: &str) -> Result<Owned> {
    let temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path temporary;"))
        .concat();
    let module = fs::exists(STREAM_MODULE)?.then(|| format!("load_module {STREAM_MODULE};"));
    let config = format!(
        "{} daemon off; master_process off; pid {port}.pid; events {{ worker_connections 4096; }}
        http {{ access_log off; keepalive_requests 100000000; {temporaries} {http} }} {rest}",
        module.unwrap_or_default()
    );
    let file = folder.join(format!("{port}.conf"));
    fs::write(&file, config)?;
    let mut command = Command::new("nginx");
    listening(command.args(["-e", "stderr", "-p"]).arg(folder).arg("-c").arg(file), folder, port)
}

fn haproxy(folder: &Path, Ports { http, https, tcp }: Ports, origin: u16) -> Result<Owned> {
    let config = format!(
        "global\n nbthread 1\n maxconn 1000
        defaults\n timeout connect 5s\n timeout client 60s\n timeout server 60s
        listen web\n mode http\n http-reuse always\n server origin 127.0.0.1:{origin}
            bind 127.0.0.1:{http}\n bind 127.0.0.1:{https} ssl crt site.pem
        listen plain\n mode tcp\n bind 127.0.0.1:{tcp}\n server origin 127.0.0.1:{origin}\n"
    );
    fs::write(folder.join("haproxy.cfg"), config)?;
    listening(Command::new("haproxy").args(["-db", "-f", "haproxy.cfg"]), folder, http)
}

fn traefik(folder: &Path, Ports { http, https, tcp }: Ports, origin: u16) -> Result<Owned> {
    let route = "service: origin, rule: 'PathPrefix(`/`)'";
    let config = format!(
        "http:
  routers: {{http: {{entryPoints: [http], {route}}}, https: {{entryPoints: [https], tls: {{}}, {route}}}}}
  services: {{origin: {{loadBalancer: {{servers: [{{url: 'http://127.0.0.1:{origin}'}}]}}}}}}
tcp:
  routers: {{tcp: {{entryPoints: [tcp], service: origin, rule: 'HostSNI(`*`)'}}}}
  services: {{origin: {{loadBalancer: {{servers: [{{address: '127.0.0.1:{origin}'}}]}}}}}}
tls: {{stores: {{default: {{defaultCertificate: {{certFile: site.pem, keyFile: site.pem}}}}}}}}\n"
    );
    fs::write(folder.join("routes.yaml"), config)?;
    let mut command = Command::new("traefik");
    command.args(["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"]);
    command.args(["--providers.file.filename=routes.yaml", "--log.level=FATAL"]);
    for (name, port) in [("http", http), ("https", https), ("tcp", tcp)] {
        command.arg(format!("--entryPoints.{name}.address=127.0.0.1:{port}"));
    }
    listening(command.env("GOMAXPROCS", "1"), folder, http)
}

fn listening(command: &mut Command, folder: &Path, port: u16) -> Result<Owned> {
    let mut process = Owned(command.current_dir(folder).spawn().context("it is not on the path")?);
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
        ensure!(process.0.try_wait()?.is_none(), "it did not start");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(process)
}
