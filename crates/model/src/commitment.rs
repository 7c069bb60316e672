//! On-demand capacity that is paid for whether or not it is used.

use std::collections::BTreeMap;

use crate::{InstanceType, Os, Pool, Zone};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commitment {
    pub kind: CommitmentKind,
    pub os: Os,
    /// Unset, it counts in the whole region.
    pub zone: Option<Zone>,
    /// How much of `amount` one machine of each type that it covers uses up.
    pub draws: BTreeMap<InstanceType, u64>,
    /// What is unused, in a unit of its own.
    pub amount: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommitmentKind {
    /// For certain machines, such as reserved instances.
    Reservation,
    /// For a sum of money an hour, such as a savings plan.
    Spend,
}

impl Commitment {
    /// What a machine would use up, if it is of a kind that this covers.
    pub fn draw(&self, pool: &Pool, os: Os) -> Option<u64> {
        let applies = self.os == os && self.zone.as_ref().is_none_or(|zone| *zone == pool.zone);
        self.draws.get(&pool.instance_type).copied().filter(|draw| applies && *draw > 0)
    }

    /// Whether what is left pays for all of one more machine.
    pub fn has_room(&self, pool: &Pool, os: Os) -> bool {
        self.draw(pool, os).is_some_and(|draw| draw <= self.amount)
    }

    /// Bills a machine as the cloud would, in the order given. Returns whether all of it is covered.
    pub fn charge(commitments: &mut [Self], pool: &Pool, os: Os) -> bool {
        let whole = commitments.iter().position(|it| it.has_room(pool, os));
        let charged = commitments.iter_mut().skip(whole.unwrap_or(0));
        for commitment in charged.take(if whole.is_some() { 1 } else { usize::MAX }) {
            let draw = commitment.draw(pool, os).unwrap_or(0);
            commitment.amount = commitment.amount.saturating_sub(draw);
        }
        whole.is_some()
    }
}
