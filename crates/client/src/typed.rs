//! Creates and updates from the types in [`lowtide_spec::kinds`].

use lowtide_api::{NewResource, Properties, Replacement, Resource};
use lowtide_model::ResourceId;
use lowtide_spec::Resource as Kind;
use serde_json::Value;

use crate::{Client, Error, Result};

impl Client {
    /// Records a new resource of any kind. Its machines follow; see [`Self::wait_settled`].
    ///
    /// To be able to repeat a create safely, give [`Self::create_resource`] an idempotency key.
    pub async fn create<T: Kind>(&self, name: &str, properties: &T) -> Result<Resource> {
        self.create_resource(&NewResource {
            account: None,
            kind: T::TOKEN.into(),
            name: Some(name.into()),
            properties: untyped(properties),
            idempotency_key: None,
        })
        .await
    }

    /// Replaces all of a resource's properties.
    pub async fn update<T: Kind>(&self, id: &ResourceId, properties: &T) -> Result<Resource> {
        self.replace(id, &Replacement { properties: untyped(properties), if_revision: None }).await
    }

    /// A resource's properties as its kind's type, ready to be changed and given to [`Self::update`].
    ///
    /// Secrets read as [`REDACTED`](lowtide_api::REDACTED), which an update takes to mean unchanged.
    pub async fn properties<T: Kind>(&self, id: &ResourceId) -> Result<T> {
        let resource = self.get(id).await?;
        let typed = serde_json::from_value(resource.properties.into()).ok();
        typed.filter(|_| resource.kind == T::TOKEN).ok_or_else(|| Error::WrongKind {
            id: id.clone(),
            found: resource.kind,
            wanted: T::TOKEN,
        })
    }
}

fn untyped(properties: &impl Kind) -> Properties {
    match properties.to_properties() {
        Value::Object(properties) => properties,
        _ => Properties::new(),
    }
}
