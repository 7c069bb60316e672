//! Waiting for a resource to take effect.

use std::time::Duration;

use lowtide_client::{
    Error, Verdict,
    api::{Resource, Status},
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
                other => return in_effect(&other.map_err(status_about(inputs))?),
            };
            let waited = start.elapsed();
            match judge(asked, &resource.status, timeout, waited) {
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
        in_effect(&resource)
    }
}

/// A fleet that has gone back to earlier launch settings settles too, but not as it is declared.
pub fn in_effect(resource: &Resource) -> Result<()> {
    if resource.status.reverted {
        return Err(tonic::Status::failed_precondition(format!(
            "a roll halted or was undone, so the fleet runs its earlier launch settings; \
             declare those again, or try the declared ones with `lowtide roll {}`",
            resource.id
        )));
    }
    Ok(())
}

/// Judges a resource that has not settled.
fn judge(asked: Wait, status: &Status, timeout: f64, waited: Duration) -> Verdict {
    let out_of_time = waited >= time_allowed(timeout);
    let serves = status.fleet.as_ref().is_some_and(|fleet| fleet.serving >= fleet.target);
    match Verdict::of(asked, status, waited) {
        Some(Verdict::Waiting) if timeout > 0.0 && out_of_time => Verdict::Late,
        Some(verdict) => verdict,
        None if !out_of_time => Verdict::Waiting,
        // A long roll goes on without Pulumi, as long as the fleet serves.
        None if serves && status.planned => Verdict::Done,
        None => Verdict::Late,
    }
}

#[cfg(test)]
mod tests {
    use lowtide_client::{Verdict::*, api::FleetStatus};

    use super::*;

    fn verdict(asked: Wait, serving: u32, timeout: f64, waited: u64) -> Verdict {
        let (cloud, machines) = ("local".into(), Vec::new());
        let fleet =
            FleetStatus { cloud, target: 4, serving, stateful: Vec::new(), machines, roll: None };
        let status = Status { planned: true, fleet: Some(fleet), ..Status::default() };
        judge(asked, &status, timeout, Duration::from_secs(waited))
    }

    #[test]
    fn only_a_custom_timeout_cuts_a_wait_for_capacity_short() {
        let asked = Wait { capacity: Some((2, Duration::from_secs(7200))), roll: None };
        assert_eq!([0.0, 60.0].map(|timeout| verdict(asked, 1, timeout, 3600)), [Waiting, Late]);
    }

    #[test]
    fn when_time_is_up_only_a_fleet_that_does_not_serve_has_failed() {
        let verdicts =
            [(4, 60), (4, 1800), (3, 1800)].map(|(n, at)| verdict(Wait::default(), n, 0.0, at));
        assert_eq!(verdicts, [Waiting, Done, Late]);
    }
}
