//! A request's place in its rule's activity, from arrival to the end of its response.

use std::{mem, sync::Arc, time::Duration};

use lowtide_model::{Gate, Time};
use tokio::time::{self, Instant};

use crate::{
    backend::{Backend, Pick},
    caller::Caller,
    page,
    reply::Reply,
    routes::Destination,
    target::State,
    wire::Fault,
};

/// While every backend refuses, each held request looks again this often.
const PAUSE: Duration = Duration::from_millis(25);
/// A long queue looks less often, so that all together look at most 10,000 times a second.
const PAUSE_PER_HELD: Duration = Duration::from_micros(100);

/// What waits for a machine: a request, or a plain connection.
pub(crate) trait Errand {
    /// Whether bytes may be waiting that nobody reads until there is a machine.
    fn has_body(&self) -> bool;

    fn only_reads(&self) -> bool;

    /// For people to read.
    fn describe(&self, caller: &Caller) -> String;
}

pub(crate) struct Ticket {
    pub destination: Arc<Destination>,
    ignored: bool,
    /// A browser that would rather see a page than wait.
    pub wants_page: bool,
    place: Place,
    /// Set the first time that the request is held or turned away by a machine.
    deadline: Option<Instant>,
    was_held: bool,
}

enum Place {
    Arriving,
    Held,
    With(Arc<Backend>),
    Gone,
}

enum Admission {
    Go(Arc<Backend>),
    /// Look again by this time, or when the rule changes.
    Wait(Instant),
    Refused(Reply),
}

impl Ticket {
    pub fn new(destination: Arc<Destination>, ignored: bool) -> Self {
        Self {
            destination,
            ignored,
            wants_page: false,
            place: Place::Arriving,
            deadline: None,
            was_held: false,
        }
    }

    /// Waits for a backend. Asking again gives up the last one, and prefers another.
    pub async fn backend(
        &mut self,
        request: &impl Errand,
        caller: &Caller,
    ) -> Result<Arc<Backend>, Reply> {
        match self.admit(request, caller) {
            Admission::Go(backend) => Ok(backend),
            Admission::Refused(reply) => Err(reply),
            Admission::Wait(_) => Box::pin(self.hold(request, caller)).await,
        }
    }

    async fn hold(
        &mut self,
        request: &impl Errand,
        caller: &Caller,
    ) -> Result<Arc<Backend>, Reply> {
        let target = self.destination.target.clone();
        let mut hung_up = std::pin::pin!(caller.hung_up(request.has_body()));
        loop {
            // Listening starts before looking, so no change falls between the two.
            let changed = target.changed.notified();
            match self.admit(request, caller) {
                Admission::Go(backend) => return Ok(backend),
                Admission::Refused(reply) => return Err(reply),
                Admission::Wait(until) => tokio::select! {
                    _ = time::timeout_at(until, changed) => {}
                    () = &mut hung_up => return Err(Reply::Malformed("the request was abandoned")),
                },
            }
        }
    }

    /// Moves the request from its present place to its next one, under one lock.
    fn admit(&mut self, request: &impl Errand, caller: &Caller) -> Admission {
        let target = &self.destination.target;
        let mut state = target.state.lock();
        let before = mem::replace(&mut self.place, Place::Gone);
        self.leave(&before, &mut state);
        match before {
            Place::Arriving => {
                state.counters.requests += 1;
                state.counters.ignored += u64::from(self.ignored);
            }
            Place::With(_) => {
                state.counters.retries += 1;
                self.deadline.get_or_insert_with(|| deadline(&state, self.wants_page));
            }
            Place::Held | Place::Gone => {}
        }

        let admission = self.decide(&before, request, &mut state);
        match &admission {
            Admission::Go(backend) => {
                state.activity.in_flight += u32::from(!self.ignored);
                self.place = Place::With(backend.clone());
            }
            Admission::Refused(Reply::Waking(_)) => {}
            Admission::Refused(_) => state.counters.refused += u64::from(!self.ignored),
            Admission::Wait(_) => {
                state.activity.held += 1;
                self.place = Place::Held;
                self.deadline.get_or_insert_with(|| deadline(&state, self.wants_page));
                let is_first = !mem::replace(&mut self.was_held, true);
                if is_first {
                    state.counters.held += 1;
                    state.activity.last_held = Some(request.describe(caller));
                }
                let needs_waking = state.activity.gate == Gate::Shut;
                drop(state);
                if is_first || (needs_waking && !matches!(before, Place::Held)) {
                    (target.shared.on_hold)(&target.id);
                }
            }
        }
        admission
    }

    fn decide(&self, before: &Place, request: &impl Errand, state: &mut State) -> Admission {
        let port = self.destination.leads_to(&state.rule).filter(|_| !state.closed);
        let Some(port) = port else { return Admission::Refused(Reply::Withdrawn) };
        if state.activity.gate == Gate::Locked && !self.ignored {
            return Admission::Refused(Reply::Locked);
        }
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Admission::Refused(match self.wants_page {
                true => Reply::Waking(page::render(&state.rule)),
                false => Reply::Overdue(state.rule.wake_deadline),
            });
        }

        let is_open = state.activity.gate == Gate::Open;
        let pause = PAUSE + PAUSE_PER_HELD * state.activity.held;
        let avoid = if let Place::With(backend) = before { Some(backend) } else { None };
        let rotation = state.rotations.get_mut(&port).filter(|_| is_open);
        let until = match rotation.map_or(Pick::None, |rotation| rotation.pick(avoid, pause)) {
            Pick::Backend(backend) => return Admission::Go(backend),
            Pick::Later => Some(Instant::now() + pause),
            Pick::None => None,
        };

        let max_held = self.destination.target.shared.settings.max_held;
        if self.ignored && is_open {
            Admission::Refused(Reply::NoMachine)
        } else if self.ignored {
            Admission::Refused(Reply::Asleep { only_reads: request.only_reads() })
        } else if matches!(before, Place::Arriving) && state.activity.held >= max_held {
            Admission::Refused(Reply::QueueFull)
        } else {
            let deadline = self.deadline.unwrap_or_else(|| deadline(state, self.wants_page));
            Admission::Wait(until.map_or(deadline, |until| until.min(deadline)))
        }
    }

    fn leave(&self, place: &Place, state: &mut State) {
        match place {
            Place::Held => state.activity.held -= 1,
            Place::With(backend) => {
                backend.release();
                state.activity.in_flight -= u32::from(!self.ignored);
            }
            Place::Arriving | Place::Gone => {}
        }
        if !self.ignored {
            state.activity.last_use = Time::now();
        }
    }

    pub fn bad_gateway(&self, fault: Fault) -> Reply {
        self.fail(&fault);
        Reply::BadGateway(fault)
    }

    /// Records that the machine gave no response, or only part of one.
    pub fn fail(&self, error: &dyn std::error::Error) {
        let target = &self.destination.target;
        target.state.lock().counters.failed += 1;
        tracing::warn!(rule = %target.id, %error, "a request failed");
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if matches!(self.place, Place::Held | Place::With(_)) {
            let mut state = self.destination.target.state.lock();
            state.counters.abandoned += u64::from(matches!(self.place, Place::Held));
            self.leave(&self.place, &mut state);
        }
    }
}

fn deadline(state: &State, wants_page: bool) -> Instant {
    // Adding any duration that a file can spell must not overflow.
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    Instant::now() + state.rule.wake_deadline.min(if wants_page { page::SHOWN_AFTER } else { YEAR })
}
