//! A cloud that comes to reach another account.

use std::sync::Arc;

use lowtide_api::{Declaration, StackDestroy};
use lowtide_cloud::{
    Cloud, Connector,
    fake::{Call, FakeCloud, sample_market},
};
use lowtide_model::{EventKind, Fleet, InstallationId, Link};
use parking_lot::Mutex;
use serde_json::json;

use super::{delete_all, group};
use crate::rig::{
    Rig, STACK,
    files::{declare, fleet, rule},
    secs,
};

const HOME: &str = "111111111111";
const OTHER: &str = "222222222222";

/// The account that a new driver reaches.
struct Keys(Mutex<FakeCloud>);

impl Connector for Keys {
    fn connect(&self, _: &Link, _: &str) -> Cloud {
        self.0.lock().cloud()
    }

    fn policy(&self, _: &Link, _: &InstallationId, _: &[Fleet]) -> String {
        String::new()
    }
}

fn stack(profile: &str, capacity: u32) -> [Declaration; 4] {
    let [_, db] = group(json!({"statefulDeallocation": delete_all()}));
    [
        declare("cloud", "lowtide:Cloud", json!({"name": "aws"}), json!({"profile": profile})),
        Declaration { name: "db".into(), ..db },
        fleet("web", capacity, json!({"region": "us-east-1", "imageId": "image"})),
        rule(capacity, json!({"cloudConnectorId": "aws", "idleTimeMins": 300})),
    ]
}

#[tokio::test]
async fn fleets_wait_while_their_cloud_reaches_another_account_and_nothing_leaks() {
    let mut rig = Rig::new(1).await;
    let home = rig.world.cloud.in_account(HOME);
    let other = FakeCloud::new(2, sample_market(), rig.clock.clone()).in_account(OTHER);
    let keys = Arc::new(Keys(Mutex::new(home.clone())));
    rig.world.setup.clouds.clear();
    rig.world.setup.connector = Some(keys.clone());
    rig.crash(secs(0), false).await;
    rig.apply(stack("home", 2)).await;
    rig.settle().await;
    rig.run_for(secs(600)).await;
    let (machines, assets) = (home.alive(), home.stored().len());
    assert!(machines.len() == 3 && assets > 0);

    let assert_left_alone = |rig: &Rig| {
        assert_eq!((home.alive(), home.stored().len()), (machines.clone(), assets));
        assert_eq!([Call::Launch, Call::Terminate, Call::Chore].map(|it| other.calls(it)), [0; 3]);
        for (name, count) in [("web", 2), ("db", 1)] {
            let status = rig.resources().into_iter().find(|it| it.name == name).unwrap().status;
            let trouble = status.trouble.unwrap();
            assert!(trouble.contains(HOME) && trouble.contains(OTHER), "{trouble}");
            assert_eq!((status.settled, status.fleet.unwrap().machines.len()), (false, count));
        }
    };

    // The same change asks for one more machine, before any listing can tell of the move.
    *keys.0.lock() = other.clone();
    rig.apply(stack("other", 3)).await;
    rig.decide().await;
    rig.run_for(secs(600)).await;
    assert_left_alone(&rig);
    assert_eq!(rig.world.traffic.only_rule().machines.len(), 2);
    let reports = rig.events(EventKind::Trouble).await;
    assert_eq!(reports.iter().filter(|it| it.message.contains(OTHER)).count(), 2);

    rig.crash(secs(1), false).await;
    rig.run_for(secs(600)).await;
    assert_left_alone(&rig);
    assert_eq!(rig.world.traffic.only_rule().machines.len(), 2);

    rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap();
    rig.run_for(secs(600)).await;
    assert_left_alone(&rig);

    *keys.0.lock() = home.clone();
    rig.crash(secs(1), false).await;
    rig.run_until("gone", |rig| rig.resources().is_empty()).await;
    assert_eq!((home.alive().len(), home.stored().len(), other.launches().len()), (0, 0, 0));
}
