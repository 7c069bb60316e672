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
