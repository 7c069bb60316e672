//! What a machine gets, and what it does not.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use lowtide_cloud::{
    Machines,
    conformance::{self, assert_refused},
};
use lowtide_drivers::local::{Settings, market};
use lowtide_model::RefusalKind;

use crate::rig::{Rig, quick, request};

#[tokio::test]
async fn it_conforms() {
    let rig = Rig::new(quick());
    conformance::check(&rig.cloud.cloud(), tokio::time::sleep).await;
    assert_eq!(rig.site.processes(), [0; 0]);
}

#[test]
fn three_types_are_sold_in_three_zones() {
    let market = market();
    let sold: Vec<_> = market.offers().iter().map(|it| (it.pool.to_string(), it.vcpus)).collect();
    assert_eq!(sold.len(), 9);
    for (pool, vcpus) in
        [("small in local-a", 1), ("medium in local-b", 2), ("large in local-c", 4)]
    {
        assert!(sold.contains(&(pool.into(), vcpus)));
    }
    assert!(market.notional && market.offers().iter().all(|it| it.spot < Some(it.on_demand)));
    assert_eq!(market.pace.notice, Duration::from_secs(10));
}

#[tokio::test]
async fn the_environment_is_the_machines_own() {
    let rig = Rig::new(quick());
    let machine = rig.ready("a", "env >seen; echo yes >ready; exec sleep 600").await;
    let seen = rig.read(&machine, "work/seen").await;
    let mut seen: BTreeMap<_, _> = seen.lines().filter_map(|line| line.split_once('=')).collect();
    let ordinary = ["LANG", "LOGNAME", "OLDPWD", "PATH", "SHLVL", "TZ", "USER", "_"];
    seen.retain(|name, _| !ordinary.contains(name));
    let (work, address) = (rig.file(&machine, "work"), machine.address.unwrap().to_string());
    let expected = [
        ("HOME", work.to_str().unwrap()),
        ("LOWTIDE_MACHINE_ID", machine.id.as_str()),
        ("LOWTIDE_MACHINE_IP", &address),
        ("LOWTIDE_MACHINE_LIFECYCLE", "spot"),
        ("LOWTIDE_MACHINE_TYPE", "medium"),
        ("LOWTIDE_MACHINE_ZONE", "local-b"),
        ("PWD", work.to_str().unwrap()),
    ];
    assert_eq!(seen, expected.into());
}

#[tokio::test]
async fn a_machine_has_its_own_session_and_none_of_our_descriptors() {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::empty()).unwrap();
    let rig = Rig::new(quick());
    let script = "ls -l /proc/$$/fd/ >open; echo $$ >ready; exec sleep 600";
    let machine = rig.ready("a", script).await;
    let open = rig.read(&machine, "work/open").await;
    assert!(open.contains("0 -> /dev/null") && !open.contains("socket:"), "{open}");

    let pid = rig.read(&machine, "work/ready").await.parse().unwrap();
    let session = rustix::process::getsid(rustix::process::Pid::from_raw(pid)).unwrap();
    assert_eq!(session.as_raw_pid(), rig.keeper(&machine));
}

#[tokio::test]
async fn only_the_owner_can_read_the_script() {
    let rig = Rig::new(quick());
    let machine = rig.launch("a", "").await;
    let mode = |name| fs::metadata(rig.file(&machine, name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(""), mode("user-data")], [0o700, 0o600]);
}

#[tokio::test]
async fn a_shebang_with_an_argument_works_with_crlf() {
    let rig = Rig::new(quick());
    let machine =
        rig.launch("a", "\u{feff}#!/bin/sh -e\r\necho one\r\nfalse\r\necho two\r\n").await;
    assert_eq!(rig.ended(&machine).await, rig.exit(&machine, 1));
    assert_eq!(rig.read(&machine, "log").await, "one");
}

#[tokio::test]
async fn addresses_differ_across_servers_and_are_not_reused() {
    let rigs = [Rig::new(quick()), Rig::new(quick())];
    let mut addresses = HashSet::new();
    for (member, rig) in rigs.iter().cycle().take(8).enumerate() {
        let machine = rig.launch(&member.to_string(), "").await;
        let address = machine.address.unwrap();
        assert!(address.is_loopback() && addresses.insert(address));
        TcpListener::bind((address, 0)).unwrap();
        if member % 3 == 0 {
            rig.terminate(&machine).await;
            rig.ended(&machine).await;
        }
    }
}

#[tokio::test]
async fn the_log_is_bounded_and_keeps_its_end() {
    let rig = Rig::new(quick());
    let machine = rig.launch("a", "yes chatter | head -n 2000000; echo goodbye").await;
    rig.ended(&machine).await;
    let read = |name| fs::read(rig.file(&machine, name)).unwrap_or_default();
    let kept = ["log.old", "log"].map(read).concat();
    assert!((1 << 20..=4 << 20).contains(&kept.len()) && kept.ends_with(b"goodbye\n"));
}

#[tokio::test]
async fn launches_past_the_limit_are_refused() {
    let rig = Rig::new(Settings { max_machines: 1, ..quick() });
    let first = rig.launch("a", "").await;
    assert_refused(rig.cloud.launch(&request("b", "")).await, RefusalKind::Quota);
    assert_eq!(rig.launch("a", "").await, first);
    rig.terminate(&first).await;
    rig.ended(&first).await;
    rig.launch("b", "").await;
}

#[tokio::test]
async fn a_launch_that_cannot_start_leaves_nothing() {
    let rig = Rig::new(quick());
    assert_refused(rig.cloud.launch(&request("a", "#!/bin/\0sh")).await, RefusalKind::Rejected);
    assert_eq!(rig.list().await, []);
    assert!(fs::read_dir(rig.site.path()).unwrap().all(|it| it.unwrap().path().is_file()));
}
