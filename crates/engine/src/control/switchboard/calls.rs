//! The calls for an appliance, and taking in how they ended.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use lowtide_cloud::{CallError, Outcome};
use lowtide_model::{Appliance, CloudName, Market, ResourceId, Time};
use lowtide_plan::power::{Call, Sighting};

use super::Switchboard;
use crate::{
    Engine, Job, Purpose,
    control::{Sight, job::Finding},
    probe::Checkup,
};

const PRICES_KEPT: Duration = Duration::from_hours(1);

pub enum News {
    Looked(Box<(Appliance, Sighting)>),
    Switched(Outcome<()>),
    Priced(Outcome<Arc<Market>>),
    Probed(Checkup, Result<(), String>),
}

impl Engine {
    pub(super) fn call_power(
        &self,
        board: &mut Switchboard,
        id: &ResourceId,
        appliance: Appliance,
        call: Call,
        now: Time,
    ) -> Option<Job> {
        let switched = board.rules.get_mut(id)?;
        let link = board.links.get(&appliance.account);
        let Some((link, connector)) = link.zip(self.0.setup.connector.as_ref()) else {
            let units = Err(format!("no cloud is linked as {:?}", appliance.account));
            switched.sighting = Some((appliance, Sighting { began: now, units }));
            board.agenda.set(id, now);
            return None;
        };
        let name = CloudName::linked(&link.name, &appliance.region);
        let sight = board.clouds.entry(name.clone()).or_insert_with(|| Sight {
            link: Some(link.clone()),
            ..Sight::new(name, connector.connect(link, &appliance.region))
        });

        switched.busy = true;
        let unable = || CallError::rejected("this cloud cannot start and stop things");
        let power = sight.cloud.power.clone().ok_or_else(unable);
        let (id, subject) = (id.clone(), appliance.subject.clone());
        Some(match call {
            Call::Look => {
                let locate = !switched.rule.routes.is_empty();
                let call = async move { power?.look(&subject, locate).await };
                self.call(sight, Purpose::List, call, move |_, units| {
                    let sighting =
                        Sighting { began: now, units: units.map_err(|it| it.to_string()) };
                    Finding::Powered(id, News::Looked(Box::new((appliance, sighting))))
                })
            }
            Call::Switch(to, units) => {
                switched.sighting = None;
                let call = async move {
                    let power = power?;
                    let each = units.iter().map(|unit| power.switch(&subject, unit, to));
                    join_all(each).await.into_iter().collect()
                };
                self.call(sight, Purpose::Switch, call, |_, it| {
                    Finding::Powered(id, News::Switched(it))
                })
            }
        })
    }

    /// Prices are a call of their own, so that no wake waits for them.
    pub(super) fn price_appliance(
        &self,
        board: &mut Switchboard,
        id: &ResourceId,
        now: Time,
    ) -> Option<Job> {
        let switched = board.rules.get_mut(id)?;
        let (appliance, sighting) = switched.sighting.as_ref()?;
        let has_prices = sighting.units.iter().flatten().any(|unit| !unit.machines.is_empty());
        if !has_prices || switched.priced_at.is_some_and(|at| now.since(at) < PRICES_KEPT) {
            return None;
        }
        let link = board.links.get(&appliance.account)?;
        let sight = board.clouds.get(&CloudName::linked(&link.name, &appliance.region))?;
        switched.priced_at = Some(now);
        let (prices, id) = (sight.cloud.prices.clone(), id.clone());
        let finding = |_, market| Finding::Powered(id, News::Priced(market));
        Some(self.call(sight, Purpose::Price, async move { prices.market().await }, finding))
    }
}

impl Switchboard {
    /// Returns whether the rule is due.
    pub(in crate::control) fn take(&mut self, id: &ResourceId, news: News, now: Time) -> bool {
        let Some(switched) = self.rules.get_mut(id) else { return false };
        match news {
            News::Looked(look) => (switched.sighting, switched.busy) = (Some(*look), false),
            News::Switched(outcome) => {
                (switched.outcome, switched.busy) =
                    (Some(outcome.map_err(|it| it.to_string())), false);
            }
            News::Priced(market) => switched.market = market.ok().or(switched.market.take()),
            News::Probed(checkup, result) => {
                switched.checkups.take_result(&checkup, result, now);
            }
        }
        self.agenda.set(id, now);
        true
    }
}
