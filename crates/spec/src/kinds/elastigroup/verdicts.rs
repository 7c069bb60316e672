//! What becomes of the Elastigroup properties that take no effect.

use crate::schema::Support::{Noted, Refused};
use crate::schema::Verdict;

pub(super) const VERDICTS: &[Verdict] = &[
    (
        Refused("a hosted zone must be in the fleet's own AWS account"),
        &["integrationRoute53.domains.spotinstAcctId"],
    ),
    (
        Noted("machines are billed by the second"),
        &["scalingStrategies.terminateAtEndOfBillingHour"],
    ),
    (Noted("the vendor gives it no meaning; see `minimumInstanceLifetime`"), &["lifetimePeriod"]),
    (
        Noted("a failed roll always keeps the target capacity"),
        &["updatePolicy.rollConfig.strategy.onFailure.shouldDecrementTargetCapacity"],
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
];
