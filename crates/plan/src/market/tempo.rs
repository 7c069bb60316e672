//! The policy's time scales.
//!
//! Each is a multiple of one beat, the shortest time that the cloud bills for: a minute for virtual machines, and far
//! less for local processes.

use std::time::Duration;

use lowtide_model::Pace;

const SHORTEST_BEAT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub(super) struct Tempo {
    beat: Duration,
}

impl Tempo {
    pub fn of(pace: &Pace) -> Self {
        Self { beat: pace.minimum_bill.max(SHORTEST_BEAT) }
    }

    pub fn beats(self, count: u32) -> Duration {
        self.beat * count
    }

    /// Seconds that a pool must last for its loss rate to halve. Rates fall as `1 / (settling + age)`.
    pub fn settling(self) -> f64 {
        self.beats(45).as_secs_f64()
    }

    /// A pause that doubles with each of `rounds` after the first.
    pub fn backoff(self, rounds: u32) -> Duration {
        match rounds.checked_sub(1) {
            Some(doublings) => self.beats(10 << doublings.min(4)),
            None => Duration::ZERO,
        }
    }

    /// How long a rebalance hint speaks against its pool. It outlasts the pause between moves.
    pub fn hint_life(self, repeats: u32) -> Duration {
        self.beats(120) + self.backoff(repeats) * 4
    }
}
