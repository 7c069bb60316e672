//! `spotinst:aws:Suspension`

use lowtide_model::{Process, ResourceId};

use crate::findings::Findings;
use crate::kind::{Definition, IdStyle, Resource, Role};
use crate::lowered::Lowered;
use crate::schema::declare::{choices, properties};

properties! {
    /// Stops a fleet from doing some things by itself, for as long as this resource exists.
    pub struct Suspension {
        /// The id of the fleet.
        group_id: String => required().refers().replaces(),
        /// What is suspended.
        suspensions: Vec<Suspended> => required(),
    }

    /// One suspended process.
    pub struct Suspended {
        /// `AUTO_HEALING` replaces unhealthy machines, `OUT_OF_STRATEGY` returns to spot, `PREVENTIVE_REPLACEMENT` acts on hints of an interruption, `REVERT_PREFERRED` moves to preferred or cheaper pools, `AUTO_SCALE` follows metrics, and `SCHEDULING` runs scheduled tasks.
        name: ProcessName => required(),
    }
}

choices! {
    /// Something that a fleet does by itself.
    pub enum ProcessName {
        /// Replacing unhealthy machines.
        AutoHealing = "AUTO_HEALING",
        /// Exchanging on-demand machines for spot.
        OutOfStrategy = "OUT_OF_STRATEGY",
        /// Replacing a machine on a hint that it may be interrupted.
        PreventiveReplacement = "PREVENTIVE_REPLACEMENT",
        /// Moving to preferred or cheaper pools.
        RevertPreferred = "REVERT_PREFERRED",
        /// Scaling on metrics.
        AutoScale = "AUTO_SCALE",
        /// Running scheduled tasks.
        Scheduling = "SCHEDULING",
    }
}

impl Resource for Suspension {
    const TOKEN: &'static str = "spotinst:aws/suspension:Suspension";
}

impl Definition for Suspension {
    const ID_STYLE: IdStyle = IdStyle::Prefixed("sus");
    const ROLE: Role = Role::Attachment;

    fn lower(self, _: ResourceId, _: &mut Findings) -> Lowered {
        let names = self.suspensions.into_iter().flatten().filter_map(|it| it.name);
        let processes = names.map(|name| match name {
            ProcessName::AutoHealing => Process::Healing,
            ProcessName::OutOfStrategy => Process::ReturnToSpot,
            ProcessName::PreventiveReplacement => Process::PreventiveReplacement,
            ProcessName::RevertPreferred => Process::ReturnToPreferred,
            ProcessName::AutoScale => Process::Scaling,
            ProcessName::Scheduling => Process::Scheduling,
        });
        Lowered::Suspension {
            fleet: ResourceId::new(self.group_id.unwrap_or_default()),
            processes: processes.collect(),
        }
    }
}
