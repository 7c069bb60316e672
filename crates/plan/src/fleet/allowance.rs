//! Money that a fleet shares with others: its account's cap, and capacity that is paid for already.

use std::collections::BTreeSet;

use lowtide_model::{Commitment, Lifecycle, MemberId, Phase, Rate};

use super::{Memory, Pass, member::weight};
use crate::market::{Buy, Choice};

/// A fleet that the cap holds back looks again after this part of a boot.
const CAP_LOOKS_PER_BOOT: u32 = 18;

#[derive(Clone, Debug, Default)]
pub struct Allowance {
    pub cap: Option<Cap>,
    /// The fleet's members that a commitment pays for.
    pub covered: BTreeSet<MemberId>,
    /// What nobody uses of the account's commitments.
    pub unused: Vec<Commitment>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub limit: Rate,
    /// The [`Memory::spending`] of the account's other fleets.
    pub others: Rate,
}

impl Memory {
    /// What counts against a cap: launches in flight do, and a machine under notice leaves its share to its successor.
    pub fn spending(&self) -> Rate {
        let members = self.members.iter().filter(|member| member.reclaim_at.is_none());
        members.filter(|it| it.phase == Phase::Launching || it.is_billed()).map(|it| it.price).sum()
    }
}

impl Pass<'_> {
    /// Whether the cap has room for `price` on top of the fleet's own `spending`. If not, the status says so.
    pub(super) fn affords(&mut self, spending: Rate, price: Rate) -> bool {
        let Some(Cap { limit, others }) = self.input.allowance.cap else { return true };
        let spent = others + spending;
        if spent + price <= limit {
            return true;
        }
        let account = self.input.fleet.cloud.account().unwrap_or_default();
        let cause = format!(
            "the cloud `{account}` spends {spent} of its cap of {limit}, and the next machine costs {price}"
        );
        if weight(self.memory.members.iter().filter(|it| it.is_staying())) < self.goal.target {
            self.step.status.trouble = Some(cause.clone());
        }
        self.step.status.waiting_on = Some(format!("money: {cause}"));
        self.reached(self.now + self.input.market.pace.boot / CAP_LOOKS_PER_BOOT);
        false
    }

    /// Buys what unused commitments pay for, and takes the members that they cover out of `staying`.
    ///
    /// Returns the capacity that is settled in this way. The market decides only on the rest.
    pub(super) fn use_commitments(&mut self, staying: &mut Vec<usize>, may_swap: bool) -> u32 {
        let (fleet, allowance) = (self.input.fleet, &self.input.allowance);
        let Some(broadest) = fleet.strategy.commitments else { return 0 };
        let (members, target) = (&self.memory.members, self.goal.target);
        let mut held = weight(staying.iter().map(|&index| &members[index]));
        let mut settled = 0;
        staying.reverse();
        staying.retain(|&index| {
            let is_kept = settled < target && allowance.covered.contains(&members[index].id);
            settled += if is_kept { members[index].weight } else { 0 };
            !is_kept
        });
        staying.reverse();

        let most = if may_swap { target.saturating_add(self.surge()) } else { target };
        let mut unused: Vec<_> =
            allowance.unused.iter().filter(|it| it.kind <= broadest).cloned().collect();
        let os = fleet.launch.blueprint.os;
        while settled < target && held < most && self.may_launch() {
            let Some(choice) = self.prepaid_choice(&self.choices, &unused, target - settled) else {
                break;
            };
            let (pool, weight) = (self.choices[choice].pool, self.choices[choice].weight);
            let (count, reason) =
                (self.memory.members.len(), "a commitment pays for it already".into());
            self.buy(vec![Buy { choice, lifecycle: Lifecycle::OnDemand, reason }], u32::MAX);
            if self.memory.members.len() == count {
                break;
            }
            Commitment::charge(&mut unused, pool, os);
            (settled, held) = (settled.saturating_add(weight), held.saturating_add(weight));
        }
        settled
    }

    /// One machine that a commitment pays for, with the launches of this step charged first.
    pub(super) fn prepaid_among(&self, choices: &[Choice]) -> Option<usize> {
        let broadest = self.input.fleet.strategy.commitments?;
        let unused = self.input.allowance.unused.iter().filter(|it| it.kind <= broadest);
        let mut unused: Vec<_> = unused.cloned().collect();
        for member in self.memory.members.iter().filter(|it| it.launched_at == self.now) {
            if member.lifecycle == Lifecycle::OnDemand {
                Commitment::charge(&mut unused, &member.pool, self.input.fleet.launch.blueprint.os);
            }
        }
        self.prepaid_choice(choices, &unused, 1)
    }

    /// From the first commitment that has room: what fits the need, is cheapest, and is in the emptiest zone.
    fn prepaid_choice(
        &self,
        choices: &[Choice],
        unused: &[Commitment],
        need: u32,
    ) -> Option<usize> {
        let (os, pace) = (self.input.fleet.launch.blueprint.os, &self.input.market.pace);
        let home = self.home_zone();
        unused.iter().find_map(|commitment| {
            let open = choices.iter().enumerate().filter_map(|(index, choice)| {
                let (pool, price) = (choice.pool, choice.on_demand?);
                let is_open = commitment.has_room(pool, os)
                    && home.is_none_or(|zone| *zone == pool.zone)
                    && !self.memory.history.is_closed_on_demand(pool, self.now, pace);
                let neighbours =
                    || self.memory.members.iter().filter(|it| it.pool.zone == pool.zone).count();
                is_open.then(|| {
                    (choice.weight > need, price.0 / i64::from(choice.weight), neighbours(), index)
                })
            });
            open.min().map(|(.., index)| index)
        })
    }
}
