//! Where a blueprint can be launched: the zones of its subnets, and the architectures of its images.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use lowtide_model::{Architecture, Blueprint, Zone};
use serde_json::json;

use super::{DESCRIBE_IMAGES, DESCRIBE_SUBNETS};
use crate::{
    aws::{client::Client, market::architecture},
    call::{CachedBy, Failure},
};

/// Neither an image's architecture nor a subnet's zone ever changes.
const LIFETIME: Duration = Duration::from_secs(86_400);

pub struct Sites {
    client: Client,
    images: CachedBy<String, Image>,
    subnets: CachedBy<String, Zone>,
}

pub struct Site {
    pub images: BTreeMap<Architecture, Arc<Image>>,
    /// Empty if the blueprint names none.
    pub subnets: BTreeMap<Zone, Vec<String>>,
}

pub struct Image {
    pub id: String,
    architecture: Architecture,
    /// The devices that it brings disks for.
    pub devices: Vec<String>,
    /// Those of them that are network disks.
    pub volumes: Vec<String>,
    pub root: String,
    pub boot: Boot,
}

/// What an image made of a machine's root volume must say as the first one did.
pub struct Boot {
    pub ena: Option<bool>,
    pub sriov: Option<String>,
    pub mode: Option<String>,
    pub metadata: Option<String>,
    pub disk_class: Option<String>,
}

impl Sites {
    pub fn new(client: Client) -> Self {
        Self { client, images: CachedBy::new(LIFETIME), subnets: CachedBy::new(LIFETIME) }
    }

    /// An image that is used for one machine, and so not worth remembering.
    pub async fn passing(&self, id: &str) -> Result<Arc<Image>, Failure> {
        image(self.client.clone(), id.into()).await.map(Arc::new)
    }

    pub async fn of(&self, blueprint: &Blueprint) -> Result<Site, Failure> {
        let images = blueprint.images.iter();
        let images =
            images.map(|id| self.images.get(id.clone(), image(self.client.clone(), id.clone())));
        let zones = blueprint.subnets.iter();
        let zones =
            zones.map(|id| self.subnets.get(id.clone(), zone(self.client.clone(), id.clone())));
        let (images, zones) = tokio::try_join!(try_join_all(images), try_join_all(zones))?;
        let mut subnets = BTreeMap::<_, Vec<_>>::new();
        for (zone, id) in zones.iter().zip(&blueprint.subnets) {
            subnets.entry(Zone::clone(zone)).or_default().push(id.clone());
        }
        let images = images.into_iter().rev().map(|image| (image.architecture, image)).collect();
        Ok(Site { images, subnets })
    }
}

async fn image(client: Client, id: String) -> Result<Image, Failure> {
    let missing = || {
        let region = client.region();
        Failure::rejected(format!("there is no image {id} that this account may use in {region}"))
    };
    let reply = client.call(&DESCRIBE_IMAGES, json!({"ImageId": [id]})).await;
    let reply =
        reply.map_err(|it| if it.code.starts_with("InvalidAMIID") { missing() } else { it })?;
    let image = reply.items("imagesSet").next().ok_or_else(missing)?;
    let built_for: String = image.required("architecture")?;
    let architecture = architecture(&built_for).ok_or_else(|| {
        Failure::rejected(format!("the image {id} is for {built_for}, not for x86_64 or arm64"))
    })?;
    let devices = image.items("blockDeviceMapping").filter_map(|it| it.get("deviceName")).collect();
    let root: String = image.get("rootDeviceName").unwrap_or_default();
    let volumes = || image.items("blockDeviceMapping").filter(|it| it.at("ebs").is_some());
    let root_volume = volumes().find(|it| it.str("deviceName") == Some(&root));
    let boot = Boot {
        ena: image.get("enaSupport"),
        sriov: image.get("sriovNetSupport"),
        mode: image.get("bootMode"),
        metadata: image.get("imdsSupport"),
        disk_class: root_volume.and_then(|it| it.get("ebs/volumeType")),
    };
    let volumes = volumes().filter_map(|it| it.get("deviceName")).collect();
    Ok(Image { id, architecture, devices, volumes, root, boot })
}

async fn zone(client: Client, id: String) -> Result<Zone, Failure> {
    let reply = client.call(&DESCRIBE_SUBNETS, json!({"SubnetId": [id]})).await?;
    Ok(Zone::new(reply.required::<String>("subnetSet/item/availabilityZone")?))
}
