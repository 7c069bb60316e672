//! Expands controllers into their pods.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::{
    api::{apps::v1::StatefulSet, batch::v1::JobSpec, core::v1::PodTemplateSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use lowtide_model::{Mobility, Pod, PodSpec};

use super::{ManifestError, Manifests, Object};
use crate::{
    Context, Invalid,
    context::{name, namespace_name},
    pod::{self, no_spec},
};

pub const MAX_PODS: usize = 500_000;

#[derive(Debug, Default)]
pub struct Workload {
    /// Named `namespace/name`; a controller's pods have its name and a number.
    pub pods: Vec<Pod>,
    pub daemons: Vec<Arc<PodSpec>>,
    /// Objects of other kinds that seem to run pods, which are not counted.
    pub unknown: Vec<String>,
}

impl Object {
    fn identity(&self) -> (&'static str, &ObjectMeta) {
        match self {
            Self::Pod(it) => ("Pod", &it.metadata),
            Self::Deployment(it) => ("Deployment", &it.metadata),
            Self::ReplicaSet(it) => ("ReplicaSet", &it.metadata),
            Self::ReplicationController(it) => ("ReplicationController", &it.metadata),
            Self::StatefulSet(it) => ("StatefulSet", &it.metadata),
            Self::DaemonSet(it) => ("DaemonSet", &it.metadata),
            Self::Job(it) => ("Job", &it.metadata),
            Self::CronJob(it) => ("CronJob", &it.metadata),
        }
    }
}

impl Manifests {
    /// An object whose controller is there too is counted through that controller.
    pub fn workload(self) -> Result<Workload, ManifestError> {
        let mut present = BTreeMap::new();
        for (place, object) in &self.objects {
            let (kind, metadata) = object.identity();
            let Some(name) = metadata.name.as_deref() else { continue };
            if let Some(first) = present.insert((kind, namespace_name(metadata), name), place) {
                let problem = format!("it is also given as {first}");
                return Err(ManifestError { place: place.clone(), problem });
            }
        }

        let mut expansion = Expansion {
            context: &self.context,
            workload: Workload::default(),
            names: HashSet::new(),
            daemon_sets: HashSet::new(),
        };
        for (place, object) in &self.objects {
            let metadata = object.identity().1;
            let has = |kind: &str, name: &str| {
                present.contains_key(&(kind, namespace_name(metadata), name))
            };
            let owned = metadata.owner_references.iter().flatten().any(|owner| {
                // A Deployment's ReplicaSets are named after it, and are often left out of a listing.
                let deployment = owner.name.rsplit_once('-').filter(|_| owner.kind == "ReplicaSet");
                has(&owner.kind, &owner.name)
                    || deployment.is_some_and(|(name, _)| has("Deployment", name))
            });
            if !owned {
                let fail = |Invalid(problem)| ManifestError { place: place.clone(), problem };
                expansion.add(object).map_err(fail)?;
            }
        }
        Ok(Workload { unknown: self.unknown, ..expansion.workload })
    }
}

struct Expansion<'c> {
    context: &'c Context,
    workload: Workload,
    names: HashSet<String>,
    /// Those known only from their pods.
    daemon_sets: HashSet<String>,
}

impl Expansion<'_> {
    fn add(&mut self, object: &Object) -> Result<(), Invalid> {
        let owner = object.identity().1;
        match object {
            Object::Pod(it) => self.add_pod(it),
            Object::DaemonSet(it) => {
                self.workload.daemons.push(Arc::new(pod::daemon(it, self.context)?));
                Ok(())
            }
            Object::Deployment(it) => {
                let spec = it.spec.as_ref().ok_or_else(no_spec)?;
                self.replicate(owner, Some(&spec.template), spec.replicas, "pod-template-hash")
            }
            Object::ReplicaSet(it) => {
                let spec = it.spec.as_ref().ok_or_else(no_spec)?;
                self.replicate(owner, spec.template.as_ref(), spec.replicas, "pod-template-hash")
            }
            Object::ReplicationController(it) => {
                let spec = it.spec.as_ref().ok_or_else(no_spec)?;
                self.replicate(owner, spec.template.as_ref(), spec.replicas, "pod-template-hash")
            }
            Object::StatefulSet(it) => self.add_stateful_set(it),
            Object::Job(it) => {
                let mut conditions = it.status.iter().flat_map(|it| it.conditions.iter().flatten());
                let ended = conditions
                    .any(|it| matches!(&*it.type_, "Complete" | "Failed") && it.status == "True");
                if ended { Ok(()) } else { self.add_job(owner, it.spec.as_ref()) }
            }
            Object::CronJob(it) => {
                let spec = it.spec.as_ref().ok_or_else(no_spec)?;
                if spec.suspend == Some(true) {
                    Ok(())
                } else {
                    self.add_job(owner, spec.job_template.spec.as_ref())
                }
            }
        }
    }

    fn add_pod(&mut self, object: &k8s_openapi::api::core::v1::Pod) -> Result<(), Invalid> {
        if pod::is_finished(object) {
            return Ok(());
        }
        let Pod { name, mut spec } = pod::pod(object, self.context)?;
        if spec.mobility.outlives_node() {
            return self.push(name.into(), spec);
        }
        let mut owners = object.metadata.owner_references.iter().flatten();
        if let Some(set) = owners.find(|owner| owner.kind == "DaemonSet")
            && spec.mobility == Mobility::Daemon
            && self.daemon_sets.insert(format!("{}/{}", spec.namespace.name, set.name))
        {
            // The controller has replaced the set's own node affinity with one for this pod's node.
            Arc::make_mut(&mut spec).nodes.affinity = None;
            self.workload.daemons.push(spec);
        }
        Ok(())
    }

    fn add_job(&mut self, owner: &ObjectMeta, spec: Option<&JobSpec>) -> Result<(), Invalid> {
        let spec = spec.ok_or_else(no_spec)?;
        let at_once = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX));
        let count = if spec.suspend == Some(true) { 0 } else { at_once };
        let mut template = spec.template.clone();
        for key in ["job-name", "batch.kubernetes.io/job-name"] {
            label(&mut template, key, name(owner).into());
        }
        self.replicate(owner, Some(&template), Some(count), "batch.kubernetes.io/controller-uid")
    }

    fn add_stateful_set(&mut self, set: &StatefulSet) -> Result<(), Invalid> {
        let (owner, spec) = (&set.metadata, set.spec.as_ref().ok_or_else(no_spec)?);
        let shared = self.template(owner, &spec.template, "controller-revision-hash")?;
        let first = spec.ordinals.as_ref().and_then(|it| it.start).unwrap_or(0);
        let mut variants = vec![shared.clone()];
        for ordinal in (i64::from(first)..).take(self.count(spec.replicas)?) {
            let pod = format!("{}-{ordinal}", name(owner));
            let mut volumes = shared.nodes.volumes.clone();
            for claim in spec.volume_claim_templates.iter().flatten() {
                let claimed = format!("{}-{pod}", name(&claim.metadata));
                volumes.extend_from_slice(self.context.reach(
                    namespace_name(owner),
                    &claimed,
                    claim.spec.as_ref(),
                ));
            }
            let known =
                variants.iter().rev().take(16).find(|it| it.nodes.volumes == volumes).cloned();
            let variant = known.unwrap_or_else(|| {
                let mut variant = shared.clone();
                Arc::make_mut(&mut variant).nodes.volumes = volumes;
                variants.push(variant.clone());
                variant
            });
            self.push(format!("{}/{pod}", namespace_name(owner)), variant)?;
        }
        Ok(())
    }

    fn replicate(
        &mut self,
        owner: &ObjectMeta,
        template: Option<&PodTemplateSpec>,
        replicas: Option<i32>,
        revision_label: &str,
    ) -> Result<(), Invalid> {
        let spec = self.template(owner, template.ok_or_else(no_spec)?, revision_label)?;
        (0..self.count(replicas)?).try_for_each(|number| {
            self.push(format!("{}/{}-{number}", namespace_name(owner), name(owner)), spec.clone())
        })
    }

    /// Controllers label their pods with a value of their own, which `matchLabelKeys` often names.
    fn template(
        &self,
        owner: &ObjectMeta,
        template: &PodTemplateSpec,
        revision_label: &str,
    ) -> Result<Arc<PodSpec>, Invalid> {
        let mut template = template.clone();
        label(&mut template, revision_label, name(owner).into());
        pod::from_template(owner, &template, self.context).map(Arc::new)
    }

    fn count(&self, replicas: Option<i32>) -> Result<usize, Invalid> {
        let replicas = replicas.unwrap_or(1);
        let count = usize::try_from(replicas)
            .map_err(|_| Invalid(format!("it asks for {replicas} pods")))?;
        if self.workload.pods.len() + count > MAX_PODS {
            return Err(Invalid(format!("with it there are more than {MAX_PODS} pods")));
        }
        Ok(count)
    }

    /// Controllers of different kinds may share a name, but their pods must not.
    fn push(&mut self, mut name: String, spec: Arc<PodSpec>) -> Result<(), Invalid> {
        self.count(None)?;
        if !self.names.insert(name.clone()) {
            name = format!("{name}~{}", self.workload.pods.len());
        }
        self.workload.pods.push(Pod { name: name.into(), spec });
        Ok(())
    }
}

fn label(template: &mut PodTemplateSpec, key: &str, value: String) {
    let labels = template.metadata.get_or_insert_default().labels.get_or_insert_default();
    labels.entry(key.into()).or_insert(value);
}
