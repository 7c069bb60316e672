//! Machines on EC2.

mod instance;
mod launch;
mod request;
mod site;
pub mod tags;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use lowtide_cloud::{CallError, ChangeSignal, Changes, LaunchRequest, Listing, Machines, Outcome};
use lowtide_model::{InstallationId, Machine, MachineId, MemberId, Time};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use instance::Instance;

use super::{
    client::{Client, service::EC2},
    market::{LiveMarket, PACE},
};
use crate::{call::Paged, operations};

operations! {
    pub DESCRIBE_IMAGES = EC2.read("DescribeImages");
    pub DESCRIBE_INSTANCES = EC2.read("DescribeInstances").paged("NextToken", "nextToken");
    pub DESCRIBE_SUBNETS = EC2.read("DescribeSubnets");
    pub RUN_INSTANCES =
        EC2.write("RunInstances").needs(&["ec2:RunInstances", "ec2:CreateTags"]).limited(5, 2);
    pub TERMINATE_INSTANCES = EC2.write("TerminateInstances");
}

const LIST_INTERVAL: Duration = Duration::from_secs(15);
const NO_SUCH_INSTANCE: [&str; 2] = ["InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed"];

pub struct Ec2 {
    client: Client,
    market: Arc<LiveMarket>,
    sites: site::Sites,
    /// What launches and listings have shown. EC2 honours a token only within one zone.
    known: Mutex<HashMap<InstallationId, HashMap<MemberId, Instance>>>,
    changes: ChangeSignal,
}

/// One entry of a `Filter` list.
pub fn filter(name: &str, values: &[&str]) -> Value {
    json!({"Name": name, "Value": values})
}

impl Ec2 {
    pub(super) fn new(client: Client, market: Arc<LiveMarket>) -> Self {
        let sites = site::Sites::new(client.clone());
        Self { client, market, sites, known: Mutex::default(), changes: ChangeSignal::default() }
    }

    /// The instances that pass all of `filters`, whoever owns them.
    pub async fn describe(&self, filters: &[Value]) -> Paged<Instance> {
        let input = json!({"Filter": filters, "MaxResults": 1000});
        let reservations = self.client.list(&DESCRIBE_INSTANCES, input, "reservationSet", |it| {
            it.items("instancesSet").map(Instance::read).collect::<Result<Vec<_>, _>>()
        });
        let Paged { items, failure } = reservations.await;
        Paged { items: items.into_iter().flatten().collect(), failure }
    }

    fn remember(&self, instance: &Instance) {
        let owner = &instance.machine.owner;
        let mut known = self.known.lock();
        let members = known.entry(owner.installation.clone()).or_default();
        members.insert(owner.member.clone(), instance.clone());
    }

    fn known(&self, installation: &InstallationId, id: &MachineId) -> Option<Machine> {
        let known = self.known.lock();
        let mut machines = known.get(installation)?.values().map(|instance| &instance.machine);
        machines.find(|machine| machine.id == *id).cloned()
    }
}

#[async_trait]
impl Machines for Ec2 {
    async fn launch(&self, request: &LaunchRequest) -> Outcome<Machine> {
        self.launch_once(request).await
    }

    async fn terminate(&self, installation: &InstallationId, id: &MachineId) -> Outcome<()> {
        let machine = match self.known(installation, id) {
            Some(machine) => machine,
            None => {
                let found = self.describe(&[filter("instance-id", &[id.as_str()])]).await;
                match found.complete()?.into_iter().find(|it| it.machine.id == *id) {
                    Some(instance) => instance.machine,
                    None => return Ok(()),
                }
            }
        };
        if machine.owner.installation != *installation {
            return Err(CallError::foreign(id));
        }
        match self.client.call(&TERMINATE_INSTANCES, json!({"InstanceId": [id]})).await {
            Ok(_) => Ok(()),
            Err(failure) if !NO_SUCH_INSTANCE.contains(&&*failure.code) => Err(failure.into()),
            Err(_) if Time::now().since(machine.launched_at) > PACE.visibility_lag => Ok(()),
            Err(_) => Err(CallError::Unknown(format!("EC2 does not know of {id} yet"))),
        }
    }

    async fn list(&self, installation: &InstallationId) -> Outcome<Listing> {
        let started_at = Time::now();
        let Paged { mut items, failure } = self.describe(&[tags::of(installation)]).await;
        let complete = failure.is_none();
        if let Some(failure) = failure {
            if items.is_empty() {
                return Err(failure.into());
            }
            tracing::warn!(region = self.client.region(), %failure, "a listing is incomplete");
        }
        items.retain(|instance| instance.machine.owner.installation == *installation);
        if complete && let Some(members) = self.known.lock().get_mut(installation) {
            members.retain(|_, it| started_at.since(it.machine.launched_at) <= PACE.visibility_lag);
        }
        items.iter().for_each(|instance| self.remember(instance));
        let machines = items.into_iter().map(|instance| instance.machine).collect();
        Ok(Listing { started_at, complete, machines })
    }

    fn changes(&self) -> Changes {
        self.changes.subscribe()
    }

    fn list_interval(&self) -> Duration {
        LIST_INTERVAL
    }
}
