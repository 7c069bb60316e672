//! Scheduled tasks. The clock starts on Friday 2027-01-15 at 08:00 UTC.

use lowtide_api::Declaration;
use lowtide_model::{EventKind, Time};
use serde_json::{Value, json};

use crate::{
    rig::{
        Rig,
        files::{declare, fleet},
        secs,
    },
    scaling::suspension,
};

fn at(text: &str) -> Time {
    serde_json::from_value(json!(text)).unwrap()
}

fn scale(cron: &str, target: u32) -> Value {
    json!({"taskType": "scale", "cronExpression": cron, "scaleTargetCapacity": target})
}

fn web(tasks: Value) -> Declaration {
    fleet("web", 2, json!({"scheduledTasks": tasks}))
}

impl Rig {
    /// The server is down until then.
    async fn return_at(&mut self, time: &str) {
        self.crash(at(time).since(self.now()), false).await;
        self.run_for(secs(1)).await;
    }
}

#[tokio::test]
async fn the_capacity_follows_from_the_time_at_creation_and_after_downtime() {
    let mut rig =
        Rig::running([web(json!([scale("0 20 * * *", 1), scale("30 7 * * *", 4)]))]).await;
    assert_eq!(
        rig.events(EventKind::Scaled).await[0].message,
        "target goes from 0 to 4, set by the task to set target 4 at `30 7 * * *`"
    );
    rig.return_at("2027-01-18T21:36:00Z").await;
    rig.return_at("2027-01-19T07:29:00Z").await;
    assert_eq!(rig.targets().await, [4, 1]);
    rig.run_for(secs(60)).await;
    assert_eq!(rig.targets().await, [4, 1, 4]);
}

#[tokio::test]
async fn a_time_that_the_spring_change_skips_comes_at_the_end_of_the_gap() {
    let zone = json!({"resourceId": "${web.id}", "timeZone": "America/New_York"});
    let options = declare("options", "lowtide:Options", zone, json!({}));
    let tasks = json!([scale("30 2 * * *", 3), scale("10 3 * * *", 1)]);
    let mut rig = Rig::running([web(tasks), options]).await;
    rig.return_at("2027-03-14T06:50:00Z").await;
    rig.run_for(secs(1800)).await;
    let times: Vec<_> = rig.events(EventKind::Scaled).await.iter().map(|it| it.at).collect();
    assert_eq!(times[2..], [at("2027-03-14T07:00:00Z"), at("2027-03-14T07:10:00Z")]);
    assert_eq!(rig.targets().await, [3, 1, 3, 1]);
}

#[tokio::test]
async fn relative_tasks_run_once_each_and_never_for_the_time_before_they_were_declared() {
    let task = |kind: &str, cron: &str, name: &str, by: u32| json!({"taskType": kind, "cronExpression": cron, name: by});
    let mut rig = Rig::running([web(json!([
        task("scaleUp", "10 * * * *", "adjustment", 2),
        task("percentageScaleUp", "20 * * * *", "adjustmentPercentage", 50),
        task("percentageScaleDown", "30 * * * *", "adjustmentPercentage", 30),
        task("scaleDown", "40 * * * *", "adjustment", 2),
        {"taskType": "scaleUp", "frequency": "hourly", "adjustment": 1, "isEnabled": false},
    ]))])
    .await;
    for _ in 0..10 {
        rig.run_for(secs(300)).await;
        rig.crash(secs(0), false).await;
    }
    assert_eq!(rig.targets().await, [2, 4, 6, 4, 2]);
    rig.return_at("2027-01-15T13:25:00Z").await;
    assert_eq!(rig.targets().await[5..], [6]);
}

#[tokio::test]
async fn scheduled_bounds_hold_until_the_declared_ones_or_the_tasks_change() {
    let tasks = json!([
        {"taskType": "scale", "startTime": "2027-01-15T08:05:00Z", "scaleMinCapacity": 8, "scaleMaxCapacity": 9},
        {"taskType": "statefulUpdateCapacity", "startTime": "2027-01-15T08:10:00", "targetCapacity": 12},
    ]);
    let mut rig = Rig::running([web(tasks.clone())]).await;
    rig.run_for(secs(900)).await;
    assert_eq!(rig.targets().await, [2, 8, 9]);
    assert_eq!(rig.events(EventKind::AtMaximum).await.len(), 1);
    rig.apply([web(json!([]))]).await;
    rig.settle().await;
    assert_eq!(rig.web().target, 6);

    rig.apply([web(tasks.clone())]).await;
    rig.settle().await;
    rig.apply([fleet("web", 2, json!({"maxSize": 4, "scheduledTasks": tasks}))]).await;
    rig.settle().await;
    assert_eq!(rig.targets().await[4..], [9, 4]);
}

#[tokio::test]
async fn editing_the_tasks_does_not_undo_a_later_change_of_the_target() {
    let morning = scale("0 7 * * *", 3);
    let mut rig = Rig::running([web(json!([morning]))]).await;
    for tasks in [json!([morning]), json!([morning, scale("0 22 * * *", 1)])] {
        rig.apply([fleet("web", 5, json!({"scheduledTasks": tasks}))]).await;
        rig.run_for(secs(120)).await;
    }
    assert_eq!(rig.targets().await, [3, 5]);
}

#[tokio::test]
async fn a_suspended_schedule_catches_up_when_it_resumes() {
    let tasks = json!([{"taskType": "scale", "frequency": "daily", "startTime": "2027-01-15T08:05:00Z", "scaleTargetCapacity": 3}]);
    let mut rig = Rig::running([web(tasks.clone()), suspension("SCHEDULING")]).await;
    rig.run_for(secs(600)).await;
    assert_eq!(rig.targets().await, [2]);
    rig.apply([web(tasks)]).await;
    rig.settle().await;
    assert_eq!(rig.targets().await, [2, 3]);
}

#[tokio::test]
async fn a_roll_has_its_own_batch_and_grace_and_is_not_made_hours_late() {
    let roll = json!({"taskType": "roll", "cronExpression": "5 8 * * *", "batchSizePercentage": 100, "gracePeriod": 90});
    let mut rig = Rig::running([web(json!([roll]))]).await;
    rig.run_for(secs(900)).await;
    let batches = rig.events(EventKind::RollAdvanced).await;
    assert_eq!(batches.iter().map(|it| it.at).collect::<Vec<_>>(), [at("2027-01-15T08:06:30Z")]);
    rig.return_at("2027-01-16T12:00:00Z").await;
    assert!(rig.events(EventKind::Skipped).await[0].message.ends_with("its time has passed"));
    assert_eq!(rig.world.cloud.launches().len(), 4);
}
