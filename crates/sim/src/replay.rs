//! Runs lowtide's own fleet planner against the simulated cloud.

use std::collections::BTreeMap;

use lowtide_model::{
    EndCause, Machine, MachineId, MachineState, MemberId, Owner, Refusal, RefusalKind, Time,
};
use lowtide_plan::fleet::{self, Action, Demand, Input, Inventory, Memory, Outcome, Reply};

use crate::{Run, SetupError, Simulation, cloud::Cloud};

/// Far more steps than one tick's launches and refusals take.
const MAX_STEPS_A_TICK: usize = 10_000;

struct Replay<'a> {
    simulation: &'a Simulation,
    cloud: Cloud<'a>,
    /// What a listing shows: the live machines, and those that ended in this tick.
    machines: Vec<Machine>,
    /// The rental of each machine, in rising order.
    rentals: Vec<usize>,
}

impl Simulation {
    /// Steps the planner whenever the engine would: when it asks to be woken, or something it can see has changed.
    pub fn replay(&self) -> Result<Run, SetupError> {
        let mut replay = Replay {
            simulation: self,
            cloud: Cloud::new(self),
            machines: Vec::new(),
            rentals: Vec::new(),
        };
        let mut memory = Memory::default();
        let mut market = self.market(Time::EPOCH);
        let mut price_changes = self.price_changes().into_iter().peekable();
        while !replay.cloud.is_over() {
            let now = replay.cloud.now;
            if price_changes.next_if(|&time| time <= now).is_some() {
                market = self.market(now);
            }
            let mut outcomes = Vec::new();
            let mut steps = 0..MAX_STEPS_A_TICK;
            let wake = loop {
                steps.next().ok_or(SetupError::Restless(now.since(Time::EPOCH).as_secs()))?;
                let input = Input {
                    allowance: &Default::default(),
                    fleet: &self.fleet,
                    demand: Demand::Declared,
                    market: &market,
                    stock: &Default::default(),
                    inventory: Inventory { machines: &replay.machines, complete_as_of: Some(now) },
                    health: &BTreeMap::new(),
                    answers: &[],
                    outcomes: &outcomes,
                    now,
                    seed: 0,
                };
                let step = fleet::step(&input, &mut memory);
                replay.cloud.run.events.extend(step.events);
                if step.actions.is_empty() {
                    break step.next_wake;
                }
                outcomes =
                    step.actions.into_iter().map(|action| replay.carry_out(action)).collect();
            };
            replay.advance(wake.into_iter().chain(price_changes.peek().copied()).min());
        }
        Ok(replay.cloud.run)
    }

    fn price_changes(&self) -> Vec<Time> {
        let pairs = self.trace.series.iter().flat_map(|series| series.periods.array_windows());
        let changes = pairs.filter(|[a, b]| (a.spot, a.on_demand) != (b.spot, b.on_demand));
        let mut times: Vec<Time> = changes.map(|[_, next]| next.start).collect();
        times.sort_unstable();
        times.dedup();
        times
    }
}

impl Replay<'_> {
    fn carry_out(&mut self, action: Action) -> Outcome {
        match action {
            Action::Launch { member, pool, lifecycle, .. } => {
                let index =
                    self.simulation.trace.series.binary_search_by(|series| series.pool.cmp(&pool));
                let reply = match index.ok().and_then(|index| self.cloud.launch(index, lifecycle)) {
                    Some(rental) => Reply::Launched(self.list(rental, member.clone()).into()),
                    None => Reply::Refused(Refusal {
                        kind: RefusalKind::NoCapacity,
                        message: "the pool has no room".into(),
                    }),
                };
                Outcome { member, reply }
            }
            Action::Terminate { member, machine } => {
                if let Some(index) = self.machines.iter().position(|listed| listed.id == machine) {
                    self.cloud.terminate(self.rentals[index]);
                    self.machines[index].state = MachineState::Ended(EndCause::Terminated);
                }
                Outcome { member, reply: Reply::Terminated }
            }
        }
    }

    fn list(&mut self, id: usize, member: MemberId) -> Machine {
        let rental = self.cloud.rental(id);
        let machine = Machine {
            id: MachineId::new(format!("i-{id}")),
            owner: Owner {
                installation: "simulated".into(),
                fleet: self.simulation.fleet.id.clone(),
                member,
            },
            pool: self.simulation.trace.series[rental.pool].pool.clone(),
            lifecycle: rental.lifecycle,
            address: None,
            launched_at: rental.launched,
            state: live_state(&self.cloud, id),
            reclaim_at: None,
            rebalance_hint: false,
            impaired: None,
        };
        self.machines.push(machine.clone());
        self.rentals.push(id);
        machine
    }

    fn advance(&mut self, wake: Option<Time>) {
        self.machines.retain(|machine| !matches!(machine.state, MachineState::Ended(_)));
        self.rentals.clone_from(&self.cloud.live);
        self.cloud.advance(wake);
        for (machine, &id) in self.machines.iter_mut().zip(&self.rentals) {
            let rental = self.cloud.rental(id);
            if rental.ended.is_some() {
                machine.state = MachineState::Ended(EndCause::Reclaimed);
            } else {
                (machine.state, machine.reclaim_at) =
                    (live_state(&self.cloud, id), rental.reclaim_at);
            }
        }
    }
}

fn live_state(cloud: &Cloud, id: usize) -> MachineState {
    if cloud.is_ready(id) { MachineState::Running } else { MachineState::Pending }
}
