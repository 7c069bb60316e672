//! From a port, a host and a path to a rule, while rules come and go.

use lowtide_model::{Gate, Route, Rule};
use tokio::net::TcpStream;

use crate::rig::*;

impl Rig {
    /// Adds a rule on the rig's own port, whose machine answers with the rule's name.
    async fn add(&self, name: &str, hosts: &[&str], prefix: &str) -> (Rule, Serving) {
        let target_port = free_port();
        let mut rule = rule(name, self.port, target_port);
        rule.hosts = hosts.iter().map(|&host| host.into()).collect();
        rule.routes[0].path_prefix = prefix.into();
        let machine = Machine::at(LOCALHOST, target_port).await.serve(name);
        self.proxy.set(&rule, Gate::Open, &[LOCALHOST]);
        (rule, machine)
    }
}

#[tokio::test]
async fn a_named_host_comes_first_and_then_the_longest_prefix() {
    let (rig, machine) = Rig::awake().await;
    let _machines = (
        machine.serve("any"),
        rig.add("v2", &["shop.test"], "/api/v2").await,
        rig.add("api", &["shop.test", "store.test"], "/api").await,
        rig.add("blog", &["blog.test"], "/").await,
        rig.add("static", &[], "/static/").await,
    );
    let mut caller = rig.call("").await;
    for (host, target, served_by) in [
        ("shop.test", "/api", "api"),
        ("SHOP.test.:8080", "/api/v2/x?y", "v2"),
        ("store.test", "/api/v2", "api"),
        ("shop.test", "/apiary", "any"),
        ("shop.test", "/api/v2/../v1", "api"),
        ("blog.test", "/static/a.css", "blog"),
        ("[::1]:80", "/static/a.css", "static"),
        ("shop.test", "http://blog.test/api", "blog"),
    ] {
        caller.send(&format!("GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n")).await;
        assert_eq!(caller.message().await.body, served_by, "{host} {target}");
    }
}

#[tokio::test]
async fn routes_change_under_an_open_connection_and_a_held_request() {
    let mut rig = Rig::asleep();
    let mut caller = rig.call(&get("/")).await;
    rig.until_held(1).await;
    rig.target_port = free_port();
    rig.rule.routes[0].target_port = rig.target_port;
    let _machine = rig.start_machine().await.serve("moved");
    assert_eq!(caller.message().await.body, "moved");

    rig.rule.hosts = vec!["other".into()];
    rig.wake();
    caller.send(&get("/")).await;
    assert_eq!(caller.message().await.refusal(), (404, "no-route"));
    let _added = rig.add("added", &["web"], "/").await;
    caller.send(&get("/")).await;
    assert_eq!(caller.message().await.body, "added");
}

#[tokio::test]
async fn a_route_that_is_taken_is_reported_and_inherited() {
    let (mut rig, machine) = Rig::awake().await;
    let _first = machine.serve("first");
    let (second, _second) = rig.add("second", &[], "/").await;
    rig.rule.dry_run = true;
    rig.wake();
    let error = format!("/ on 127.0.0.1:{} is already served by the rule web", rig.port);
    assert_eq!(rig.proxy.listener_error(&second.id), Some(error));
    assert_eq!(rig.proxy.listener_error(&rig.rule.id), None);
    assert_eq!(rig.call(&get("/")).await.message().await.body, "first");

    rig.proxy.remove(&rig.rule.id);
    assert_eq!(rig.proxy.listener_error(&second.id), None);
    assert_eq!(rig.call(&get("/")).await.message().await.body, "second");
}

#[tokio::test]
async fn a_port_in_use_is_reported_and_taken_once_free() {
    let (mut rig, machine) = Rig::awake().await;
    let _machine = machine.serve("up");
    let listen_port = free_port();
    let squatter = Machine::at(LOCALHOST, listen_port).await;
    rig.rule.routes.push(Route { listen_port, ..rig.rule.routes[0].clone() });
    rig.wake();
    let error = rig.proxy.listener_error(&rig.rule.id).unwrap();
    assert!(error.starts_with(&format!("cannot listen on 127.0.0.1:{listen_port}: Address")));
    assert_eq!(rig.call(&get("/")).await.message().await.body, "up");

    drop(squatter);
    until(|| rig.proxy.listener_error(&rig.rule.id).is_none()).await;
    assert_eq!(call(listen_port, &get("/")).await.message().await.body, "up");
}

#[tokio::test]
async fn removing_a_rule_frees_its_port_refuses_the_held_and_finishes_the_rest() {
    let (rig, machine) = Rig::awake().await;
    let mut served = rig.call(&get("/")).await;
    let (mut link, _) = machine.request().await;
    rig.sleep();
    let mut held = rig.call(&get("/")).await;
    rig.until_held(1).await;

    rig.proxy.remove(&rig.rule.id);
    assert!(TcpStream::connect((LOCALHOST, rig.port)).await.is_err());
    assert_eq!(held.message().await.refusal(), (503, "withdrawn"));
    link.send(OK).await;
    assert_eq!(served.message().await.body, "ok");
    assert_eq!(rig.proxy.activity(&rig.rule.id), None);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_route_listens_on_loopback_unless_it_names_an_address() {
    let mut rig = Rig::asleep();
    let elsewhere = std::net::IpAddr::from([127, 0, 2, 1]);
    assert!(TcpStream::connect((elsewhere, rig.port)).await.is_err());
    rig.rule.routes[0].listen_address = Some(elsewhere);
    rig.sleep();
    assert!(TcpStream::connect((elsewhere, rig.port)).await.is_ok());
    assert!(TcpStream::connect((LOCALHOST, rig.port)).await.is_err());
}
