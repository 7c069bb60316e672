"""What becomes of volumes, snapshots, images and interfaces that outlive their instances."""

from ..account import Account, Call, gap
from ..encode import AwsError
from ..models import Json


def _instance(account: Account, instance_id: str) -> Json:
    reply = account.call("ec2", "DescribeInstances", InstanceIds=[instance_id])
    return dict(reply["Reservations"][0]["Instances"][0])


@gap("ec2", "AttachVolume")
def attach_volume(call: Call) -> Json:
    volume = call.account.call("ec2", "DescribeVolumes", VolumeIds=[call.params["VolumeId"]])["Volumes"][0]
    instance = _instance(call.account, call.params["InstanceId"])
    if volume["State"] != "available":
        raise AwsError("VolumeInUse", "The volume is attached already.")
    if volume["AvailabilityZone"] != instance["Placement"]["AvailabilityZone"]:
        raise AwsError("InvalidVolume.ZoneMismatch", "The volume is in another zone.")
    if any(it["DeviceName"] == call.params["Device"] for it in instance["BlockDeviceMappings"]):
        raise AwsError("InvalidParameterValue", "The device is in use.")
    return call.forward()


@gap("ec2", "DescribeNetworkInterfaces")
def describe_network_interfaces(call: Call) -> Json:
    interfaces = call.forward(MaxResults=None, NextToken=None)["NetworkInterfaces"]
    for interface in interfaces:
        holder = interface.get("Attachment", {}).get("InstanceId")
        if holder and _instance(call.account, holder)["State"]["Name"] == "terminated":
            interface["Status"] = "available"
            del interface["Attachment"]
        elif holder:
            interface["Attachment"]["Status"] = "attached"
    return call.page("NetworkInterfaces", interfaces)


@gap("ec2", "RegisterImage")
def register_image(call: Call) -> Json:
    images = call.account.state["registered"]
    if any(it["Name"] == call.params["Name"] for it in images.values()):
        raise AwsError("InvalidAMIName.Duplicate", "The name is in use.")
    reply = call.forward()
    described = ("Name", "Architecture", "RootDeviceName", "BlockDeviceMappings")
    images[reply["ImageId"]] = {name: call.params[name] for name in described}
    for specification in call.params.get("TagSpecifications", []):
        call.account.call("ec2", "CreateTags", Resources=[reply["ImageId"]], Tags=specification["Tags"])
    return reply


@gap("ec2", "DescribeImages")
def describe_images(call: Call) -> Json:
    images = call.forward(MaxResults=None, NextToken=None)["Images"]
    registered = call.account.state["registered"]
    return call.page("Images", [it | registered.get(it["ImageId"], {}) for it in images])
