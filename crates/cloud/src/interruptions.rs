//! Taking spot capacity away on purpose, to see a fleet cope.

use std::{collections::BTreeMap, fmt, time::Duration};

use async_trait::async_trait;
use lowtide_model::{
    InstallationId, Lifecycle, Machine, MachineId, MachineState, Market, Pool, RefusalKind, Time,
    Zone,
};

use crate::{CallError, LaunchRequest, Outcome};

#[async_trait]
pub trait Interruptions: Send + Sync {
    /// Strikes the installation's live spot machines within the scope, and returns them.
    ///
    /// A scope that names something unknown, or one machine that cannot be struck, is refused.
    async fn interrupt(
        &self,
        installation: &InstallationId,
        interruption: &Interruption,
    ) -> Outcome<Vec<MachineId>>;

    /// Ends every outage. Notices that were given stand.
    async fn restore(&self) -> Outcome<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interruption {
    pub scope: Scope,
    pub blow: Blow,
    /// How long the zone, the pool or the machine's pool then refuses spot launches. Zero for no outage.
    pub outage: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Machine(MachineId),
    Pool(Pool),
    Zone(Zone),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    /// The cloud's usual warning, and then the machine is taken back.
    Notice,
    /// The same, with a warning of this length.
    NoticeOf(Duration),
    /// The machine is taken back at once.
    Loss,
    /// A rebalance hint; the machine runs on.
    Hint,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine(id) => write!(f, "machine {id}"),
            Self::Pool(pool) => write!(f, "pool {pool}"),
            Self::Zone(zone) => write!(f, "zone {zone}"),
        }
    }
}

/// The pools that are out of spot capacity, for clouds that play interruptions out themselves.
#[derive(Debug, Default)]
pub struct Outages(BTreeMap<Pool, Time>);

impl Outages {
    /// Starts the interruption's outage, and picks its victims from one installation's `machines`.
    pub fn begin<'a>(
        &mut self,
        interruption: &Interruption,
        market: &Market,
        machines: impl Iterator<Item = &'a Machine>,
        now: Time,
    ) -> Outcome<Vec<MachineId>> {
        let scope = &interruption.scope;
        let covers = |pool: &Pool| match scope {
            Scope::Machine(_) => false,
            Scope::Pool(named) => pool == named,
            Scope::Zone(zone) => pool.zone == *zone,
        };
        let mut pools: Vec<_> =
            market.offers().iter().map(|offer| &offer.pool).filter(|pool| covers(pool)).collect();
        let mut victims = Vec::new();
        for machine in machines {
            let immunity = immunity(machine);
            if matches!(scope, Scope::Machine(id) if *id == machine.id) {
                if let Some(reason) = immunity {
                    return Err(CallError::rejected(format!("{scope} {reason}")));
                }
                pools.push(&machine.pool);
            } else if immunity.is_some() || !covers(&machine.pool) {
                continue;
            }
            victims.push(machine.id.clone());
        }
        if pools.is_empty() {
            return Err(CallError::rejected(format!("there is no {scope}")));
        }
        if !interruption.outage.is_zero() {
            for pool in pools {
                let until = self.0.entry(pool.clone()).or_default();
                *until = (*until).max(now + interruption.outage);
            }
        }
        Ok(victims)
    }

    /// Refuses a spot launch in a pool that is out.
    pub fn admit(&self, request: &LaunchRequest, now: Time) -> Outcome<()> {
        let out = self.0.get(&request.pool).is_some_and(|until| now < *until);
        if out && request.lifecycle == Lifecycle::Spot {
            let message = format!("no spot capacity for {}", request.pool);
            return Err(CallError::refused(RefusalKind::NoCapacity, message));
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

fn immunity(machine: &Machine) -> Option<&'static str> {
    match (&machine.state, machine.lifecycle) {
        (MachineState::Ended(_), _) => Some("has already ended"),
        (_, Lifecycle::OnDemand) => Some("is on-demand, and only spot machines are interrupted"),
        (_, Lifecycle::Spot) => None,
    }
}
