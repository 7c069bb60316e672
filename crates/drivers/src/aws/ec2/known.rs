//! What launches and listings have shown of each installation's instances.

use std::{collections::HashMap, sync::Arc};

use lowtide_model::{InstallationId, Machine, MachineId, MemberId, Owner, Time};
use parking_lot::Mutex;

use super::Instance;

#[derive(Clone, Default)]
pub(super) struct Known(Arc<Mutex<HashMap<InstallationId, Instances>>>);

#[derive(Default)]
struct Instances {
    by_id: HashMap<MachineId, Instance>,
    by_member: HashMap<MemberId, MachineId>,
}

impl Known {
    pub fn remember(&self, instance: &Instance) {
        let (Machine { id, owner, .. }, mut all) = (&instance.machine, self.0.lock());
        let instances = all.entry(owner.installation.clone()).or_default();
        instances.by_member.entry(owner.member.clone()).or_insert_with(|| id.clone());
        instances.by_id.insert(id.clone(), instance.clone());
    }

    /// Takes in a complete listing, which may lack what was launched since `covers`.
    pub fn replace(&self, installation: &InstallationId, listed: &[Instance], covers: Time) {
        listed.iter().for_each(|instance| self.remember(instance));
        let ids: std::collections::HashSet<_> = listed.iter().map(|it| &it.machine.id).collect();
        if let Some(Instances { by_id, by_member }) = self.0.lock().get_mut(installation) {
            by_id.retain(|id, it| ids.contains(id) || it.machine.launched_at >= covers);
            by_member.retain(|_, id| by_id.contains_key(id));
        }
    }

    pub fn machine(&self, installation: &InstallationId, id: &MachineId) -> Option<Machine> {
        Some(self.0.lock().get(installation)?.by_id.get(id)?.machine.clone())
    }

    pub fn launched_for(&self, owner: &Owner) -> Option<Machine> {
        let id = self.0.lock().get(&owner.installation)?.by_member.get(&owner.member)?.clone();
        self.machine(&owner.installation, &id)
    }

    /// The instances that have not ended, of those that `picks` chooses.
    pub fn live(
        &self,
        installation: &InstallationId,
        picks: impl Fn(&Instance) -> bool,
    ) -> Vec<Instance> {
        let all = self.0.lock();
        let instances = all.get(installation).into_iter().flat_map(|it| it.by_id.values());
        instances.filter(|it| it.is_live() && picks(it)).cloned().collect()
    }
}
