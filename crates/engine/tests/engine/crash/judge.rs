//! Holds the engine to account by the fake cloud's own record.

use std::{collections::BTreeSet, time::Duration};

use lowtide_cloud::fake::Launched;
use lowtide_model::{EndCause, Lifecycle, Machine, MachineId, MachineState};

use crate::rig::Rig;

/// A termination may have been decided this long before, without knowing of a loss that came since.
const HINDSIGHT: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Judge {
    /// The healthy machines, and on-demand ones among them, that no termination may go below.
    pub floor: (usize, usize),
    /// Once a fleet no longer wants a launch that it has lost track of, it can only clean up after it.
    pub stragglers_may_be_unwanted: bool,
    launched: usize,
    terminated: BTreeSet<MachineId>,
}

impl Judge {
    /// Call after each launch and termination.
    pub fn check(&mut self, rig: &Rig) {
        let record = rig.world.cloud.launches();
        if !self.stragglers_may_be_unwanted && record.len() > self.launched {
            check_all_are_accounted_for(rig);
        }
        self.launched = record.len();
        for launched in &record {
            let Machine { id, state, .. } = &launched.machine;
            if *state == MachineState::Ended(EndCause::Terminated)
                && self.terminated.insert(id.clone())
            {
                self.check_termination(rig, launched, &record);
            }
        }
    }

    fn check_termination(&self, rig: &Rig, victim: &Launched, record: &[Launched]) {
        let Machine { id, address, reclaim_at, lifecycle, launched_at, .. } = &victim.machine;
        assert!(!rig.world.traffic.routes_to(address.unwrap()), "{id} still got traffic");

        let boot = lowtide_cloud::fake::sample_market().pace.boot;
        if reclaim_at.is_some() || victim.ended_at.unwrap() < *launched_at + boot {
            return;
        }
        let counts = |it: &&Launched| match it.machine.state {
            MachineState::Running => true,
            MachineState::Ended(EndCause::Reclaimed) => {
                it.ended_at.unwrap() + HINDSIGHT > rig.now()
            }
            // It was under notice, so it went no earlier than the cloud would have taken it.
            MachineState::Ended(EndCause::Terminated) => {
                it.machine.reclaim_at.is_some() && it.ended_at.unwrap() + HINDSIGHT > rig.now()
            }
            _ => false,
        };
        let left = || record.iter().filter(counts);
        let on_demand = left().filter(|it| it.machine.lifecycle == Lifecycle::OnDemand).count();
        assert!(left().count() >= self.floor.0, "ending {id} left {} machines", left().count());
        assert!(
            *lifecycle == Lifecycle::Spot || on_demand >= self.floor.1,
            "ending {id} left {on_demand} on-demand machines"
        );
    }
}

/// A launch beside a machine that the engine has forgotten is a second launch for the same place.
pub fn check_all_are_accounted_for(rig: &Rig) {
    let fleets = rig.resources().into_iter().filter_map(|resource| resource.status.fleet);
    let members: Vec<_> = fleets.flat_map(|fleet| fleet.machines).collect();
    for Machine { id, owner, .. } in rig.world.cloud.alive() {
        let known = (members.iter())
            .any(|it| it.member == owner.member || it.machine.as_ref() == Some(&id));
        assert!(known, "{id} is alive, and no member accounts for it");
    }
}
