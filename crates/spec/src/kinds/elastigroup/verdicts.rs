//! What becomes of the Elastigroup properties that take no effect.

use crate::schema::Support::{Noted, Refused};
use crate::schema::Verdict;

pub(super) const VERDICTS: &[Verdict] = &[
    (
        Noted("machines are billed by the second"),
        &["scalingStrategies.terminateAtEndOfBillingHour"],
    ),
    (Noted("the vendor gives it no meaning; see `minimumInstanceLifetime`"), &["lifetimePeriod"]),
    (Refused("machines cannot take an elastic address yet"), &["elasticIps"]),
    (
        Noted("a failed roll always keeps the target capacity"),
        &["updatePolicy.rollConfig.strategy.onFailure.shouldDecrementTargetCapacity"],
    ),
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
            "a failed roll removes its last batch or all of them, with the fleet's own draining",
        ),
        &[
            "updatePolicy.rollConfig.strategy.onFailure.batchNum",
            "updatePolicy.rollConfig.strategy.onFailure.drainingTimeout",
        ],
    ),
];
