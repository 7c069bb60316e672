//! One life of a fleet: create, scale out, roll, scale in, perhaps sleep and wake, and delete.

use std::time::Duration;

use lowtide_api::{Roll, StackDestroy};
use lowtide_cloud::fake::Faults;
use lowtide_engine::Purpose;
use lowtide_model::{Gate, Lifecycle, Slumber};
use rand::{RngExt, seq::IndexedRandom};
use serde_json::json;

use super::judge::{Judge, check_all_are_accounted_for};
use crate::rig::{Rig, STACK, Step, files, secs};

const MAX: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crashes {
    Never,
    AtStep(usize),
    AtRandom,
}

#[derive(Clone, Copy, PartialEq)]
enum Plot {
    /// No machine is ever lost, so the number of launches is known in advance.
    OnDemand,
    /// The same, under a sleep rule.
    Sleepy,
    /// Machines are taken back and fail to boot.
    Spot,
    /// The same, and no change waits for the last one to finish.
    Hasty,
}

#[derive(Default)]
pub struct Tally {
    pub steps: usize,
    pub crashes: usize,
}

struct Schedule {
    rig: Rig,
    judge: Judge,
    plot: Plot,
    crashes: Crashes,
    faults: Faults,
    calm: bool,
    tally: Tally,
}

struct NameOnFailure(u64, Crashes);

impl Drop for NameOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the schedule was run({}, Crashes::{:?})", self.0, self.1);
        }
    }
}

/// The seed's remainder by four picks the plot.
pub async fn run(seed: u64, crashes: Crashes) -> Tally {
    let _name = NameOnFailure(seed, crashes);
    let mut rig = Rig::new(seed).await;
    rig.latency = secs(*[0, 2, 8].choose(&mut rig.rng).unwrap());
    let plot = [Plot::OnDemand, Plot::Sleepy, Plot::Spot, Plot::Hasty][seed as usize % 4];
    let chance = *[0.05, 0.15, 0.25].choose(&mut rig.rng).unwrap();
    let calls = Faults { late_visibility: 0.5, ..Faults::all(chance) };
    let faults = match plot {
        Plot::OnDemand | Plot::Sleepy => Faults { boot_failure: 0.0, ..calls },
        Plot::Spot | Plot::Hasty => {
            Faults { boot_failure: 0.05, notice: 0.3, spot_life: secs(200), ..calls }
        }
    };
    let mut judge = Judge::default();
    judge.stragglers_may_be_unwanted = plot == Plot::Hasty;
    let mut schedule =
        Schedule { rig, judge, plot, crashes, faults, calm: false, tally: Tally::default() };
    schedule.live().await;
    schedule.tally
}

impl Schedule {
    async fn live(&mut self) {
        self.set_calm(false);
        self.change(1, "one").await;
        self.change(2, "one").await;
        self.change(2, "two").await;
        if self.crashes == Crashes::AtRandom {
            self.crash().await;
        }
        self.change(1, "two").await;
        if self.plot == Plot::Sleepy {
            self.sleep_and_wake().await;
        }
        self.converge().await;
        let needed = match self.plot {
            Plot::OnDemand => Some(4),
            Plot::Sleepy => Some(5),
            Plot::Spot | Plot::Hasty => None,
        };
        let launches = self.rig.world.cloud.launches().len();
        assert!(
            needed.is_none_or(|needed| launches == needed),
            "{launches} launches, not {needed:?}"
        );
        self.delete().await;
    }

    fn set_calm(&mut self, calm: bool) {
        self.calm = calm;
        self.rig.world.cloud.set_faults(if calm { Faults::default() } else { self.faults });
    }

    async fn apply(&mut self, capacity: u32, version: &str, idle_minutes: u32) {
        let is_spot = matches!(self.plot, Plot::Spot | Plot::Hasty);
        let settings = json!({
            "maxSize": MAX, "userData": format!("#!/bin/sh\nserve {version}"),
            "spotPercentage": if is_spot { 70 } else { 0 },
            "updatePolicy": {"shouldRoll": true, "rollConfig": {"batchSizePercentage": 50, "gracePeriod": 60}},
        });
        // A spot fleet has one more, which stays on-demand.
        let capacity = capacity + u32::from(is_spot);
        let mut resources = vec![files::fleet("web", capacity, settings)];
        match self.plot {
            Plot::Sleepy => {
                resources.push(files::rule(capacity, json!({"idleTimeMins": idle_minutes})))
            }
            _ => resources.push(files::health_check(json!({"port": 8000, "interval": 30}))),
        }
        self.rig.apply(resources).await;
        // In haste, a target may rise while machines are still leaving for a lower one.
        let floor = if self.plot == Plot::Hasty { 2 } else { capacity as usize };
        self.judge.floor = (floor, if is_spot { 1 } else { floor });
    }

    async fn change(&mut self, capacity: u32, version: &str) {
        self.apply(capacity, version, 1000).await;
        match self.plot {
            Plot::Hasty => self.run_a_while(90).await,
            _ => self.run_until("settled", Rig::is_settled).await,
        }
    }

    async fn sleep_and_wake(&mut self) {
        self.apply(1, "two", 1).await;
        self.judge.floor = (0, 0);
        let is_asleep = |rig: &Rig| {
            rig.resource("sleep").status.sleep.unwrap().state == Slumber::Asleep && rig.is_settled()
        };
        self.run_until("asleep", is_asleep).await;
        assert!(self.rig.world.cloud.alive().is_empty());
        assert_eq!(self.rig.world.traffic.only_rule().activity.gate, Gate::Shut);
        self.apply(1, "two", 1000).await;
        self.rig.request().await;
        self.run_until("awake", |rig| rig.is_settled() && rig.web().serving == 1).await;
    }

    /// Once faults stop, the fleet ends up as declared, and the engine's view of it is the truth.
    async fn converge(&mut self) {
        self.set_calm(true);
        self.run_for(secs(30)).await;
        let is_true = |rig: &Rig| {
            let alive = rig.world.cloud.alive();
            let believed = rig.web().machines.into_iter().filter_map(|it| it.machine);
            let believed: Vec<_> = believed.collect();
            let agrees =
                alive.len() == believed.len() && alive.iter().all(|it| believed.contains(&it.id));
            agrees && rig.is_settled()
        };
        self.run_until("converged", is_true).await;
        let is_current = |rig: &Rig| {
            let alive = rig.world.cloud.launches().into_iter().filter(|it| it.ended_at.is_none());
            alive.filter_map(|it| it.launch.user_data).all(|data| data.expose().ends_with("two"))
        };
        if !is_current(&self.rig) {
            let web = self.rig.resource("web");
            assert!(web.status.trouble.is_some(), "old settings remain, and no roll has halted");
            self.rig.engine.roll(&web.id, Roll::default()).await.unwrap();
            self.run_until("rolled", is_true).await;
            assert!(is_current(&self.rig));
        }
        check_all_are_accounted_for(&self.rig);
        let (alive, target) = (self.rig.world.cloud.alive(), self.rig.web().target as usize);
        assert!((target..=MAX as usize).contains(&alive.len()), "{} machines", alive.len());
        assert!(alive.iter().any(|machine| machine.lifecycle == Lifecycle::OnDemand));
    }

    async fn delete(&mut self) {
        self.set_calm(false);
        if self.plot == Plot::Hasty {
            self.apply(3, "three", 1000).await;
            self.run_a_while(10).await;
        }
        self.judge.floor = (0, 0);
        self.rig.engine.destroy(STACK, StackDestroy::default()).await.unwrap();
        self.run_until("gone", |rig| rig.resources().is_empty()).await;
        self.set_calm(true);
        self.run_for(secs(90)).await;
        assert_eq!(self.rig.world.cloud.alive(), [], "machines have leaked");
    }

    async fn run_a_while(&mut self, most_seconds: u64) {
        let duration = secs(most_seconds).mul_f64(self.rig.rng.random());
        self.run_for(duration).await;
    }

    async fn run_for(&mut self, duration: Duration) {
        let end = self.rig.now() + duration;
        while self.rig.now() < end {
            self.step().await;
        }
    }

    async fn run_until(&mut self, what: &str, condition: impl Fn(&Rig) -> bool) {
        let end = self.rig.now() + secs(4 * 3600);
        while !condition(&self.rig) {
            assert!(self.rig.now() < end, "never {what}: {:#?}", self.rig.resources());
            // Looking is dearer than stepping, so it is done once for all that happens at one time.
            let mut is_news = false;
            loop {
                match self.step().await {
                    Step::Decided | Step::Absorbed(Purpose::List) => is_news = true,
                    Step::Waited if is_news => break,
                    _ => {}
                }
            }
        }
    }

    async fn step(&mut self) -> Step {
        let step = self.rig.step(self.rig.now() + secs(30)).await;
        assert_ne!(step, Step::FailedToRecord);
        let chance = match step {
            Step::Called(Purpose::Launch | Purpose::Terminate) => {
                self.judge.check(&self.rig);
                0.15
            }
            Step::Absorbed(Purpose::Launch | Purpose::Terminate) => 0.08,
            Step::Decided => 0.04,
            Step::Called(Purpose::List) | Step::Absorbed(Purpose::List) => 0.005,
            _ => return step,
        };
        self.tally.steps += 1;
        let crashes = match self.crashes {
            Crashes::Never => false,
            Crashes::AtStep(number) => number == self.tally.steps,
            Crashes::AtRandom => !self.calm && self.rig.rng.random_bool(chance),
        };
        if crashes {
            self.crash().await;
        }
        step
    }

    async fn crash(&mut self) {
        let downtime = secs(*[0, 0, 3, 40].choose(&mut self.rig.rng).unwrap());
        let stragglers = self.rig.rng.random();
        self.rig.crash(downtime, stragglers).await;
        self.judge.check(&self.rig);
        self.tally.crashes += 1;
    }
}
