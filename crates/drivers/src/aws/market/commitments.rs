//! What the account's other machines leave of its reserved instances and savings plans.

use lowtide_model::{Commitment, InstallationId, Lifecycle};

use super::{reservations, savings_plans};
use crate::{
    aws::{Aws, Settings, ec2::filter},
    call::{CachedBy, Failure},
};

pub(in crate::aws) struct Commitments(CachedBy<(InstallationId, bool), Vec<Commitment>>);

impl Commitments {
    pub fn new(settings: Settings) -> Self {
        Self(CachedBy::new(settings.refresh * 5))
    }

    pub async fn unused(
        &self,
        aws: &Aws,
        installation: &InstallationId,
        spend: bool,
    ) -> Result<Vec<Commitment>, Failure> {
        let count = count(aws.clone(), installation.clone(), spend);
        Ok(self.0.get((installation.clone(), spend), count).await?.to_vec())
    }
}

async fn count(
    aws: Aws,
    installation: InstallationId,
    spend: bool,
) -> Result<Vec<Commitment>, Failure> {
    let mut commitments = reservations::read(&aws.client, &*aws.market.types().await).await?;
    if spend {
        commitments.extend(savings_plans::read(&aws.client).await?);
    }
    if commitments.is_empty() {
        return Ok(commitments);
    }
    let running = aws.ec2.describe(&[filter("instance-state-name", &["pending", "running"])]).await;
    for instance in running.complete()? {
        let machine = &instance.machine;
        if machine.lifecycle == Lifecycle::OnDemand
            && machine.owner.installation != installation
            && let Some(os) = instance.os
        {
            Commitment::charge(&mut commitments, &machine.pool, os);
        }
    }
    Ok(commitments)
}
