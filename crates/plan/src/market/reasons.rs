//! Says why, in words that a person can check against the fleet's events.

use std::time::Duration;

use lowtide_model::{Lifecycle, Orientation, Rate, Span};

use super::{Holding, board::Slot, policy::Plan};

impl Plan<'_> {
    pub fn why_buy(&self, slot: &Slot) -> String {
        let (board, position) = (&self.board, self.board.position);
        let leaving =
            self.lines().find(|(other, wanted)| *wanted < other.held).map(|(other, _)| other);
        let is_short = board.units(&self.held) < position.target;
        if !slot.is_spot() && self.on_demand(&self.held) < position.on_demand_floor {
            return "the on-demand floor is not met".into();
        }
        let evens_zones = position.strategy.orientation == Orientation::EqualZones;
        if evens_zones
            && (!slot.is_spot() || leaving.is_some_and(|old| old.pool.zone != slot.pool.zone))
        {
            return format!("{} needs it for its equal share", slot.pool.zone);
        }
        if !slot.is_spot() {
            return self.why_on_demand();
        }
        let merits = self.merits(slot);
        match leaving {
            _ if is_short => {
                format!("the fleet is below its target, and this is the best buy: {merits}")
            }
            Some(old) if !old.is_spot() => format!("returning to spot: {merits}"),
            Some(old) => {
                format!("it takes over from {}, {}: {merits}", old.pool, self.fault(old, slot))
            }
            None => match self.shakiest() {
                Some(shaky) => format!("it is a spare, as {} {}", shaky.pool, odds(shaky)),
                None => format!("it is a spare: {merits}"),
            },
        }
    }

    pub fn why_release(&self, slot: &Slot, holding: &Holding) -> String {
        let position = self.board.position;
        let has_spot = self.lines().any(|(other, wanted)| other.is_spot() && wanted > 0);
        if slot.is_spot()
            && !holding.serving
            && slot.held == 1
            && self.board.outlook.has_seen_loss()
        {
            format!("the pool has room, but is not worth using yet: it {}", odds(slot))
        } else if holding.hinted && slot.hinted > 0 {
            "the cloud hinted that its pool is getting tight, and the target is met without it"
                .into()
        } else if !slot.is_spot()
            && has_spot
            && self.on_demand(&self.held) > position.on_demand_floor
        {
            "the target is met without it, now that spot machines serve".into()
        } else {
            "the target is met without it".into()
        }
    }

    pub fn waiting_on(&self) -> Option<String> {
        let (board, position) = (&self.board, self.board.position);
        let retry =
            board.reopens_at.map(|at| format!("; the next try is at {at}")).unwrap_or_default();
        if self.on_demand(&self.wanted) < position.on_demand_floor {
            return Some(format!("on-demand capacity for the floor{retry}"));
        }
        if board.units(&self.wanted) < position.target {
            return Some(if board.may_fall_back() {
                format!("room in any pool, as spot and on-demand are both refused{retry}")
            } else {
                format!("room in a spot pool, as fallback to on-demand is off{retry}")
            });
        }
        let fallback = self.on_demand(&self.wanted).saturating_sub(position.on_demand_floor);
        let has_fallback = self
            .lines()
            .any(|(slot, wanted)| !slot.is_spot() && wanted > 0 && slot.weight <= fallback);
        if has_fallback && board.spot_unit < board.on_demand_unit {
            return match position.may_return_to_spot {
                true if position.strategy.orientation == Orientation::EqualZones
                    && retry.is_empty() =>
                {
                    None
                }
                true => Some(format!("a spot pool to return to: {}{retry}", self.why_on_demand())),
                false => Some("the return to spot to be allowed".into()),
            };
        }
        let shaky = self.shakiest().filter(|_| self.spare() > 0)?;
        Some(format!(
            "the pools to steady: the fleet keeps {} spare, as {} {}",
            self.spare(),
            shaky.pool,
            odds(shaky)
        ))
    }

    /// The capacity above the target, unless that is only what rounding to whole machines leaves.
    fn spare(&self) -> u32 {
        let spare = self.board.units(&self.wanted).saturating_sub(self.board.position.target);
        if self.lines().any(|(slot, wanted)| wanted > 0 && slot.weight <= spare) {
            spare
        } else {
            0
        }
    }

    fn why_on_demand(&self) -> String {
        let board = &self.board;
        let (outlook, now) = (board.outlook, board.position.now);
        if board.position.choices.iter().all(|choice| choice.spot.is_none()) {
            return "none of the fleet's pools is sold as spot".into();
        }
        if board.on_demand_unit <= board.spot_unit {
            return "on-demand costs no more than spot".into();
        }
        let open = self.lines().filter(|(slot, _)| slot.is_spot() && slot.source.is_some());
        let best = open.min_by(|a, b| board.merit(a.0).total_cmp(&board.merit(b.0)));
        let mut records = outlook.history.records.iter();
        let resting = records
            .find(|record| record.rests_until(outlook.tempo).is_some_and(|until| until > now));
        match (best, resting) {
            (Some((slot, wanted)), _) if wanted >= slot.fair_share => {
                format!("{} has its fair share of the fleet, and no other pool is fit", slot.pool)
            }
            (Some((slot, _)), _) if slot.unit_price() >= board.on_demand_unit => {
                "the spot pools that may have room cost more than on-demand".into()
            }
            (Some((slot, _)), _) if slot.hazard > 0.0 => {
                format!("spot is too unsteady: even {} {}", slot.pool, odds(slot))
            }
            (Some(_), _) => "spot would save too little".into(),
            (None, Some(record)) => format!(
                "no spot pool is usable; {} took machines back soon after their launch {} times in a row",
                record.pool, record.short_lives
            ),
            (None, None) if outlook.quota(Lifecycle::Spot).is_some() => {
                "the spot quota is used up".into()
            }
            (None, None) => "no spot pool has room".into(),
        }
    }

    fn shakiest(&self) -> Option<&Slot<'_>> {
        let used =
            self.lines().filter(|(slot, wanted)| slot.hazard > 0.0 && slot.held.min(*wanted) > 0);
        used.map(|(slot, _)| slot).max_by(|a, b| a.hazard.total_cmp(&b.hazard))
    }

    fn merits(&self, slot: &Slot) -> String {
        let mut merits = Rate(slot.price as i64).to_string();
        if slot.weight > 1 {
            merits += &format!(" for {} units", slot.weight);
        }
        if slot.preference > 0.0 {
            merits += ", preferred";
        }
        if slot.hazard > 0.0 {
            merits += &format!(", and the pool {}", odds(slot));
        }
        merits
    }

    /// What is wrong with `old`, beside the slot that takes over from it.
    fn fault(&self, old: &Slot, new: &Slot) -> String {
        if old.hinted > 0 {
            "which the cloud hinted is getting tight".into()
        } else if old.held > old.fair_share {
            "which holds too much of the fleet".into()
        } else if old.preference < new.preference {
            "which is not preferred".into()
        } else if old.unit_price() > new.unit_price() {
            format!("which costs {}", Rate(old.price as i64))
        } else if old.hazard > 0.0 {
            format!("which {}", odds(old))
        } else {
            "whose size fits the target less well".into()
        }
    }
}

fn odds(slot: &Slot) -> String {
    let between = Duration::try_from_secs_f64(1.0 / slot.hazard).unwrap_or(Duration::MAX);
    format!("risks a loss every {}", Span(between))
}
