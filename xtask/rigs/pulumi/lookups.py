"""A program for every release of the SDKs, with an explicit provider, a `get` and a function."""

import os

import pulumi
import pulumi_harness as harness
import pulumi_spotinst as spotinst

provider = spotinst.Provider("explicit", token=os.environ["LOWTIDE_TOKEN"], account="act-1")
web = spotinst.aws.Elastigroup(
    "web",
    region="local",
    product="Linux/UNIX",
    orientation="balanced",
    security_groups=[],
    fallback_to_ondemand=True,
    desired_capacity=0,
    max_size=1,
    draining_timeout=0,
    instance_types_ondemand="small",
    instance_types_spots=["small"],
    user_data='exec python3 -m http.server 8000 --bind "$LOWTIDE_MACHINE_IP"',
    opts=pulumi.ResourceOptions(provider=provider),
)
spotinst.HealthCheck(
    "health",
    resource_id=web.id,
    proxy_address="http://127.0.0.1",
    check=spotinst.HealthCheckCheckArgs(
        protocol="http", port=8000, end_point="/", time_out=5, interval=10, healthy=1, unhealthy=2
    ),
    opts=pulumi.ResourceOptions(provider=provider),
)
pulumi.export("got", spotinst.aws.Elastigroup.get("got", web.id).instance_types_ondemand)

# The oldest release has no rules for fleets.
if hasattr(harness.autostopping, "RuleScaleGroup"):
    rule = harness.autostopping.RuleScaleGroup(
        "sleep",
        cloud_connector_id="local",
        scale_group={"id": web.id, "name": "web", "desired": 1, "min": 0, "max": 1, "on_demand": 0},
    )
    if hasattr(harness.autostopping, "get_rules_output"):
        name = pulumi.Output.all(rule.id, rule.name).apply(lambda both: str(both[1]))
        found = harness.autostopping.get_rules_output(name=name).rules[0].id
        pulumi.export("found", found.apply(lambda number: str(int(number))))
