"""A fleet and a rule that puts it to sleep, written with the vendors' published SDKs."""

import pulumi
import pulumi_harness as harness
import pulumi_spotinst as spotinst

web = spotinst.aws.Elastigroup(
    "web",
    region="local",
    min_size=0,
    max_size=4,
    desired_capacity=2,
    instance_types_ondemand="small",
    instance_types_spots=["small", "medium"],
    draining_timeout=1,
    tags=[spotinst.aws.ElastigroupTagArgs(key="team", value="blue")],
    user_data='exec python3 -m http.server 8000 --bind "$LOWTIDE_MACHINE_IP"',
    # The SDK requires these four.
    fallback_to_ondemand=True,
    orientation="balanced",
    product="Linux/UNIX",
    security_groups=[],
)

sleep = harness.autostopping.RuleScaleGroup(
    "sleep",
    cloud_connector_id="local",
    idle_time_mins=5,
    scale_group={"id": web.id, "name": "web", "desired": 2, "min": 0, "max": 4, "on_demand": 0},
    https=[
        {
            "proxy_id": "builtin",
            "routings": [
                {
                    "source_protocol": "http",
                    "source_port": 8080,
                    "target_protocol": "http",
                    "target_port": 8000,
                }
            ],
            "healths": [{"protocol": "http", "port": 8000}],
        }
    ],
)

pulumi.export("url", "http://127.0.0.1:8080")
