//! Works out the portfolio that a fleet should have, and the next moves towards it.

use std::cmp::Reverse;

use lowtide_model::{Lifecycle, Time};

use super::{
    Advice, Buy, History, Position, Release,
    board::{Board, Slot},
    outlook::Outlook,
    portfolio::Counts,
    tempo::Tempo,
};

/// How many unused pools a fleet keeps an eye on while it pays well over the spot price.
const WATCHED_POOLS: usize = 3;

pub fn advise(position: &Position, history: &mut History) -> Advice {
    let tempo = Tempo::of(position.pace);
    history.follow(position.holdings, position.now, tempo);
    let outlook = Outlook::new(history, position.now, tempo);
    let mut plan = Plan::new(Board::new(position, &outlook, false));
    if plan.falls_short(&plan.wanted) {
        plan = Plan::new(Board::new(position, &outlook, true));
    }
    let mut buy = plan.buys();
    if buy.is_empty() && plan.wanted == plan.held {
        buy.extend(plan.check());
    }
    // A plan that needs more machines may yet fall through, and those that it would replace are then needed.
    let is_open = !buy.is_empty() || plan.awaits_answer();
    let is_over_ceiling = plan.board.units(&plan.held) > position.ceiling;
    let release = if is_open && !is_over_ceiling { Vec::new() } else { plan.releases() };
    Advice { buy, release, waiting_on: plan.waiting_on(), next_look: plan.next_look() }
}

pub(super) struct Plan<'a> {
    pub board: Board<'a>,
    pub held: Counts,
    pub wanted: Counts,
}

impl<'a> Plan<'a> {
    fn new(board: Board<'a>) -> Self {
        let held = board.slots.iter().map(|slot| slot.held).collect();
        Self { held, wanted: board.best_portfolio(), board }
    }

    pub fn falls_short(&self, counts: &[u32]) -> bool {
        let position = self.board.position;
        self.board.units(counts) < position.target
            || self.on_demand(counts) < position.on_demand_floor
    }

    pub fn on_demand(&self, counts: &[u32]) -> u32 {
        self.board.units_where(counts, |slot| !slot.is_spot())
    }

    /// Each slot with the number of machines wanted there.
    pub fn lines(&self) -> impl Iterator<Item = (&Slot<'a>, u32)> + Clone {
        self.board.slots.iter().zip(self.wanted.iter().copied())
    }

    fn awaits_answer(&self) -> bool {
        self.board.position.holdings.iter().any(|holding| !holding.confirmed)
    }

    fn buys(&self) -> Vec<Buy> {
        let Board { position, outlook, homes, .. } = &self.board;
        let is_short = self.board.units(&self.held) < position.target;
        let is_asked = |index| {
            position.holdings.iter().zip(homes).any(|(h, &home)| home == index && !h.confirmed)
        };
        let growing = || self.lines().enumerate().filter(|(_, (slot, wanted))| *wanted > slot.held);
        // A pool that may well say no is asked for one machine first.
        let setback = |slot: &Slot| {
            outlook
                .setback(slot.pool, slot.lifecycle, slot.record)
                .or(outlook.quota(slot.lifecycle))
        };
        let is_doubtful = |slot: &Slot| {
            setback(slot).is_some() || (!is_short && slot.is_spot() && slot.held == 0)
        };
        // A move by choice can wait for each answer, so that nothing is bought for a plan that then falls through.
        if !is_short && self.awaits_answer() {
            return Vec::new();
        }
        // The likeliest to refuse is asked first, as a refusal costs nothing.
        let scouts = growing().filter(|(_, (slot, _))| !is_short && is_doubtful(slot));
        let scout = scouts
            .min_by_key(|(_, (slot, _))| {
                setback(slot).map_or((true, None), |run| (false, Some(run.since)))
            })
            .map(|(index, _)| index);
        let limit =
            self.board.units(&self.wanted).saturating_add(position.surge).max(position.ceiling);
        let mut units = self.board.units(&self.held);
        let mut buys = Vec::new();
        for (index, (slot, wanted)) in
            growing().filter(|(index, _)| scout.is_none_or(|scout| scout == *index))
        {
            let Some(choice) = slot.source else { continue };
            let count =
                if is_doubtful(slot) { u32::from(!is_asked(index)) } else { wanted - slot.held };
            let reason = self.why_buy(slot);
            for _ in 0..count {
                // One successor may be heavier than the surge, or no such move could ever begin.
                let is_first = position.surge > 0
                    && units <= position.ceiling.max(self.board.units(&self.wanted));
                if units.saturating_add(slot.weight) <= limit || units < position.target || is_first
                {
                    units = units.saturating_add(slot.weight);
                    buys.push(Buy { choice, lifecycle: slot.lifecycle, reason: reason.clone() });
                }
            }
        }
        buys
    }

    fn releases(&self) -> Vec<Release> {
        let Board { position, homes, slots, .. } = &self.board;
        let mut surplus: Counts =
            self.lines().map(|(slot, wanted)| slot.held.saturating_sub(wanted)).collect();
        if surplus.iter().all(|&count| count == 0) {
            return Vec::new();
        }
        let holdings = position.holdings;
        let confirmed = (0..holdings.len()).filter(|&index| holdings[index].confirmed);
        let (mut serving, mut starting): (Vec<_>, Vec<_>) =
            confirmed.partition(|&index| holdings[index].serving);
        let units =
            |indexes: &[usize]| indexes.iter().map(|&index| holdings[index].weight).sum::<u32>();
        let mut releases = Vec::new();
        // Releases the surplus among `indexes` as far as `allowance` goes.
        let mut release = |indexes: &[usize], mut allowance: u32| {
            for &index in indexes {
                let (holding, home) = (&holdings[index], homes[index]);
                if surplus[home] > 0 && holding.weight <= allowance {
                    surplus[home] -= 1;
                    allowance -= holding.weight;
                    releases.push(Release {
                        holding: index,
                        reason: self.why_release(&slots[home], holding),
                    });
                }
            }
        };
        // A machine that is starting goes only if those that will serve no later cover the target.
        starting.sort_by_key(|&index| Reverse(holdings[index].launched_at));
        let mut no_later = units(&serving) + units(&starting);
        for batch in starting.chunk_by(|&a, &b| holdings[a].launched_at == holdings[b].launched_at)
        {
            release(batch, no_later.saturating_sub(position.target));
            no_later -= units(batch);
        }
        // One that serves goes only once the spares that the plan counts on serve too.
        serving.sort_by_key(|&index| !holdings[index].hinted);
        release(&serving, no_later.saturating_sub(self.board.units(&self.wanted)));
        releases
    }

    /// Whether a steadier spot pool would save the fleet much.
    fn is_overpaying(&self) -> bool {
        let Board { position, spot_unit, on_demand_unit, .. } = self.board;
        let floor = position.on_demand_floor;
        let halfway = f64::from(floor) * on_demand_unit
            + f64::from(position.target - floor) * (spot_unit + on_demand_unit) / 2.0;
        position.may_return_to_spot
            && spot_unit < on_demand_unit
            && floor < position.target
            && self.board.outlook.has_seen_loss()
            && self.board.value(&self.wanted) > halfway
    }

    /// The best unused pools, each with the time at which it is next worth checking.
    fn watched(&self) -> impl Iterator<Item = (&Slot<'a>, Time)> {
        let board = &self.board;
        let is_overpaying = self.is_overpaying();
        let is_candidate = move |slot: &&Slot| {
            is_overpaying
                && slot.is_spot()
                && slot.held == 0
                && slot.unit_price() < board.on_demand_unit
        };
        let due = |slot: &Slot| {
            slot.record.map_or(board.position.now, |record| record.check_at(board.outlook.tempo))
        };
        board
            .slots
            .iter()
            .filter(is_candidate)
            .take(WATCHED_POOLS)
            .map(move |slot| (slot, due(slot)))
    }

    /// A launch that only finds out whether a pool has room. The next step lets it go, unless the answer changes the plan.
    fn check(&self) -> Option<Buy> {
        let position = self.board.position;
        if self.awaits_answer() {
            return None;
        }
        let room = position
            .ceiling
            .saturating_add(position.surge)
            .saturating_sub(self.board.units(&self.held));
        let (slot, _) =
            self.watched().find(|(slot, due)| *due <= position.now && slot.weight <= room)?;
        let reason =
            "it checks whether the pool has room, as a pool is trusted once that has lasted".into();
        Some(Buy { choice: slot.source?, lifecycle: Lifecycle::Spot, reason })
    }

    fn next_look(&self) -> Option<Time> {
        let Board { position, outlook, reopens_at, .. } = &self.board;
        let (now, tempo) = (position.now, outlook.tempo);
        // Hazards fall with age, and ever more slowly.
        let last_loss = outlook.history.records.iter().filter_map(|record| record.lost_at).max();
        let is_hedged = self.board.units(&self.wanted) > position.target
            || self.on_demand(&self.wanted) > position.on_demand_floor;
        let review = last_loss.map(|at| {
            let longest = if is_hedged { tempo.beats(5) } else { tempo.beats(24 * 60) };
            now + (now.since(at) / 8).clamp(tempo.beats(3), longest)
        });
        let hinted = position.holdings.iter().any(|holding| holding.hinted);
        let hint_review =
            hinted.then(|| outlook.hints_paused_until().unwrap_or(now + tempo.beats(30)));
        let checks = self.watched().map(|(_, due)| due);
        [*reopens_at, review, hint_review]
            .into_iter()
            .flatten()
            .chain(checks)
            .filter(|&at| at > now)
            .min()
    }
}
