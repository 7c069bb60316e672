//! How many seats there are, and what a person or a schedule asks of them.

use std::sync::Arc;

use lowtide_model::{EventKind, Inheritance, Phase, SeatId, SeatOrder, SeatVerb, Victim};

use super::{
    Seat,
    seat::{Holder, Recycle},
};
use crate::fleet::{Memory, Pass};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SeatError {
    #[error("the fleet has no stateful instances")]
    NoSeats,
    #[error("the fleet has no stateful instance {0:?}")]
    Unknown(String),
    #[error("{0} is being deallocated")]
    Deallocating(SeatId),
    #[error("{0} is beyond the fleet's target; raise that to resume it")]
    Parked(SeatId),
    #[error("name the stateful instance to deallocate")]
    Unnamed,
}

impl Memory {
    /// Takes effect at the next step.
    pub fn order(&mut self, SeatOrder { seat: named, verb }: &SeatOrder) -> Result<(), SeatError> {
        let seats = &mut self.seats.all;
        let found = seats.iter().find(|seat| Some(&seat.id) == named.as_ref());
        match (named, found, verb) {
            (None, _, _) if seats.is_empty() => return Err(SeatError::NoSeats),
            (None, _, SeatVerb::Deallocate) => return Err(SeatError::Unnamed),
            (Some(id), None, _) => return Err(SeatError::Unknown(id.to_string())),
            (_, _, SeatVerb::Deallocate) => {}
            (Some(id), Some(seat), _) if seat.deallocating => {
                return Err(SeatError::Deallocating(id.clone()));
            }
            (Some(id), Some(seat), SeatVerb::Resume) if seat.parked => {
                return Err(SeatError::Parked(id.clone()));
            }
            _ => {}
        }
        let pace = if named.is_some() { Recycle::Now } else { Recycle::InTurn };
        for seat in seats.iter_mut().filter(|seat| named.as_ref().is_none_or(|id| *id == seat.id)) {
            match verb {
                SeatVerb::Pause => seat.paused = true,
                SeatVerb::Resume => (seat.paused, seat.unproven) = (false, 0),
                SeatVerb::Recycle => seat.holder.iter_mut().for_each(|it| it.recycle = Some(pace)),
                SeatVerb::Deallocate => {
                    self.target.awake = self.target.awake.saturating_sub(seat.counts().into());
                    self.seats.target = self.seats.target.saturating_sub(seat.counts().into());
                    seat.deallocating = true;
                }
            }
        }
        Ok(())
    }
}

impl Pass<'_> {
    /// A machine from before the fleet was stateful gets a seat that keeps nothing yet.
    pub(super) fn seat_newcomers(&mut self) {
        for at in 0..self.memory.members.len() {
            let member = &self.memory.members[at];
            if member.phase <= Phase::Serving && self.memory.seats.held_by(&member.id).is_none() {
                let (member, id) = (member.id.clone(), self.new_seat_id());
                let inheritance = Arc::new(Inheritance { seat: id.clone(), ..<_>::default() });
                let holder = Holder { member, inheritance, equipped: true, ..Holder::default() };
                self.memory.seats.all.push(Seat { id, holder: Some(holder), ..Seat::default() });
            }
        }
    }

    fn new_seat_id(&mut self) -> SeatId {
        let issued = self.memory.issue_id(&self.input.fleet.id, self.input.seed, self.now);
        SeatId::new(format!("ssi-{}", issued.as_str().rsplit('-').next().unwrap_or_default()))
    }

    /// A paused seat counts towards the target. One that the target has no room for keeps its assets.
    pub(super) fn match_seats_to_target(&mut self) {
        let (fleet, target) = (self.input.fleet, self.goal.target);
        let seats = &mut self.memory.seats;
        let resumes = fleet.stateful.as_ref().is_some_and(|it| it.resume_on_growth);
        if target > std::mem::replace(&mut seats.target, target) && resumes {
            seats.all.iter_mut().for_each(|seat| seat.paused = false);
        }
        let mut by_worth: Vec<_> = seats.all.iter_mut().filter(|it| !it.deallocating).collect();
        if fleet.victim == Victim::Oldest {
            by_worth.reverse();
        }
        by_worth.sort_by_key(|seat| (seat.parked, seat.paused, seat.lineage.is_empty()));
        let existing = by_worth.len() as u32;
        for (rank, seat) in (0..).zip(by_worth) {
            seat.parked = rank >= target;
        }
        for _ in existing..target {
            let id = self.new_seat_id();
            self.memory.seats.all.push(Seat { id, ..Seat::default() });
        }
        self.follow_declared_orders();
    }

    fn follow_declared_orders(&mut self) {
        let declared = self.input.fleet.stateful.as_ref().map_or(&[][..], |it| &it.orders);
        let followed = std::mem::replace(&mut self.memory.seats.followed, declared.to_vec());
        let scheduled = std::mem::take(&mut self.memory.seats.scheduled);
        let scheduled = scheduled.into_iter().map(|verb| SeatOrder { seat: None, verb });
        for order in scheduled.chain(declared.iter().filter(|it| !followed.contains(it)).cloned()) {
            if let Err(error) = self.memory.order(&order) {
                let message = format!("the action to {} was not run: {error}", order.verb);
                self.announce(EventKind::Trouble, message);
            }
            self.step.next_wake = Some(self.now);
        }
    }
}
