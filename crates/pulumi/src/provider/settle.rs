//! Waiting for a resource to take effect.

use std::time::Duration;

use lowtide_client::{
    Error,
    api::{FleetStatus, Resource, RollState},
};
use lowtide_spec::{Lowered, Wait};
use tokio::time::Instant;

use super::{
    Provider, Result,
    session::{retrying, status_about},
    target::Target,
};
use crate::properties::Properties;

const USUAL_TIME: Duration = Duration::from_secs(30 * 60);

/// How long the server is asked to hold each answer. It answers at once when the resource settles.
const STRIDE: Duration = Duration::from_secs(1);

/// The time for an operation whose `customTimeouts` entry is this many seconds, or zero for none.
pub fn time_allowed(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()).unwrap_or(USUAL_TIME)
}

impl Provider {
    /// Waits until the resource has settled, or has got as far as its properties ask.
    pub(super) async fn settle(
        &self,
        target: Target<'_>,
        mut resource: Resource,
        inputs: &Properties,
        timeout: f64,
    ) -> Result<()> {
        let (session, id, start) = (self.session()?, resource.id.clone(), Instant::now());
        let asked = match target.kind.lower(id.as_str(), &inputs.values) {
            Ok(Lowered::Fleet { wait, .. }) => wait,
            _ => Wait::default(),
        };
        let mut shown = String::new();
        while !resource.status.settled || resource.status.trouble.is_some() {
            let look = retrying(|| session.client.wait_settled(&id, STRIDE));
            resource = match self.unless_cancelled(look).await? {
                Err(Error::StillChanging { resource, .. }) => *resource,
                other => return other.map(drop).map_err(status_about(inputs)),
            };
            let waited = start.elapsed();
            let fleet = resource.status.fleet.as_ref();
            match judge(asked, fleet, timeout, waited) {
                Verdict::Waiting => {}
                Verdict::Done => break,
                Verdict::Late => {
                    let late = Error::StillChanging { resource: resource.into(), waited };
                    return Err(status_about(inputs)(late));
                }
            }
            let waiting_on = inputs.redact(resource.status.why.waiting_on.join("; "));
            if waiting_on != shown && !waiting_on.is_empty() {
                shown.clone_from(&waiting_on);
                self.engine.progress(target.urn, waiting_on).await;
            }
        }
        Ok(())
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Waiting,
    Done,
    Late,
}

/// Judges a resource that has not settled.
fn judge(asked: Wait, fleet: Option<&FleetStatus>, timeout: f64, waited: Duration) -> Verdict {
    let mut goals = Vec::new();
    if let (Some(fleet), Some((capacity, time))) = (fleet, asked.capacity) {
        goals.push((fleet.serving >= capacity.min(fleet.target), time));
    }
    let roll =
        fleet.and_then(|fleet| fleet.roll.as_ref()).filter(|r| r.state == RollState::Rolling);
    if let (Some(roll), Some((percent, time))) = (roll, asked.roll) {
        goals.push((f64::from(roll.replaced) * 100.0 >= percent * f64::from(roll.total), time));
    }
    let out_of_time = waited >= time_allowed(timeout);
    if goals.is_empty() {
        // A long roll goes on without Pulumi, as long as the fleet serves.
        let serves = fleet.is_some_and(|fleet| fleet.serving >= fleet.target);
        return match (out_of_time, serves) {
            (false, _) => Verdict::Waiting,
            (true, true) => Verdict::Done,
            (true, false) => Verdict::Late,
        };
    }
    match goals.iter().filter(|(reached, _)| !reached).map(|(_, time)| *time).min() {
        None => Verdict::Done,
        Some(time) if waited >= time || timeout > 0.0 && out_of_time => Verdict::Late,
        Some(_) => Verdict::Waiting,
    }
}

#[cfg(test)]
mod tests {
    use lowtide_client::api::RollStatus;

    use super::{Verdict::*, *};

    fn verdict(asked: Wait, serving: u32, replaced: Option<u32>, waited: u64) -> Verdict {
        let roll = replaced.map(|replaced| RollStatus {
            state: RollState::Rolling,
            replaced,
            total: 4,
            reason: None,
        });
        let fleet = FleetStatus {
            cloud: "local".into(),
            target: 4,
            serving,
            machines: Vec::new(),
            stateful: Vec::new(),
            roll,
        };
        judge(asked, Some(&fleet), 0.0, Duration::from_secs(waited))
    }

    #[test]
    fn a_wait_for_capacity_ends_with_that_capacity_or_its_own_time() {
        let asked = Wait { capacity: Some((2, Duration::from_secs(60))), roll: None };
        let verdicts = [(1, 59), (2, 1), (1, 60)].map(|(n, at)| verdict(asked, n, None, at));
        assert_eq!(verdicts, [Waiting, Done, Late]);
    }

    #[test]
    fn a_wait_for_a_roll_ends_at_its_percentage() {
        let asked = Wait { capacity: None, roll: Some((50.0, Duration::from_secs(7200))) };
        let verdicts = [(1, 3600), (2, 1), (1, 7200)].map(|(n, at)| verdict(asked, 4, Some(n), at));
        assert_eq!(verdicts, [Waiting, Done, Late]);
    }

    #[test]
    fn when_time_is_up_only_a_fleet_that_does_not_serve_has_failed() {
        let verdicts =
            [(4, 60), (4, 1800), (3, 1800)].map(|(n, at)| verdict(Wait::default(), n, Some(1), at));
        assert_eq!(verdicts, [Waiting, Done, Late]);
    }
}
