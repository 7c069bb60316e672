//! Warnings that a spot machine is to go, through an EventBridge rule and an SQS queue of the installation's own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use lowtide_cloud::ChangeSignal;
use lowtide_model::{InstallationId, Machine, MachineId, Time};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::watch, task::JoinHandle};

use super::{Known, tags};
use crate::{
    aws::{
        client::{
            Client,
            Scope::Notices as Ours,
            service::{EVENTS, SQS},
        },
        market::NOTICE,
    },
    call::Failure,
    operations,
};

operations! {
    CREATE_QUEUE = SQS.write("CreateQueue").needs(&["sqs:CreateQueue", "sqs:TagQueue"]).within(Ours);
    GET_QUEUE_URL = SQS.read("GetQueueUrl").within(Ours);
    GET_ATTRIBUTES = SQS.read("GetQueueAttributes").within(Ours);
    SET_ATTRIBUTES = SQS.write("SetQueueAttributes").within(Ours);
    RECEIVE = SQS.read("ReceiveMessage").within(Ours);
    DELETE_MESSAGES = SQS.write("DeleteMessageBatch").needs(&["sqs:DeleteMessage"]).within(Ours);
    DELETE_QUEUE = SQS.write("DeleteQueue").within(Ours);
    PUT_RULE = EVENTS.write("PutRule").within(Ours);
    PUT_TARGETS = EVENTS.write("PutTargets").within(Ours);
    REMOVE_TARGETS = EVENTS.write("RemoveTargets").within(Ours);
    DELETE_RULE = EVENTS.write("DeleteRule").within(Ours);
}

const INTERRUPTION: &str = "EC2 Spot Instance Interruption Warning";
const REBALANCE: &str = "EC2 Instance Rebalance Recommendation";
const STATE_CHANGE: &str = "EC2 Instance State-change Notification";
const TARGET: &str = "queue";
/// The planner remembers a warning that it has seen, so this only has to outlast failing listings.
const REMEMBERED: Duration = Duration::from_secs(1800);

/// What the queue and the rule are called.
pub fn name(installation: &InstallationId) -> String {
    format!("lowtide-{installation}")
}

pub struct Notices {
    inbox: Arc<Inbox>,
    enabled: bool,
    listener: Mutex<Option<JoinHandle<()>>>,
}

struct Inbox {
    client: Client,
    known: Known,
    changes: ChangeSignal,
    retry: Duration,
    warnings: Mutex<HashMap<MachineId, Warning>>,
    health: watch::Sender<Option<Result<(), Failure>>>,
}

#[derive(Clone, Copy)]
struct Warning {
    heard_at: Time,
    reclaim_at: Option<Time>,
    hint: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Message {
    detail_type: String,
    time: Time,
    detail: Detail,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Detail {
    instance_id: MachineId,
}

impl Notices {
    pub(super) fn new(
        client: Client,
        known: Known,
        changes: ChangeSignal,
        enabled: bool,
        retry: Duration,
    ) -> Self {
        let (warnings, health) = Default::default();
        let inbox = Arc::new(Inbox { client, known, changes, retry, warnings, health });
        Self { inbox, enabled, listener: Mutex::default() }
    }

    /// Starts listening unless that has been done, and returns whether the queue works.
    pub(super) fn listen(&self, installation: &InstallationId) -> bool {
        if self.enabled {
            let start = || tokio::spawn(self.inbox.clone().keep_listening(installation.clone()));
            self.listener.lock().get_or_insert_with(start);
        }
        matches!(*self.inbox.health.borrow(), Some(Ok(())))
    }

    /// Nothing unless it listens.
    pub(in crate::aws) async fn health(&self) -> Option<Result<(), Failure>> {
        self.listener.lock().as_ref().filter(|listener| !listener.is_finished())?;
        let mut health = self.inbox.health.subscribe();
        health.wait_for(Option::is_some).await.ok()?.clone()
    }

    /// Takes in a notice that was found by looking.
    pub(super) fn note(&self, id: MachineId, given_at: Time) {
        self.inbox.warn(id, Some(given_at + NOTICE));
    }

    pub(super) fn under_notice(&self) -> Vec<MachineId> {
        let warnings = self.inbox.warnings.lock();
        warnings.iter().filter(|(_, it)| it.reclaim_at.is_some()).map(|it| it.0.clone()).collect()
    }

    pub(super) fn mark(&self, machine: &mut Machine) {
        if let Some(warning) = self.inbox.warnings.lock().get(&machine.id) {
            (machine.reclaim_at, machine.rebalance_hint) = (warning.reclaim_at, warning.hint);
        }
    }

    pub(in crate::aws) async fn take_down(
        &self,
        installation: &InstallationId,
    ) -> Result<(), Failure> {
        if !self.enabled {
            return Ok(());
        }
        // A set-up that is cut short might still create what is about to be removed.
        self.health().await;
        self.listener.lock().iter().for_each(JoinHandle::abort);
        let (client, name) = (&self.inbox.client, name(installation));
        let unless_gone = |outcome: Result<_, Failure>| match outcome {
            Err(it) if it.is("ResourceNotFoundException") || it.is("QueueDoesNotExist") => Ok(None),
            outcome => outcome.map(Some),
        };
        unless_gone(client.call(&REMOVE_TARGETS, json!({"Rule": name, "Ids": [TARGET]})).await)?;
        unless_gone(client.call(&DELETE_RULE, json!({"Name": name})).await)?;
        if let Some(queue) =
            unless_gone(client.call(&GET_QUEUE_URL, json!({"QueueName": name})).await)?
        {
            unless_gone(
                client.call(&DELETE_QUEUE, json!({"QueueUrl": queue.str("QueueUrl")})).await,
            )?;
        }
        Ok(())
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        self.listener.get_mut().iter().for_each(JoinHandle::abort);
    }
}

impl Inbox {
    async fn keep_listening(self: Arc<Self>, installation: InstallationId) {
        loop {
            let Err(failure) = self.listen(&installation).await;
            if self.health.send_replace(Some(Err(failure.clone()))) != Some(Err(failure.clone())) {
                let region = self.client.region();
                tracing::warn!(region, %failure, "notices cannot be received, so they are looked for");
            }
            tokio::time::sleep(self.retry).await;
        }
    }

    async fn listen(
        &self,
        installation: &InstallationId,
    ) -> Result<std::convert::Infallible, Failure> {
        let url = self.set_up(installation).await?;
        // The first poll only shows that the queue can be read.
        let mut wait = 0;
        loop {
            let input =
                json!({"QueueUrl": url, "MaxNumberOfMessages": 10, "WaitTimeSeconds": wait});
            let reply = self.client.call(&RECEIVE, input).await?;
            self.health.send_replace(Some(Ok(())));
            wait = 20;
            let mut entries = Vec::new();
            for message in reply.items("Messages") {
                self.take(installation, message.str("Body").unwrap_or_default());
                entries.push(json!({"Id": entries.len().to_string(), "ReceiptHandle": message.str("ReceiptHandle")}));
            }
            if !entries.is_empty() {
                self.client
                    .call(&DELETE_MESSAGES, json!({"QueueUrl": url, "Entries": entries}))
                    .await?;
            }
        }
    }

    /// Safe to repeat. Returns the queue's URL.
    async fn set_up(&self, installation: &InstallationId) -> Result<String, Failure> {
        let (client, name) = (&self.client, name(installation));
        let input = json!({"QueueName": name, "tags": {tags::INSTALLATION: installation}});
        let url: String = client.call(&CREATE_QUEUE, input).await?.required("QueueUrl")?;
        let input = json!({"QueueUrl": url, "AttributeNames": ["QueueArn"]});
        let queue: String =
            client.call(&GET_ATTRIBUTES, input).await?.required("Attributes/QueueArn")?;
        let pattern =
            json!({"source": ["aws.ec2"], "detail-type": [INTERRUPTION, REBALANCE, STATE_CHANGE]});
        let input = json!({"Name": name, "EventPattern": pattern.to_string(), "State": "ENABLED"});
        let rule: String = client.call(&PUT_RULE, input).await?.required("RuleArn")?;
        let policy = json!({"Version": "2012-10-17", "Statement": [{
            "Effect": "Allow",
            "Principal": {"Service": "events.amazonaws.com"},
            "Action": "sqs:SendMessage",
            "Resource": queue,
            "Condition": {"ArnEquals": {"aws:SourceArn": rule}},
        }]});
        let attributes = json!({"Policy": policy.to_string(), "MessageRetentionPeriod": "300"});
        client.call(&SET_ATTRIBUTES, json!({"QueueUrl": url, "Attributes": attributes})).await?;
        let input = json!({"Rule": name, "Targets": [{"Id": TARGET, "Arn": queue}]});
        match client.call(&PUT_TARGETS, input).await?.str("FailedEntries/item/ErrorCode") {
            Some(code) => {
                Err(Failure::rejected(format!("PutTargets: {}", crate::call::excerpt(code))))
            }
            None => Ok(url),
        }
    }

    /// The rule passes on events of the whole account, and only those of our machines are worth a listing.
    fn take(&self, installation: &InstallationId, body: &str) {
        let Ok(Message { detail_type, time, detail }) = serde_json::from_str(body) else { return };
        match &*detail_type {
            INTERRUPTION => self.warn(detail.instance_id.clone(), Some(time + NOTICE)),
            REBALANCE => self.warn(detail.instance_id.clone(), None),
            _ => {}
        }
        if self.known.machine(installation, &detail.instance_id).is_some() {
            self.changes.raise();
        }
    }

    /// Without a time, it is a hint.
    fn warn(&self, id: MachineId, reclaim_at: Option<Time>) {
        let (mut warnings, heard_at) = (self.warnings.lock(), Time::now());
        warnings.retain(|_, warning| heard_at.since(warning.heard_at) < REMEMBERED);
        let warning = warnings.entry(id).or_insert(Warning { heard_at, reclaim_at, hint: false });
        let hint = warning.hint || reclaim_at.is_none();
        *warning = Warning { heard_at, reclaim_at: warning.reclaim_at.or(reclaim_at), hint };
    }
}
