//! Lists the volumes, snapshots, images and interfaces of seats.

use std::collections::BTreeMap;

use lowtide_cloud::AssetListing;
use lowtide_model::{
    Asset, AssetId, AssetKind, AssetState, InstallationId, MachineId, ROOT_DEVICE, Time, Zone,
};
use serde_json::json;

use super::{Ec2, tags};
use crate::{
    aws::client::{Node, Operation, service::EC2},
    call::Failure,
    operations,
};

operations! {
    DESCRIBE_VOLUMES = EC2.read("DescribeVolumes").paged("NextToken", "nextToken");
    DESCRIBE_SNAPSHOTS = EC2.read("DescribeSnapshots").paged("NextToken", "nextToken");
    DESCRIBE_IMAGES = EC2.read("DescribeImages").paged("NextToken", "nextToken");
    DESCRIBE_INTERFACES = EC2.read("DescribeNetworkInterfaces").paged("NextToken", "nextToken");
}

type Tags = BTreeMap<String, String>;
/// Fills in what is particular to a kind. Nothing, for one that is no seat's to keep.
type Reader = fn(&Node, &Tags, Asset) -> Result<Option<Asset>, Failure>;

impl Ec2 {
    pub(super) async fn asset_listing(&self, of: &InstallationId) -> Result<AssetListing, Failure> {
        let account = self.client.account().await?;
        let started_at = Time::now();
        let (disks, snapshots, images, interfaces) = tokio::try_join!(
            self.assets_of(of, AssetKind::Disk),
            self.assets_of(of, AssetKind::Snapshot),
            self.assets_of(of, AssetKind::Image),
            self.assets_of(of, AssetKind::Interface),
        )?;
        self.client.still_in(&account).await?;
        let mut assets = [disks, snapshots, images, interfaces].concat();
        // A volume that was restored is at its snapshot's device.
        let devices: BTreeMap<_, _> =
            assets.iter().filter_map(|it| Some((it.id.clone(), it.device.clone()?))).collect();
        for disk in assets.iter_mut().filter(|it| it.kind == AssetKind::Disk) {
            let inherited = disk.source.take().and_then(|snapshot| devices.get(&snapshot).cloned());
            disk.device = disk.device.take().or(inherited);
        }
        Ok(AssetListing { account: Some(account), started_at, assets })
    }

    async fn assets_of(&self, of: &InstallationId, kind: AssetKind) -> Result<Vec<Asset>, Failure> {
        let (operation, list, id, read): (&Operation, _, _, Reader) = match kind {
            AssetKind::Disk => (&DESCRIBE_VOLUMES, "volumeSet", "volumeId", volume),
            AssetKind::Snapshot => (&DESCRIBE_SNAPSHOTS, "snapshotSet", "snapshotId", snapshot),
            AssetKind::Image => (&DESCRIBE_IMAGES, "imagesSet", "imageId", image),
            AssetKind::Interface => {
                (&DESCRIBE_INTERFACES, "networkInterfaceSet", "networkInterfaceId", interface)
            }
        };
        let owner = (kind <= AssetKind::Snapshot).then_some(["self"]);
        let input = json!({"Filter": [tags::of(of)], "Owner": owner, "MaxResults": 500});
        let listed = self.client.list(operation, input, list, |node| {
            let tags = tags::read(node);
            let owner = tags::owner(&tags);
            let Some(seat) = tags.get(tags::SEAT).filter(|_| owner.installation == *of) else {
                return Ok(None);
            };
            let asset = Asset {
                id: AssetId::new(node.required::<String>(id)?),
                kind,
                owner,
                seat: seat.as_str().into(),
                state: AssetState::Busy,
                device: tags.get(tags::DEVICE).cloned(),
                source: tags.get(tags::SOURCE).map(AssetId::new),
                zone: None,
                size_gib: 0,
                address: None,
                taken_at: None,
            };
            read(node, &tags, asset)
        });
        Ok(listed.await.complete()?.into_iter().flatten().collect())
    }
}

fn volume(node: &Node, tags: &Tags, asset: Asset) -> Result<Option<Asset>, Failure> {
    let attachment = node.items("attachmentSet").find(|it| it.str("status") != Some("detached"));
    let state = match (&*node.required::<String>("status")?, attachment) {
        ("deleting" | "deleted", _) => return Ok(None),
        ("error", _) => AssetState::Failed,
        ("available", None) => AssetState::Ready,
        (_, attachment) => attachment.map_or(AssetState::Busy, attached),
    };
    let device = attachment.and_then(|it| it.get::<String>("device"));
    let device = asset.device.clone().or(device).map(|device| {
        if tags.get(tags::ROOT) == Some(&device) { ROOT_DEVICE.into() } else { device }
    });
    Ok(Some(Asset {
        state,
        device,
        source: node.str("snapshotId").map(AssetId::new),
        zone: Some(Zone::new(node.required::<String>("availabilityZone")?)),
        size_gib: node.required("size")?,
        ..asset
    }))
}

fn attached(attachment: &Node) -> AssetState {
    let machine = attachment.str("instanceId").map(MachineId::new);
    let machine = machine.filter(|_| attachment.str("status") == Some("attached"));
    machine.map_or(AssetState::Busy, AssetState::Attached)
}

fn snapshot(node: &Node, _: &Tags, asset: Asset) -> Result<Option<Asset>, Failure> {
    let state = match &*node.required::<String>("status")? {
        "completed" => AssetState::Ready,
        "error" => AssetState::Failed,
        _ => AssetState::Busy,
    };
    let source = node.str("volumeId").map(AssetId::new);
    Ok(Some(Asset { state, source, taken_at: node.time("startTime"), ..asset }))
}

fn image(node: &Node, _: &Tags, asset: Asset) -> Result<Option<Asset>, Failure> {
    let state = match &*node.required::<String>("imageState")? {
        "deregistered" => return Ok(None),
        "available" => AssetState::Ready,
        "pending" | "transient" => AssetState::Busy,
        _ => AssetState::Failed,
    };
    Ok(Some(Asset { state, ..asset }))
}

fn interface(node: &Node, _: &Tags, asset: Asset) -> Result<Option<Asset>, Failure> {
    let state = match (&*node.required::<String>("status")?, node.at("attachment")) {
        ("available", _) => AssetState::Ready,
        (_, Some(it)) if it.get::<u32>("deviceIndex").is_some_and(|index| index > 0) => {
            return Ok(None);
        }
        (_, attachment) => attachment.map_or(AssetState::Busy, attached),
    };
    let zone = Some(Zone::new(node.required::<String>("availabilityZone")?));
    Ok(Some(Asset { state, zone, address: node.get("privateIpAddress"), ..asset }))
}
