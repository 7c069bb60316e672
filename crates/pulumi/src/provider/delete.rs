//! `Delete`, which ends when the machines have.

use lowtide_client::{Error, model::ResourceId};
use lowtide_spec::Role;

use super::{
    Provider, Result,
    session::{retrying, retrying_while, status_about},
    settle::time_allowed,
    target::Target,
};
use crate::{properties::Properties, protocol::DeleteRequest};

impl Provider {
    pub async fn delete(&self, request: DeleteRequest) -> Result<()> {
        let (target, session) = (Target::of(&request.urn)?, self.session()?);
        let (id, outputs) = (ResourceId::new(&request.id), Properties::from(request.outputs));
        let refusal = status_about(&outputs);
        if self.unless_cancelled(session.find(target, &request.id, false)).await??.is_some() {
            // Fleets need not refer to their link, and then Pulumi deletes them at the same time.
            let may_pass = |error: &Error| error.is_transient() || target.kind.role == Role::Cloud;
            retrying_while(may_pass, || session.client.delete(&id)).await.map_err(&refusal)?;
        }
        let gone = retrying(|| session.client.wait_gone(&id, time_allowed(request.timeout)));
        self.unless_cancelled(gone).await?.map_err(refusal)
    }
}
