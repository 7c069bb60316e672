//! What a change of capacity comes to, and carrying it out.

use lowtide_model::{Direction, EventKind, Expression, Resize};

use super::Pass;
use crate::fleet::Bounds;

/// The target may lie outside the bounds.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Wish {
    pub target: u32,
    pub bounds: Bounds,
}

impl Pass<'_> {
    pub(super) fn wish_for(&self, target: u32) -> Wish {
        Wish { target, bounds: self.fleet.bounds(self.input.fleet) }
    }

    /// None if an amount gives no number.
    pub(super) fn work_out(&self, resize: &Resize, value: Option<f64>) -> Option<Wish> {
        let now = self.target();
        let number = |amount: &Expression| {
            let of = |name: &String| if name == Resize::VALUE { value } else { Some(now.into()) };
            amount.evaluate(&amount.variables().iter().map(of).collect::<Vec<_>>())
        };
        // The cast stops at zero and at the largest capacity.
        let whole = |amount: &Expression| Some(number(amount)?.round() as u32);
        let moved = |direction, by: u32| match direction {
            Direction::Out => now.saturating_add(by),
            Direction::In => now.saturating_sub(by),
        };
        Some(match resize {
            Resize::By(direction, amount) => self.wish_for(moved(*direction, whole(amount)?)),
            Resize::ByPercent(direction, amount) => {
                let percent = number(amount)?;
                // A small fleet would otherwise never move.
                let by =
                    ((f64::from(now) * percent / 100.0).round() as u32).max((percent > 0.0).into());
                self.wish_for(moved(*direction, by))
            }
            Resize::AtLeast(amount) => self.wish_for(now.max(whole(amount)?)),
            Resize::AtMost(amount) => self.wish_for(now.min(whole(amount)?)),
            Resize::To { min, target, max } => {
                let or = |amount: &Option<_>, usual| amount.as_ref().map_or(Some(usual), whole);
                let old = self.fleet.bounds(self.input.fleet);
                // The maximum is what limits spending, so only naming it raises it.
                let max = or(max, old.max)?.min(lowtide_model::MAX_CAPACITY);
                Wish {
                    target: or(target, now)?,
                    bounds: Bounds { min: or(min, old.min)?.min(max), max },
                }
            }
        })
    }

    /// Returns whether anything has changed.
    pub(super) fn grant(&mut self, wish: Wish, cause: &str) -> bool {
        let (fleet, was) = (self.input.fleet, self.wish_for(self.target()));
        if wish.bounds != was.bounds {
            self.fleet.move_bounds(fleet, wish.bounds);
            let Bounds { min, max } = wish.bounds;
            let message = format!("minimum and maximum are now {min} and {max}, set by {cause}");
            self.announce(EventKind::Scaled, message);
        }
        let target = self.fleet.next_target(fleet, self.input.demand, Some(wish.target));
        // A target that only follows its new bounds is left to the fleet planner.
        let moves = wish.target != was.target && target != self.target() && !self.is_asleep();
        if moves {
            self.fleet.steer(target, cause.into());
        }
        moves || wish.bounds != was.bounds
    }

    /// The message for a wish that the maximum has cut short.
    pub(super) fn shortfall(&self, wanted: u32, cause: &str) -> Option<String> {
        let most = self.fleet.next_target(self.input.fleet, self.input.demand, Some(u32::MAX));
        (wanted > most).then(|| format!("the maximum is {most}, and {wanted} is wanted by {cause}"))
    }
}
