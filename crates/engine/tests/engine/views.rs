//! Commands, events, savings and metrics.

use lowtide_api::{ErrorCode, EventQuery, Interrupt, Roll, RollState, StackDestroy, Victims};
use lowtide_model::{EventKind, Money};
use prometheus_client::{encoding::text::encode, registry::Registry};
use serde_json::json;

use crate::rig::{
    Rig, STACK,
    files::{file, fleet, health_check},
    secs,
};

#[tokio::test]
async fn a_roll_keeps_its_batch_size_across_a_restart_and_can_be_undone() {
    let stack = |data: &str| {
        [fleet("web", 4, json!({"userData": data})), health_check(json!({"port": 80}))]
    };
    let mut rig = Rig::running(stack("#!/bin/one")).await;
    let id = rig.resource("web").id;
    assert_eq!(rig.engine.undo(&id).await.unwrap_err().code, ErrorCode::Conflict);
    let all_run = |rig: &Rig, data: &str| {
        let mut alive = rig.world.cloud.launches().into_iter().filter(|it| it.ended_at.is_none());
        alive.all(|it| it.launch.user_data.unwrap().expose() == data)
    };

    // The request arrives before the planner has seen the new settings.
    rig.apply(stack("#!/bin/two")).await;
    let engine = rig.engine.clone();
    let (rolled, _) = tokio::join!(engine.roll(&id, Roll { batch_percent: Some(50) }), async {
        tokio::task::yield_now().await;
        rig.decide().await
    });
    assert!(!rolled.unwrap().status.settled);
    rig.crash(secs(1), false).await;
    rig.settle().await;
    let roll = rig.web().roll.unwrap();
    assert_eq!((roll.state, roll.replaced, roll.total), (RollState::Finished, 4, 4));
    assert_eq!(rig.events(EventKind::RollAdvanced).await.len(), 2);
    assert!(all_run(&rig, "#!/bin/two"));

    rig.engine.undo(&id).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.web().roll.unwrap().state, RollState::Undone);
    assert!(all_run(&rig, "#!/bin/one"));
}

#[tokio::test]
async fn an_interruption_is_answered_with_a_launch_at_once() {
    let mut rig =
        Rig::running([fleet("web", 2, json!({"spotPercentage": 100, "maxSize": 2}))]).await;
    let victims = Victims::Fleet { id: rig.resource("web").id, count: 1 };
    let interrupt = Interrupt { victims, notice_seconds: None, outage_seconds: None };
    let nonsense = Interrupt { outage_seconds: Some(-1.0), ..interrupt.clone() };
    assert_eq!(rig.engine.interrupt(nonsense).await.unwrap_err().code, ErrorCode::BadRequest);

    let launches = rig.world.cloud.launches().len();
    let struck = rig.engine.interrupt(interrupt).await.unwrap().machines;
    rig.run_for(secs(0)).await;
    assert!(rig.world.cloud.launches().len() > launches);
    let noticed = rig.web().machines.into_iter().filter(|it| it.notice.is_some());
    assert_eq!(noticed.filter_map(|it| it.machine).collect::<Vec<_>>(), struck);
}

#[tokio::test]
async fn a_stacks_events_are_paged_without_gaps_and_outlive_it() {
    let mut rig = Rig::running([fleet("web", 3, json!({}))]).await;
    rig.engine.apply("other", file([fleet("web", 1, json!({}))])).await.unwrap();
    rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap();
    rig.settle().await;

    let of_stack = EventQuery { stack: Some(STACK.into()), ..EventQuery::default() };
    let all = rig.engine.events(&of_stack).await.unwrap().events;
    assert!(all.len() > 10 && all.iter().all(|record| record.label == "shop/web"));
    let (mut query, mut paged) =
        (EventQuery { after: Some(0), limit: Some(4), ..of_stack }, vec![]);
    for _ in 0..all.len() {
        let page = rig.engine.events(&query).await.unwrap();
        query.after = Some(page.cursor);
        paged.extend(page.events);
    }
    assert_eq!(paged, all);
}

#[tokio::test]
async fn savings_add_up_across_a_restart() {
    let mut rig = Rig::new(1).await;
    rig.apply([fleet("web", 2, json!({}))]).await;
    rig.run_for(secs(600)).await;
    rig.crash(secs(2400), false).await;
    rig.run_for(secs(600)).await;
    let web = rig.engine.savings().fleets.remove(0);
    assert_eq!((web.spent, web.baseline), (Money::from_usd(0.2), Money::from_usd(0.2)));
}

#[tokio::test]
async fn metrics_count_machines_without_naming_one() {
    let rig = Rig::running([fleet("web", 2, json!({}))]).await;
    let (mut registry, mut text) = (Registry::default(), String::new());
    rig.engine.register_metrics(&mut registry);
    encode(&mut text, &registry).unwrap();
    for line in [
        r#"lowtide_machines{cloud="local",lifecycle="on-demand",phase="serving"} 2"#,
        r#"lowtide_cloud_calls_total{cloud="local",call="launch",outcome="done"} 2"#,
        r#"lowtide_events_total{kind="launched"} 2"#,
    ] {
        assert!(text.contains(line), "{line} is not in {text}");
    }
    assert!(!text.contains("fake-0") && !text.contains(rig.web().machines[0].member.as_str()));
}
