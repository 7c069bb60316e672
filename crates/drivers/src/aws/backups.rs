//! Backup images of running instances.

use async_trait::async_trait;
use lowtide_cloud::{BackupRequest, Backups, Outcome};
use serde_json::json;

use super::{
    Aws,
    client::{Node, Scope, service::EC2},
    ec2::{DESCRIBE_IMAGES, filter, tags},
};
use crate::{call::Failure, operations};

operations! {
    // An image's name is unique, so a repeat fails and makes no second one.
    CREATE_IMAGE = EC2.write("CreateImage");
    DEREGISTER_IMAGE = EC2.write("DeregisterImage").needs(&["ec2:DeregisterImage", "ec2:DeleteSnapshot"]).within(Scope::Tagged);
}

/// Holds the time of the run. An image without it is never removed.
const BACKUP: &str = "lowtide:backup";

struct Backup {
    id: String,
    run: String,
    state: String,
}

#[async_trait]
impl Backups for Aws {
    async fn back_up(&self, request: &BackupRequest) -> Outcome<String> {
        let run = request.run.to_string();
        let (same, mut earlier): (Vec<_>, Vec<_>) =
            self.backups_of(request).await?.into_iter().partition(|it| it.run == run);
        let id = match same.into_iter().next() {
            Some(backup) => backup.id,
            None => self.create_image(request, &run).await?,
        };
        earlier.sort_by(|a, b| b.run.cmp(&a.run));
        let in_state = |state| earlier.iter().filter(move |it| it.state == state);
        let spent = in_state("available").skip(request.keep).chain(in_state("failed"));
        for old in spent.filter(|it| !request.in_use.contains(&it.id)) {
            let input = json!({"ImageId": old.id, "DeleteAssociatedSnapshots": true});
            // The new image exists all the same, and the next run tries again.
            if let Err(failure) = self.client.call(&DEREGISTER_IMAGE, input).await {
                tracing::warn!(
                    image = old.id,
                    cause = failure.message,
                    "an old backup cannot be removed"
                );
            }
        }
        Ok(id)
    }
}

impl Aws {
    async fn backups_of(&self, request: &BackupRequest) -> Result<Vec<Backup>, Failure> {
        let of_fleet = filter(&format!("tag:{}", tags::FLEET), &[request.fleet.as_str()]);
        let input =
            json!({"Owner": ["self"], "Filter": [tags::of(&request.installation), of_fleet]});
        let read = |image: &Node| {
            let mut tags = tags::read(image);
            let owner = tags::owner(&tags);
            let is_ours = (owner.installation, owner.fleet)
                == (request.installation.clone(), request.fleet.clone());
            let Some(run) = tags.remove(BACKUP).filter(|_| is_ours) else { return Ok(None) };
            Ok(Some(Backup {
                id: image.required("imageId")?,
                run,
                state: image.required("imageState")?,
            }))
        };
        let images =
            self.client.list(&DESCRIBE_IMAGES, input, "imagesSet", read).await.complete()?;
        Ok(images.into_iter().flatten().collect())
    }

    async fn create_image(&self, request: &BackupRequest, run: &str) -> Result<String, Failure> {
        let BackupRequest { installation, fleet, machine, .. } = request;
        let marks = [
            (tags::INSTALLATION, installation.as_str()),
            (tags::FLEET, fleet.as_str()),
            (BACKUP, run),
        ];
        let tagged = |kind| json!({"ResourceType": kind, "Tag": tags::list(marks.into_iter())});
        let input = json!({
            "InstanceId": machine,
            "Name": format!("lowtide-{fleet}-{}", run.replace(':', "")),
            "NoReboot": true,
            "TagSpecification": [tagged("image"), tagged("snapshot")],
        });
        self.client.call(&CREATE_IMAGE, input).await?.required("imageId")
    }
}
