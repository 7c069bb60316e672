//! Machines of the local cloud that signal, with the test speaking for them.

use std::{fs, time::Duration};

use lowtide_client::kinds::{Signal, SignalName};
use serde_json::Value;

use crate::{PATIENCE, Rig, empty_fleet};

async fn until<T>(mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, asking).await.unwrap()
}

async fn send(rig: &Rig, method: &str, path: &str, token: &str) -> (u16, Value) {
    let reply =
        rig.anonymous(method, &format!("/api/v1/{path}")).bearer_auth(token).send().await.unwrap();
    (reply.status().as_u16(), serde_json::from_str(&reply.text().await.unwrap()).unwrap())
}

#[tokio::test]
async fn a_machines_token_gives_its_own_signals_and_nothing_else() {
    let rig = Rig::start().await;
    let file = rig.dir.path().join("tokens");
    let script = format!("echo $LOWTIDE_MACHINE_TOKEN >>'{}'; exec sleep 300", file.display());
    let signals = [SignalName::Ready, SignalName::ReadyToShutDown]
        .map(|it| Signal::new().name(it).timeout(600));
    let fleet = empty_fleet().desired_capacity(2).user_data(script).signals(Vec::from(signals));
    let id = rig.client.create("web", &fleet).await.unwrap().id;
    let tokens =
        until(async || fs::read_to_string(&file).ok().filter(|it| it.lines().count() == 2)).await;
    let (first, second) = tokens.trim().split_once('\n').unwrap();

    let rig = rig.restart().await;
    let serving = async || rig.client.get(&id).await.unwrap().status.fleet.unwrap().serving;
    let mixed =
        format!("{}.{}", second.rsplit_once('.').unwrap().0, first.rsplit_once('.').unwrap().1);
    assert_eq!(send(&rig, "post", "machine/ready", &mixed).await.0, 401);
    assert_eq!(send(&rig, "get", "resources", first).await.0, 401);
    assert_eq!(send(&rig, "post", "machine/done", first).await.0, 409);
    assert_eq!(serving().await, 0);
    assert_eq!(send(&rig, "post", "machine/ready", first).await.0, 200);
    until(async || (serving().await == 1).then_some(())).await;

    rig.client.delete(&id).await.unwrap();
    until(async || (send(&rig, "get", "machine", first).await.1["shutDown"] == true).then_some(()))
        .await;
    assert_eq!(send(&rig, "post", "machine/done", first).await.0, 200);
    rig.client.wait_gone(&id, PATIENCE).await.unwrap();
    assert_eq!(send(&rig, "get", "machine", first).await.0, 401);
}
