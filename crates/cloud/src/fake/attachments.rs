//! Every attachment of the fake cloud behaves like a balancer, but a predecessor, which is a number of machines.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use lowtide_model::{
    Attachment, Attendance, InstallationId, MachineId, Presence, ResourceId, RollCall, Time,
};

use super::{Call, FakeCloud};
use crate::{Attachments, Outcome};

/// How long a machine takes to join, and to leave.
pub const ATTACHMENT_DELAY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Venues {
    /// By the attachment's label: whether each machine is on its way in or out, and since when.
    seats: BTreeMap<String, BTreeMap<MachineId, (bool, Time)>>,
    failing: BTreeMap<MachineId, String>,
    groups: BTreeMap<String, u32>,
}

impl Venues {
    fn look(&mut self, attachment: &Attachment, now: Time) -> BTreeMap<MachineId, Presence> {
        let seats = self.seats.entry(attachment.label()).or_default();
        seats.retain(|_, (wanted, since)| *wanted || now < *since + ATTACHMENT_DELAY);
        let presence = |machine, wanted: bool, since: Time| match self.failing.get(machine) {
            _ if !wanted => Presence::Leaving,
            _ if now < since + ATTACHMENT_DELAY => Presence::Joining,
            Some(cause) => Presence::Failing(cause.clone()),
            None => Presence::In,
        };
        seats.iter().map(|(id, seat)| (id.clone(), presence(id, seat.0, seat.1))).collect()
    }

    fn call_roll(&mut self, call: &RollCall, now: Time) -> Attendance {
        let attendance = Attendance { look_again_in: ATTACHMENT_DELAY / 6, ..<_>::default() };
        if let Attachment::Predecessor(name) = &call.attachment {
            let size = self.groups.entry(name.clone()).or_default();
            if !call.wanted.is_empty() {
                *size = call.expected.saturating_sub(call.wanted.len() as u32).min(*size);
            }
            return Attendance { remaining: Some(*size), ..attendance };
        }
        let seats = self.seats.entry(call.attachment.label()).or_default();
        for guest in &call.wanted {
            if !seats.get(&guest.machine).is_some_and(|(wanted, _)| *wanted) {
                seats.insert(guest.machine.clone(), (true, now));
            }
        }
        for (_, seat) in seats
            .iter_mut()
            .filter(|(id, it)| it.0 && call.unwanted.iter().any(|it| it.machine == **id))
        {
            *seat = (false, now);
        }
        Attendance { machines: self.look(&call.attachment, now), ..attendance }
    }
}

impl FakeCloud {
    /// Who really is in an attachment.
    pub fn attendance(&self, attachment: &Attachment) -> BTreeMap<MachineId, Presence> {
        let world = &mut self.state().world;
        world.venues.look(attachment, world.now)
    }

    /// Has every attachment find a machine unhealthy.
    pub fn fail_checks(&self, machine: &MachineId, cause: &str) {
        self.state().world.venues.failing.insert(machine.clone(), cause.into());
    }

    /// Makes a group that a fleet can take over from.
    pub fn set_group(&self, name: &str, machines: u32) {
        self.state().world.venues.groups.insert(name.into(), machines);
    }

    pub fn group(&self, name: &str) -> Option<u32> {
        self.state().world.venues.groups.get(name).copied()
    }
}

#[async_trait]
impl Attachments for FakeCloud {
    async fn call_roll(
        &self,
        _: &InstallationId,
        _: &ResourceId,
        call: &RollCall,
    ) -> Outcome<Attendance> {
        self.call(Call::Attach, |world, _| Ok(world.venues.call_roll(call, world.now)))
    }
}
