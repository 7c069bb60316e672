//! Foresees the capacity that a fleet will need, from what it needed at the same hour before.

use std::{collections::BTreeMap, time::Duration};

use lowtide_model::{EventKind, Forecast, Response, Time};
use serde::{Deserialize, Serialize};

use super::Pass;

const DAY: i64 = 24;
const WEEK: i64 = 7 * DAY;
/// Capacity is asked for this long before its hour, plus the time that machines take to start.
const LEAD: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct History {
    /// The most that was needed in each hour of the local clock, for two weeks.
    peaks: BTreeMap<i64, u32>,
    reported: Option<u32>,
}

impl History {
    /// The mean of the same hour in earlier weeks or, until there is one, the median of two days or more.
    fn foresee(&self, hour: i64) -> Option<u32> {
        let earlier = |stride: i64, count: i64| -> Vec<u32> {
            (1..=count).filter_map(|n| self.peaks.get(&(hour - n * stride)).copied()).collect()
        };
        if let weeks @ [first, ..] = &earlier(WEEK, 2)[..] {
            return Some(first.midpoint(*weeks.last()?));
        }
        let mut days = earlier(DAY, 6);
        days.sort_unstable();
        // The lower of two middles, so that one odd day is no pattern.
        (days.len() >= 2).then(|| days[(days.len() - 1) / 2])
    }
}

impl Pass<'_> {
    pub(super) fn learn(&mut self, at: Time, needed: u32) {
        let (hour, peaks) = (self.hour(at), &mut self.memory.history.peaks);
        let peak = peaks.entry(hour).or_default();
        *peak = needed.max(*peak);
        peaks.retain(|kept, _| (hour - 2 * WEEK..=hour + DAY).contains(kept));
    }

    /// Raises the target to the forecast where a policy allows it, and returns what no policy may go below.
    pub(super) fn follow_forecast(&mut self) -> u32 {
        let modes = self.input.fleet.policies.iter().filter_map(|policy| match policy.response {
            Response::Track { forecast, .. } => Some((forecast? == Forecast::Scale, &policy.name)),
            Response::Steps { .. } => None,
        });
        let Some((scales, name)) = modes.max() else {
            self.memory.history = History::default();
            return 0;
        };
        let now = self.input.now;
        let hours = [now, now + self.input.boot + LEAD].map(|time| self.hour(time));
        let foreseen = hours.into_iter().filter_map(|it| self.memory.history.foresee(it)).max();
        let is_news = std::mem::replace(&mut self.memory.history.reported, foreseen) != foreseen;
        let Some(needed) = foreseen else {
            self.step.waiting_on.push(format!("two days of history, for the forecast of `{name}`"));
            return 0;
        };
        if is_news {
            let message = format!("the policy `{name}` foresees a need for {needed}");
            self.announce(EventKind::Forecast, message);
        }
        if !scales {
            return 0;
        }
        let cause = format!("the forecast of the policy `{name}`");
        if needed > self.target() && self.grant(self.wish_for(needed), &cause) {
            self.memory.moved_at = Some(now);
        }
        needed
    }

    fn hour(&self, time: Time) -> i64 {
        let offset = self.input.fleet.schedule.time_zone.to_offset(time.into()).seconds();
        (time.as_millis() / 1000 + i64::from(offset)).div_euclid(3600)
    }
}
