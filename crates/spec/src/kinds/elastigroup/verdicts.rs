//! What becomes of the Elastigroup properties that take no effect.

use crate::schema::Support::{Noted, Refused};
use crate::schema::Verdict;

pub(super) const VERDICTS: &[Verdict] = &[
    (
        Noted("a local machine is a process, with no image or hardware to choose"),
        &[
            "cpuCredits",
            "cpuOptions",
            "ebsBlockDevices",
            "ebsOptimized",
            "ephemeralBlockDevices",
            "imageId",
            "images",
            "placementTenancy",
            "product",
        ],
    ),
    (
        Noted("a local machine has a loopback address and no cloud network"),
        &["elasticIps", "networkInterfaces", "securityGroups", "subnetIds"],
    ),
    (
        Noted("a local machine has no cloud identity, login or monitoring"),
        &["enableMonitoring", "iamInstanceProfile", "keyName", "metadataOptions"],
    ),
    (
        Noted("local machines carry no tags"),
        &["resourceTagSpecifications", "updatePolicy.autoApplyTags"],
    ),
    (
        Noted("the local cloud has no reservations and no billing hours"),
        &[
            "scalingStrategies.terminateAtEndOfBillingHour",
            "utilizeCommitments",
            "utilizeReservedInstances",
        ],
    ),
    (
        Noted("it tunes the vendor's own scoring of markets"),
        &["immediateOdRecoverThreshold", "lifetimePeriod", "minimumInstanceLifetime"],
    ),
    (Noted("it exports the logs of the vendor's own service"), &["logging"]),
    (Noted("on-demand is always chosen where it costs less than spot"), &["considerOdPricing"]),
    (
        Noted("a failed roll always keeps the target capacity"),
        &["updatePolicy.rollConfig.strategy.onFailure.shouldDecrementTargetCapacity"],
    ),
    (
        Noted("it concerns stateful machines, and the fleet has none"),
        &["blockDevicesMode", "statefulDeallocation", "updatePolicy.shouldResumeStateful"],
    ),
    (
        Refused("machines cannot keep their disks or addresses yet"),
        &[
            "persistBlockDevices",
            "persistPrivateIp",
            "persistRootDevice",
            "privateIps",
            "statefulInstanceActions",
        ],
    ),
    (
        Refused("fleets do not scale on metrics yet"),
        &["multipleMetrics", "scalingDownPolicies", "scalingTargetPolicies", "scalingUpPolicies"],
    ),
    (Refused("fleets have no scheduled tasks yet"), &["scheduledTasks"]),
    (
        Refused("machines cannot join a cloud's load balancer or DNS yet"),
        &["elasticLoadBalancers", "integrationRoute53", "itfs", "targetGroupArns"],
    ),
    (
        Refused("fleets cannot work with an orchestrator or a deployment service yet"),
        &[
            "integrationBeanstalk",
            "integrationCodedeploy",
            "integrationDockerSwarm",
            "integrationEcs",
            "integrationGitlab",
            "integrationKubernetes",
            "integrationMesosphere",
            "integrationNomad",
            "integrationRancher",
        ],
    ),
    (
        Refused("the vendor has withdrawn its Multai load balancer"),
        &["integrationMultaiRuntime", "multaiTargetSets"],
    ),
    (
        Refused("machines cannot signal or run a script at their end yet"),
        &["shutdownScript", "signals"],
    ),
    (
        Refused(
            "types cannot be chosen by their attributes yet; list them in `instanceTypesSpots`",
        ),
        &["resourceRequirements"],
    ),
    (
        Refused("a fleet does not pick one zone by itself; name one in `availabilityZones`"),
        &["restrictSingleAz"],
    ),
    (
        Refused(
            "a failed roll removes its last batch or all of them, with the fleet's own draining",
        ),
        &[
            "updatePolicy.rollConfig.strategy.onFailure.batchNum",
            "updatePolicy.rollConfig.strategy.onFailure.drainingTimeout",
        ],
    ),
];
