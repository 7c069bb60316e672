//! The node that a machine would become, with the labels that workloads select by.

use lowtide_catalog::MachineType;
use lowtide_model::{Host, Labels, Lifecycle, NodeShape, Pool, Rate, Resources, Taint, Zone};

use crate::labels::{ARCHITECTURE, HOSTNAME, OLD_REGION, OLD_ZONE, REGION, ZONE};

/// Launch settings that many types and zones share.
#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    pub name: String,
    pub region: String,
    /// These win over the labels that come from the machine.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// What each node offers besides CPU, memory and accelerators, such as `ephemeral-storage`.
    pub extra: Resources,
    /// Kept from pods, on top of the system's usual reserve.
    pub reserved: Resources,
    /// Replaces the type's own limit.
    pub max_pods: Option<u32>,
}

impl NodeGroup {
    pub fn shape(
        &self,
        machine: &MachineType,
        zone: &Zone,
        lifecycle: Lifecycle,
        price: Rate,
    ) -> NodeShape {
        let gpu = if machine.gpu_maker.as_deref() == Some("amd") {
            "amd.com/gpu"
        } else {
            Resources::GPU
        };
        let mut devices = (Resources::default())
            .with(gpu, machine.gpus.into())
            .with("aws.amazon.com/neuron", machine.neuron_devices.into());
        devices.add(&self.extra);

        let mut capacity = Resources::new(u64::from(machine.vcpus) * 1000, machine.memory_mib);
        let mut allocatable = machine.allocatable.clone();
        capacity.add(&devices);
        allocatable.add(&devices);
        allocatable.subtract(&self.reserved);
        NodeShape {
            group: self.name.as_str().into(),
            pool: Pool { zone: zone.clone(), instance_type: machine.name.clone() },
            lifecycle,
            host: Host {
                labels: self.labels(machine, zone.as_str(), lifecycle),
                taints: self.taints.clone(),
                allocatable,
                max_pods: self.max_pods.unwrap_or(machine.max_pods),
            },
            capacity,
            price,
            risk_premium: Rate::ZERO,
        }
    }

    fn labels(&self, machine: &MachineType, zone: &str, lifecycle: Lifecycle) -> Labels {
        let (spotinst, karpenter) = match lifecycle {
            Lifecycle::Spot => ("spot", "spot"),
            Lifecycle::OnDemand => ("od", "on-demand"),
        };
        let facts: [(&[&str], &str); 13] = [
            (&[HOSTNAME], "(not yet named)"),
            (&["kubernetes.io/os", "beta.kubernetes.io/os"], "linux"),
            (&[ARCHITECTURE, "beta.kubernetes.io/arch"], &machine.architecture),
            (
                &["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"],
                machine.name.as_str(),
            ),
            (&[REGION, OLD_REGION], &self.region),
            (&[ZONE, OLD_ZONE, "topology.ebs.csi.aws.com/zone"], zone),
            (&["spotinst.io/node-lifecycle"], spotinst),
            (&["karpenter.sh/capacity-type"], karpenter),
            (&["aws.spot.io/instance-category"], machine.category()),
            (&["aws.spot.io/instance-family"], machine.family()),
            (&["aws.spot.io/instance-generation"], &machine.generation().to_string()),
            (&["aws.spot.io/instance-cpu"], &machine.vcpus.to_string()),
            (&["aws.spot.io/instance-memory"], &machine.memory_mib.to_string()),
        ];
        let mut labels = Labels::new();
        for (keys, value) in facts {
            labels.extend(keys.iter().map(|&key| (key.into(), value.into())));
        }
        labels.extend(gpu_type(machine).map(|it| ("spotinst.io/gpu-type".into(), it.into())));
        labels.extend(
            hypervisor(machine).map(|it| ("aws.spot.io/instance-hypervisor".into(), it.into())),
        );
        labels.extend(self.labels.clone());
        labels
    }
}

/// The name that Ocean gives a GPU model.
fn gpu_type(machine: &MachineType) -> Option<String> {
    Some(match (machine.gpu_maker.as_deref()?, machine.gpu_model.as_deref()?) {
        ("nvidia", "a10g") => "nvidia-tesla-a10".into(),
        ("nvidia", model) => format!("nvidia-tesla-{model}"),
        (maker, model) => format!("{maker}-{}", model.replace("-pro", "")),
    })
}

fn hypervisor(machine: &MachineType) -> Option<&'static str> {
    const XEN: [&str; 23] = [
        "c1", "c3", "c4", "d2", "f1", "g2", "g3", "g3s", "h1", "i2", "i3", "m1", "m2", "m3", "m4",
        "p2", "p3", "r3", "r4", "t1", "t2", "x1", "x1e",
    ];
    let bare = machine.name.as_str().contains(".metal");
    (!bare).then(|| if XEN.contains(&machine.family()) { "xen" } else { "nitro" })
}
