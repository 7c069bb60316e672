//! A subscription's messages, one for each event.

use lowtide_model::{Recipient, Subscription};
use lowtide_plan::notify::fields;
use lowtide_store::{Error, StoredEvent};
use serde_json::json;

use super::{Message, courier::Courier};
use crate::{control::guarded, desired::Entry};

impl Courier {
    /// Returns whether there are more events to read.
    pub(super) async fn tell(
        &mut self,
        entry: &Entry,
        subscription: &Subscription,
    ) -> Result<bool, Error> {
        let (events, covered) = self.unread(Some(&subscription.fleet)).await?;
        for stored in events {
            let (progress, now) = (&self.mark.progress, self.engine.now());
            let is_news =
                progress.is_about(subscription.topic, &stored.event, stored.machine.as_ref());
            if !is_news {
                self.mark.progress.pass(stored.seq, &stored.event);
            } else if progress.gives_up_on(&stored.event, now) {
                self.given_up += 1;
                self.mark.progress.pass(stored.seq, &stored.event);
            } else if !self.is_wanted(entry) {
                return Ok(true);
            } else if let Err(cause) = self.send(entry, subscription, &stored).await {
                self.mark.progress.fail(cause, self.engine.now());
                return Ok(true);
            } else {
                self.mark.progress.forget_failures();
                self.mark.progress.pass(stored.seq, &stored.event);
                self.save(entry).await?;
            }
        }
        if let Some(covered) = covered {
            self.mark.progress.catch_up_to(covered);
        }
        Ok(covered.is_none())
    }

    async fn send(
        &self,
        entry: &Entry,
        subscription: &Subscription,
        stored: &StoredEvent,
    ) -> Result<(), String> {
        let fleet = self.engine.state().fleets.get(&subscription.fleet).map(|tended| {
            (tended.assignment.fleet.name.clone(), tended.assignment.fleet.cloud.clone())
        });
        let (name, cloud) = fleet.ok_or("its fleet cannot be run")?;
        let fields = fields(subscription, &name, &stored.event, stored.machine.as_ref());
        let message = Message {
            id: format!("{}-{}", entry.id(), stored.seq),
            subject: format!("lowtide: {} in {name}", subscription.topic_name),
            body: match subscription.recipient {
                Recipient::Mail { as_json: false, .. } => {
                    let flat = |text: &String| text.replace(char::is_control, " ");
                    fields
                        .iter()
                        .map(|(key, text)| format!("{}: {}\n", flat(key), flat(text)))
                        .collect()
                }
                _ => json!(fields).to_string(),
            },
        };
        match &subscription.recipient {
            Recipient::Webhook(url) => self.messenger.post(url, &message).await,
            Recipient::Mail { address, .. } => self.messenger.mail(address, &message).await,
            Recipient::Channel(channel) => {
                let (outlets, Message { id, subject, body }) = (self.outlets(&cloud)?, &message);
                guarded(outlets.publish(channel, id, subject, body))
                    .await
                    .map_err(|it| it.to_string())
            }
        }
    }
}
