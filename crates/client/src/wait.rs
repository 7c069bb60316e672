//! The waits that a fleet's own properties ask for.

use std::time::Duration;

use lowtide_api::{RollState, Status};
use lowtide_spec::Wait;

/// How a wait stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// There is time left.
    Waiting,
    /// The fleet has got as far as was asked.
    Done,
    /// The time is up.
    Late,
}

impl Verdict {
    /// Judges a fleet that has not settled by `waitForCapacity` and `waitForRollPercentage`, if either applies.
    pub fn of(asked: Wait, status: &Status, waited: Duration) -> Option<Self> {
        let fleet = status.fleet.as_ref()?;
        let capacity = asked.capacity.map(|(capacity, time)| {
            (status.planned && fleet.serving >= capacity.min(fleet.target), time)
        });
        let rolling = fleet.roll.as_ref().filter(|roll| roll.state == RollState::Rolling);
        let roll = asked.roll.zip(rolling).map(|((percent, time), roll)| {
            let is_reached = f64::from(roll.replaced) * 100.0 >= percent * f64::from(roll.total);
            (status.planned && is_reached, time)
        });
        capacity.or(roll)?;
        let unmet = capacity.into_iter().chain(roll).filter(|(is_reached, _)| !is_reached);
        Some(match unmet.map(|(_, time)| time).min() {
            None => Self::Done,
            Some(time) if waited >= time => Self::Late,
            Some(_) => Self::Waiting,
        })
    }
}

#[cfg(test)]
mod tests {
    use lowtide_api::{FleetStatus, RollStatus};

    use super::{Verdict::*, *};

    const TWO: Wait = Wait { capacity: Some((2, Duration::from_secs(60))), roll: None };
    const HALF: Wait = Wait { capacity: None, roll: Some((50.0, Duration::from_secs(7200))) };

    fn status(serving: u32, replaced: Option<u32>) -> Status {
        let state = RollState::Rolling;
        let roll = replaced.map(|replaced| RollStatus { state, replaced, total: 4, reason: None });
        let fleet = FleetStatus {
            cloud: "local".into(),
            target: 4,
            serving,
            stateful: Vec::new(),
            machines: Vec::new(),
            roll,
        };
        Status { planned: true, fleet: Some(fleet), ..Status::default() }
    }

    #[test]
    fn a_wait_for_capacity_ends_with_that_capacity_or_its_own_time() {
        let judge = |(n, at)| Verdict::of(TWO, &status(n, None), Duration::from_secs(at));
        assert_eq!([(1, 59), (2, 1), (1, 60)].map(judge), [Waiting, Done, Late].map(Some));
    }

    #[test]
    fn a_wait_for_a_roll_ends_at_its_percentage() {
        let judge = |(n, at)| Verdict::of(HALF, &status(4, Some(n)), Duration::from_secs(at));
        assert_eq!([(1, 3600), (2, 1), (1, 7200)].map(judge), [Waiting, Done, Late].map(Some));
        assert_eq!(Verdict::of(HALF, &status(4, None), Duration::ZERO), None);
    }

    #[test]
    fn figures_from_before_the_change_end_no_wait() {
        let stale = Status { planned: false, ..status(4, Some(4)) };
        let verdicts = [TWO, HALF].map(|asked| Verdict::of(asked, &stale, Duration::ZERO));
        assert_eq!(verdicts, [Some(Waiting); 2]);
    }
}
