//! A cloud and a clock for the fleet planner to act on, a second at a time.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::FutureExt;
use lowtide_cloud::{Attachments, CallError, ManualClock, fake::FakeCloud};
use lowtide_model::*;
use lowtide_plan::fleet::{
    self, Action, Answer, Demand, Input, Inventory, Memory, Outcome, Reply, Status, Unanswered,
};

pub const BOOT: u64 = 60;
pub const NOTICE: u64 = 120;
/// Machines with this user data run and never pass a probe.
pub const SICK: &str = "sick";
/// Machines with this user data stop a few seconds after they have booted.
pub const CRASHING: &str = "crashing";

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub struct Host {
    pub machine: Machine,
    pub script: String,
    pub sick: bool,
    pub ended_at: Option<Time>,
}

pub struct World {
    pub fleet: Fleet,
    pub demand: Demand,
    pub market: Market,
    pub memory: Memory,
    pub status: Status,
    pub now: Time,
    pub events: Vec<Event>,
    /// Every machine that ever existed.
    pub hosts: Vec<Host>,
    pub launch_calls: usize,
    /// The least healthy capacity that got traffic, since this was last reset.
    pub least_serving: u32,
    pub most_alive: usize,
    /// Pools that refuse spot launches.
    pub full: BTreeSet<Pool>,
    /// The most spot machines that any pool holds.
    pub pool_size: usize,
    pub rejecting: bool,
    /// Calls take effect and their replies are lost.
    pub losing_replies: bool,
    /// Calls time out before they take effect.
    pub losing_calls: bool,
    pub listing_fails: bool,
    /// Keeps the attachments.
    pub venues: FakeCloud,
    clock: ManualClock,
    answers: Vec<Answer>,
    listed: Vec<Machine>,
    listed_at: Option<Time>,
    outcomes: Vec<Outcome>,
    next_wake: Option<Time>,
    last_seen: Option<Seen>,
}

/// Every input of a step but the time.
#[derive(PartialEq)]
struct Seen(Fleet, Demand, Market, Vec<Machine>, BTreeMap<MemberId, Health>);

pub fn market(offers: Vec<Offer>, visibility_lag: u64) -> Market {
    let pace = Pace {
        notice: secs(NOTICE),
        boot: secs(BOOT),
        minimum_bill: secs(60),
        visibility_lag: secs(visibility_lag),
    };
    Market::new(offers, pace, "test", true)
}

/// `small` (1 vCPU, 0.30 and 1.00 an hour) and `large` (4 vCPUs, 1.20 and 4.00) in zones `a`, `b` and `c`.
pub fn offers() -> Vec<Offer> {
    let offer = |zone, name, vcpus| Offer {
        pool: Pool::new(zone, name),
        vcpus,
        spot: Some(Rate::from_usd(0.3).times(vcpus)),
        on_demand: Rate::from_usd(1.0).times(vcpus),
    };
    ["a", "b", "c"]
        .into_iter()
        .flat_map(|zone| [offer(zone, "small", 1), offer(zone, "large", 4)])
        .collect()
}

impl World {
    /// A fleet of `small` machines that has launched nothing yet.
    pub fn new(desired: u32) -> Self {
        let mut fleet = Fleet::new("sig-1".into(), "test".into());
        fleet.capacity =
            Capacity { min: 0, max: desired * 2, desired: Some(desired), ..Capacity::default() };
        fleet.pools.spot_types = vec!["small".into()];
        fleet.pools.on_demand_types = vec!["small".into()];
        fleet.probes = vec![Probe::tcp(80)];
        fleet.drain = secs(20);
        let clock = ManualClock::default();
        Self {
            fleet,
            venues: FakeCloud::new(0, market(offers(), 0), clock.clone()),
            clock,
            answers: Vec::new(),
            demand: Demand::Declared,
            market: market(offers(), 0),
            memory: Memory::default(),
            status: Status::default(),
            // Monday 2027-01-04, 00:00 UTC.
            now: Time::from_secs(1_799_020_800),
            events: Vec::new(),
            hosts: Vec::new(),
            launch_calls: 0,
            least_serving: 0,
            most_alive: 0,
            full: BTreeSet::new(),
            pool_size: usize::MAX,
            rejecting: false,
            losing_replies: false,
            losing_calls: false,
            listing_fails: false,
            listed: Vec::new(),
            listed_at: None,
            outcomes: Vec::new(),
            next_wake: None,
            last_seen: None,
        }
    }

    /// A fleet that is up and at rest, after `adjust`.
    pub fn settled(desired: u32, adjust: impl FnOnce(&mut Self)) -> Self {
        let mut world = Self::new(desired);
        adjust(&mut world);
        world.run(600);
        assert!(world.status.settled, "{:?}", world.status);
        (world.least_serving, world.most_alive) = (u32::MAX, 0);
        world
    }

    /// Steps only when the planner asked to be woken or an input changed, so a missing wake-up fails the test.
    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now = self.now + secs(1);
            self.clock.set(self.now);
            self.age_machines();
            self.list();
            for round in 0.. {
                assert!(
                    round < 200,
                    "the planner does not come to rest: {:#?}",
                    self.events.rchunks(8).next()
                );
                if !self.step_if_due() {
                    break;
                }
            }
            self.least_serving = self.least_serving.min(self.serving());
            self.most_alive = self.most_alive.max(self.alive().count());
        }
    }

    pub fn run_until(&mut self, within: u64, done: impl Fn(&Self) -> bool) {
        for _ in 0..within {
            self.run(1);
            if done(self) {
                return;
            }
        }
        panic!("not within {within} s: {:?}\n{:#?}", self.status, self.memory.members);
    }

    /// Makes the next second step, as after a command that changed the memory.
    pub fn poke(&mut self) {
        self.last_seen = None;
    }

    /// Drops the replies under way, and loads the memory from what a store would hold.
    pub fn restart(&mut self) {
        self.memory = serde_json::from_str(&serde_json::to_string(&self.memory).unwrap()).unwrap();
        self.memory.resume(self.now);
        self.outcomes.clear();
        self.answers.clear();
        self.poke();
    }

    pub fn step_if_due(&mut self) -> bool {
        let verdict =
            |h: &Host| if h.sick { Health::Failing("refused".into()) } else { Health::Passing };
        let running = self.alive().filter(|h| h.machine.state == MachineState::Running);
        let health = running.map(|h| (h.machine.owner.member.clone(), verdict(h))).collect();
        let seen =
            Seen(self.fleet.clone(), self.demand, self.market.clone(), self.listed.clone(), health);
        let woken = self.next_wake.is_some_and(|time| time <= self.now);
        if !woken
            && self.outcomes.is_empty()
            && self.answers.is_empty()
            && self.last_seen.as_ref() == Some(&seen)
        {
            return false;
        }
        let input = Input {
            allowance: &Default::default(),
            fleet: &self.fleet,
            demand: self.demand,
            market: &self.market,
            stock: &Default::default(),
            inventory: Inventory { machines: &self.listed, complete_as_of: self.listed_at },
            health: &seen.4,
            answers: &std::mem::take(&mut self.answers),
            outcomes: &std::mem::take(&mut self.outcomes),
            now: self.now,
            seed: 7,
        };
        let step = fleet::step(&input, &mut self.memory);
        let listed_by = step.wants_listing_after.map(|time| time.max(self.now) + secs(1));
        self.next_wake = step.next_wake.into_iter().chain(listed_by).min();
        (self.status, self.last_seen) = (step.status, Some(seen));
        self.events.extend(step.events);
        for (number, call) in step.roll_calls {
            let outcome =
                self.venues.call_roll(&"here".into(), &self.fleet.id, &call).now_or_never();
            let reply = outcome.unwrap().map_err(|error| match error {
                CallError::Refused(refusal) => Unanswered::Refused(refusal),
                CallError::Unknown(cause) => Unanswered::Unknown(cause),
            });
            self.answers.push(Answer { number, reply });
        }
        for action in step.actions {
            let (Action::Launch { member, .. } | Action::Terminate { member, .. }) = action.clone();
            let reply = if self.losing_calls { Reply::Unknown } else { self.carry_out(action) };
            self.outcomes.push(Outcome {
                member,
                reply: if self.losing_replies { Reply::Unknown } else { reply },
            });
        }
        true
    }

    /// Has no idempotency tokens to lean on: a repeated launch fails the test.
    fn carry_out(&mut self, action: Action) -> Reply {
        let refused =
            |kind, message: &str| Reply::Refused(Refusal { kind, message: message.into() });
        match action {
            Action::Terminate { machine, .. } => {
                self.end(&machine, EndCause::Terminated);
                Reply::Terminated
            }
            Action::Launch { member, pool, lifecycle, launch } => {
                self.launch_calls += 1;
                assert!(
                    self.alive().all(|h| h.machine.owner.member != member),
                    "{member} is launched twice"
                );
                let is_tenant =
                    |h: &&Host| h.machine.pool == pool && h.machine.lifecycle == lifecycle;
                let is_full = self.full.contains(&pool)
                    || self.alive().filter(is_tenant).count() >= self.pool_size;
                if self.rejecting {
                    return refused(RefusalKind::Rejected, "no such image");
                } else if lifecycle == Lifecycle::Spot && is_full {
                    return refused(RefusalKind::NoCapacity, "no capacity");
                }
                let machine = Machine {
                    id: MachineId::new(format!("i-{}", self.hosts.len())),
                    owner: Owner {
                        installation: "here".into(),
                        fleet: self.fleet.id.clone(),
                        member,
                    },
                    pool,
                    lifecycle,
                    address: None,
                    launched_at: self.now,
                    state: MachineState::Pending,
                    reclaim_at: None,
                    rebalance_hint: false,
                    impaired: None,
                };
                let script =
                    launch.user_data.map(|data| data.expose().to_owned()).unwrap_or_default();
                self.hosts.push(Host {
                    machine: machine.clone(),
                    sick: script == SICK,
                    script,
                    ended_at: None,
                });
                Reply::Launched(machine.into())
            }
        }
    }

    fn age_machines(&mut self) {
        let now = self.now;
        for h in self.hosts.iter_mut().filter(|h| h.ended_at.is_none()) {
            let age = now.since(h.machine.launched_at);
            if h.machine.reclaim_at.is_some_and(|time| time <= now) {
                (h.machine.state, h.ended_at) =
                    (MachineState::Ended(EndCause::Reclaimed), Some(now));
            } else if h.script == CRASHING && age >= secs(BOOT + 5) {
                (h.machine.state, h.ended_at) =
                    (MachineState::Ended(EndCause::Failed("exit 1".into())), Some(now));
            } else if age >= secs(BOOT) {
                h.machine.state = MachineState::Running;
            }
        }
    }

    fn list(&mut self) {
        if !self.listing_fails {
            let visible = |h: &&Host| {
                self.now >= h.machine.launched_at + self.market.pace.visibility_lag
                    && h.ended_at.is_none_or(|time| self.now < time + secs(60))
            };
            self.listed = self.hosts.iter().filter(visible).map(|h| h.machine.clone()).collect();
            self.listed_at = Some(self.now);
        }
    }

    pub fn end(&mut self, id: &MachineId, cause: EndCause) {
        for h in self.hosts.iter_mut().filter(|h| h.machine.id == *id && h.ended_at.is_none()) {
            (h.machine.state, h.ended_at) = (MachineState::Ended(cause.clone()), Some(self.now));
        }
    }

    /// Takes back the live spot machines that `picks`, after `notice` seconds.
    pub fn reclaim(&mut self, notice: u64, picks: impl Fn(&Machine) -> bool) {
        let spot = self
            .hosts
            .iter_mut()
            .filter(|h| h.ended_at.is_none() && h.machine.lifecycle == Lifecycle::Spot);
        for h in spot.filter(|h| picks(&h.machine)) {
            h.machine.reclaim_at.get_or_insert(self.now + secs(notice));
        }
    }

    pub fn close_spot(&mut self) {
        self.full = self.market.offers().iter().map(|offer| offer.pool.clone()).collect();
    }

    pub fn set_script(&mut self, script: &str) {
        self.fleet.launch.user_data = Some(UserData::new(script));
    }

    pub fn alive(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|h| h.ended_at.is_none())
    }

    /// Live machines, as (spot, on-demand).
    pub fn mix(&self) -> (usize, usize) {
        Lifecycle::BOTH
            .map(|lifecycle| self.alive().filter(|h| h.machine.lifecycle == lifecycle).count())
            .into()
    }

    pub fn running(&self, script: &str) -> usize {
        self.alive().filter(|h| h.script == script).count()
    }

    /// The capacity that both gets traffic and can really serve it.
    pub fn serving(&self) -> u32 {
        let works = |id: &MachineId| self.alive().any(|h| h.machine.id == *id && !h.sick);
        let members = self
            .memory
            .members
            .iter()
            .filter(|m| m.is_serving() && m.machine.as_ref().is_some_and(works));
        members.map(|member| member.weight).sum()
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.events.iter().filter(|event| event.kind == kind).count()
    }
}
