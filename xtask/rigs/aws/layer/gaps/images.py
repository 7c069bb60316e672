"""Tags for an image's snapshots, which moto refuses."""

from ..account import Call, gap
from ..models import Json


@gap("ec2", "CreateImage")
def create_image(call: Call) -> Json:
    specifications = call.params.get("TagSpecifications", [])
    reply = call.forward(TagSpecifications=[it for it in specifications if it["ResourceType"] == "image"])
    tags = [tag for it in specifications if it["ResourceType"] == "snapshot" for tag in it["Tags"]]
    if tags:
        [image] = call.account.call("ec2", "DescribeImages", ImageIds=[reply["ImageId"]])["Images"]
        snapshots = [mapping["Ebs"]["SnapshotId"] for mapping in image["BlockDeviceMappings"]]
        call.account.call("ec2", "CreateTags", Resources=snapshots, Tags=tags)
    return reply
