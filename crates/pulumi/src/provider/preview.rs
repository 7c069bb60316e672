//! What the server has to say about a create or an update that is only previewed.

use lowtide_client::api::{Check, Severity};
use lowtide_spec::has_unknown;

use super::{
    Provider, Result,
    session::{retrying, status_about},
    target::Target,
};
use crate::properties::Properties;

impl Provider {
    /// Shows the cost, and warns of what the server would refuse now.
    ///
    /// That is no error, since an earlier step of the same update may free a port or link a cloud.
    pub(super) async fn preview(
        &self,
        target: Target<'_>,
        id: Option<&str>,
        inputs: &Properties,
    ) -> Result<()> {
        if has_unknown(&inputs.values) {
            return Ok(());
        }
        let session = self.session()?;
        let kind = target.kind.token.into();
        let check = Check {
            kind,
            id: id.map(Into::into),
            properties: inputs.entries(),
            account: session.account.clone(),
        };
        let checked =
            retrying(|| session.client.check(&check)).await.map_err(status_about(inputs))?;
        for diagnostic in checked.diagnostics.iter().filter(|each| each.severity != Severity::Note)
        {
            let message = format!("as the server stands now: {}", inputs.redact(diagnostic));
            self.engine.warn(target.urn, message).await;
        }
        if let Some(cost) = checked.cost.filter(|cost| cost.per_hour.0 > 0) {
            let notional = if cost.notional { ", at notional prices" } else { "" };
            let (ours, baseline) = (cost.per_hour, cost.baseline_per_hour);
            let message =
                format!("costs {ours} while awake, against {baseline} on-demand{notional}");
            self.engine.note(target.urn, message).await;
        }
        Ok(())
    }
}
