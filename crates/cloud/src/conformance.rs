//! What every driver must do. Its tests call [`check`], which panics at the first broken promise.

use std::{collections::HashSet, time::Duration};

use lowtide_model::{
    EndCause, InstallationId, Launch, Lifecycle, Machine, MachineId, MachineState, Market, Owner,
    Pool, RefusalKind,
};

use crate::{Blow, Cloud, Interruption, Interruptions, LaunchRequest, Outcome, Scope};

const POLLS: u32 = 2000;
const OUTAGE: Duration = Duration::from_secs(86_400);

/// Runs the suite against a cloud that has no faults and sells spot machines in two zones or more.
///
/// `pause` lets some of the cloud's time pass, on whatever clock it follows. No machine is left alive.
pub async fn check(cloud: &Cloud, pause: impl AsyncFn(Duration)) {
    check_with(cloud, Launch::default(), pause).await;
}

/// As [`check`], for a cloud that needs launch settings, such as an image.
pub async fn check_with(cloud: &Cloud, launch: Launch, pause: impl AsyncFn(Duration)) {
    let market = cloud.prices.market().await.expect("a market");
    let suite = Suite { cloud, market: &market, launch, pause };
    suite.a_machine_runs_until_it_is_terminated().await;
    suite.a_token_launches_once().await;
    suite.installations_are_kept_apart().await;
    suite.a_refusal_leaves_the_token_unused().await;
    if let Some(interruptions) = cloud.interruptions.as_deref() {
        suite.a_hint_then_a_notice_then_the_end(interruptions).await;
        suite.a_zone_is_lost_and_restored(interruptions).await;
    }
}

/// A request with no user data, for tests.
pub fn request(
    installation: &str,
    member: &str,
    pool: &Pool,
    lifecycle: Lifecycle,
) -> LaunchRequest {
    let owner =
        Owner { installation: installation.into(), fleet: "fleet".into(), member: member.into() };
    LaunchRequest { owner, pool: pool.clone(), lifecycle, launch: Launch::default() }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Outcome<T>, kind: RefusalKind) {
    assert_eq!(outcome.expect_err("a refusal").refusal_kind(), Some(kind));
}

struct Suite<'a, P> {
    cloud: &'a Cloud,
    market: &'a Market,
    launch: Launch,
    pause: P,
}

impl<P: AsyncFn(Duration)> Suite<'_, P> {
    async fn a_machine_runs_until_it_is_terminated(&self) {
        let mut addresses = HashSet::new();
        let mut machines = Vec::new();
        for (member, lifecycle) in [("a", Lifecycle::Spot), ("b", Lifecycle::OnDemand)] {
            let request = self.request("lifetime", member, self.pools()[0], lifecycle);
            let machine = self.running(&request).await;
            assert_eq!((&machine.owner, &machine.pool), (&request.owner, &request.pool));
            assert_eq!(machine.lifecycle, lifecycle);
            assert_eq!((machine.reclaim_at, machine.rebalance_hint), (None, false));
            assert!(addresses.insert(machine.address.expect("a running machine's address")));
            machines.push(machine);
        }
        let installation = &machines[0].owner.installation;
        let listing = self.cloud.machines.list(installation).await.expect("a listing");
        assert!(listing.complete);
        assert!(machines.iter().all(|machine| machine.launched_at <= listing.started_at));

        self.terminate(&machines[0]).await;
        self.terminate(&machines[0]).await;
        self.assert_untouched(&machines[1]).await;
        self.terminate(&machines[1]).await;
        let unheard_of =
            self.cloud.machines.terminate(installation, &"no-such-machine".into()).await;
        unheard_of.expect("what is gone is terminated");
    }

    async fn a_token_launches_once(&self) {
        let [pool, other_pool] = self.pools();
        let first = self.request("tokens", "a", pool, Lifecycle::Spot);
        let changed = self.request("tokens", "a", other_pool, Lifecycle::OnDemand);
        let (one, two) = tokio::join!(self.launch(&first), self.launch(&first));
        assert_eq!(one.id, two.id);
        assert_eq!(self.launch(&changed).await.id, one.id);
        self.terminate(&one).await;
        assert_eq!(self.launch(&first).await.id, one.id, "a token outlives its machine");
        assert_eq!(self.listed_ids(&first.owner.installation).await, [one.id]);
    }

    async fn installations_are_kept_apart(&self) {
        let pool = self.pools()[0];
        let ours = self.running(&self.request("ours", "a", pool, Lifecycle::Spot)).await;
        let theirs = self.running(&self.request("theirs", "a", pool, Lifecycle::Spot)).await;
        let us = &ours.owner.installation;
        assert_ne!(ours.id, theirs.id);
        assert_eq!(self.listed_ids(us).await, std::slice::from_ref(&ours.id));
        assert_eq!(self.listed_ids(&"nobody".into()).await, []);
        assert_refused(self.cloud.machines.terminate(us, &theirs.id).await, RefusalKind::Rejected);
        self.terminate(&ours).await;
        if let Some(interruptions) = &self.cloud.interruptions {
            let by_name = strike(Scope::Machine(theirs.id.clone()), Blow::Loss);
            assert_refused(interruptions.interrupt(us, &by_name).await, RefusalKind::Rejected);
            let by_pool = strike(Scope::Pool(pool.clone()), Blow::Loss);
            assert_eq!(interruptions.interrupt(us, &by_pool).await, Ok(vec![]));
        }
        self.assert_untouched(&theirs).await;
        self.terminate(&theirs).await;
    }

    async fn a_refusal_leaves_the_token_unused(&self) {
        let sold = self.request("refusals", "a", self.pools()[0], Lifecycle::Spot);
        let pool = Pool::new(sold.pool.zone.as_str(), "no-such-type");
        let unsold = LaunchRequest { pool, ..sold.clone() };
        assert_refused(self.cloud.machines.launch(&unsold).await, RefusalKind::Rejected);
        self.terminate(&self.running(&sold).await).await;
    }

    async fn a_hint_then_a_notice_then_the_end(&self, interruptions: &dyn Interruptions) {
        let request = self.request("notices", "a", self.pools()[0], Lifecycle::Spot);
        let machine = self.running(&request).await;
        let hit = async |blow| {
            let interruption = strike(Scope::Machine(machine.id.clone()), blow);
            interruptions.interrupt(&machine.owner.installation, &interruption).await
        };
        assert_eq!(hit(Blow::Hint).await, Ok(vec![machine.id.clone()]));
        let hinted = self.until(&machine, |it| it.rebalance_hint).await;
        assert_eq!((hinted.state, hinted.reclaim_at), (MachineState::Running, None));

        let mut changes = self.cloud.machines.changes();
        hit(Blow::Notice).await.expect("a notice");
        let noticed = self.until(&machine, |it| it.reclaim_at.is_some()).await;
        assert!(changes.take(), "a notice is signalled");
        assert!(noticed.reclaim_at >= Some(machine.launched_at + self.market.pace.notice));

        self.until_ended(&machine, EndCause::Reclaimed).await;
        let listing = self.cloud.machines.list(&machine.owner.installation).await;
        assert!(Some(listing.expect("a listing").started_at) >= noticed.reclaim_at);
        assert_refused(hit(Blow::Notice).await, RefusalKind::Rejected);
    }

    async fn a_zone_is_lost_and_restored(&self, interruptions: &dyn Interruptions) {
        let [pool, elsewhere] = self.pools();
        let ask = |member, pool, lifecycle| self.request("zones", member, pool, lifecycle);
        let victim = self.running(&ask("a", pool, Lifecycle::Spot)).await;
        let on_demand = self.running(&ask("b", pool, Lifecycle::OnDemand)).await;
        let bystander = self.running(&ask("c", elsewhere, Lifecycle::Spot)).await;
        let us = &victim.owner.installation;
        for scope in [Scope::Zone("no-such-zone".into()), Scope::Machine(on_demand.id.clone())] {
            let outcome = interruptions.interrupt(us, &strike(scope, Blow::Loss)).await;
            assert_refused(outcome, RefusalKind::Rejected);
        }

        let scope = Scope::Zone(pool.zone.clone());
        let loss = Interruption { scope, blow: Blow::Loss, outage: OUTAGE };
        assert_eq!(interruptions.interrupt(us, &loss).await, Ok(vec![victim.id.clone()]));
        assert_eq!(self.until_ended(&victim, EndCause::Reclaimed).await.reclaim_at, None);
        self.assert_untouched(&on_demand).await;
        self.assert_untouched(&bystander).await;

        let spot = ask("d", pool, Lifecycle::Spot);
        assert_refused(self.cloud.machines.launch(&spot).await, RefusalKind::NoCapacity);
        let fallback = self.launch(&ask("e", pool, Lifecycle::OnDemand)).await;
        let moved = self.launch(&ask("f", elsewhere, Lifecycle::Spot)).await;
        interruptions.restore().await.expect("a restored zone");
        for machine in [self.launch(&spot).await, on_demand, bystander, fallback, moved] {
            self.terminate(&machine).await;
        }
    }

    fn request(
        &self,
        installation: &str,
        member: &str,
        pool: &Pool,
        lifecycle: Lifecycle,
    ) -> LaunchRequest {
        LaunchRequest {
            launch: self.launch.clone(),
            ..request(installation, member, pool, lifecycle)
        }
    }

    /// Two spot pools in different zones.
    fn pools(&self) -> [&Pool; 2] {
        let spot = self.market.offers().iter().filter(|offer| offer.spot.is_some());
        let mut pools = spot.map(|offer| &offer.pool);
        let first = pools.next().expect("a spot pool");
        [first, pools.find(|pool| pool.zone != first.zone).expect("a second zone")]
    }

    async fn launch(&self, request: &LaunchRequest) -> Machine {
        self.cloud.machines.launch(request).await.expect("a launch")
    }

    async fn running(&self, request: &LaunchRequest) -> Machine {
        self.until(&self.launch(request).await, |it| it.state == MachineState::Running).await
    }

    async fn terminate(&self, machine: &Machine) {
        let outcome = self.cloud.machines.terminate(&machine.owner.installation, &machine.id).await;
        outcome.expect("a termination");
        self.until_ended(machine, EndCause::Terminated).await;
    }

    async fn assert_untouched(&self, machine: &Machine) {
        (self.pause)(self.market.pace.boot / 10).await;
        assert_eq!(self.until(machine, |_| true).await, *machine);
    }

    async fn listed(&self, installation: &InstallationId) -> Vec<Machine> {
        self.cloud.machines.list(installation).await.expect("a listing").machines
    }

    async fn listed_ids(&self, installation: &InstallationId) -> Vec<MachineId> {
        (self.pause)(self.market.pace.visibility_lag).await;
        self.listed(installation).await.into_iter().map(|machine| machine.id).collect()
    }

    async fn until_ended(&self, machine: &Machine, cause: EndCause) -> Machine {
        let ended = self.until(machine, |it| matches!(it.state, MachineState::Ended(_))).await;
        assert_eq!(ended.state, MachineState::Ended(cause));
        ended
    }

    async fn until(&self, machine: &Machine, condition: impl Fn(&Machine) -> bool) -> Machine {
        let mut last = None;
        for _ in 0..POLLS {
            let listed = self.listed(&machine.owner.installation).await;
            last = listed.into_iter().find(|listed| listed.id == machine.id);
            if let Some(found) = last.take_if(|found| condition(found)) {
                return found;
            }
            (self.pause)(self.market.pace.boot / 25).await;
        }
        panic!("{} never got there; last listed as {last:?}", machine.id)
    }
}

fn strike(scope: Scope, blow: Blow) -> Interruption {
    Interruption { scope, blow, outage: Duration::ZERO }
}
