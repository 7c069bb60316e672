//! `Invoke`: the `get…` functions.

use lowtide_client::api::ResourceFilter;
use lowtide_spec::{Function, Stored};
use serde_json::Value;
use tonic::Status;

use super::{
    Provider, Result,
    session::{retrying, status},
};
use crate::{
    properties::Properties,
    protocol::{InvokeRequest, InvokeResponse},
};

impl Provider {
    pub async fn invoke(&self, request: InvokeRequest) -> Result<InvokeResponse> {
        let function = Function::find(&request.tok);
        let function = function.map_err(|error| Status::invalid_argument(error.to_string()))?;
        let (arguments, session) = (Properties::from(request.args), self.session()?);
        let mut found = Vec::new();
        for kind in function.reads() {
            let filter = ResourceFilter { kind: Some(kind.token.into()), ..Default::default() };
            let all = retrying(|| session.client.list(&filter)).await.map_err(status)?;
            let present = all.into_iter().filter(|resource| !resource.status.deleting);
            found.extend(present.map(|each| (kind, each.id, Value::Object(each.properties))));
        }
        let stored =
            found.iter().map(|(kind, id, properties)| Stored { kind, id: id.as_str(), properties });
        let sdk_version = session.sdk_version.as_deref();
        Ok(match function.call(&arguments.values, &Vec::from_iter(stored), sdk_version) {
            Ok(result) => {
                InvokeResponse { result: arguments.encode_derived(result), failures: Vec::new() }
            }
            Err(errors) => InvokeResponse { result: None, failures: arguments.failures(&errors) },
        })
    }
}
