//! The policies that the SkyServe paper (EuroSys 2025) compares, written from its description.
//!
//! They treat each pool as a zone, ignore prices and the fleet's strategy, and replace a machine once it has a notice.

use lowtide_model::Lifecycle;
use rand::{
    SeedableRng,
    seq::{IndexedRandom, SliceRandom},
};
use rand_chacha::ChaCha8Rng;

use crate::{Run, Simulation, cloud::Cloud};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    /// Launches in the pool with the fewest machines, and never falls back.
    EvenSpread,
    /// Each launch tries the next pool, and never falls back.
    RoundRobin,
    /// Keeps one spare in pools that were not lately lost, and covers what is not ready with on-demand.
    SpotHedge,
}

impl Baseline {
    pub const ALL: [Self; 3] = [Self::SpotHedge, Self::RoundRobin, Self::EvenSpread];

    pub fn name(self) -> &'static str {
        match self {
            Self::EvenSpread => "even_spread",
            Self::RoundRobin => "round_robin",
            Self::SpotHedge => "spothedge",
        }
    }
}

struct Player<'a> {
    simulation: &'a Simulation,
    cloud: Cloud<'a>,
    rng: ChaCha8Rng,
    /// The spot pools, in the order that breaks ties.
    pools: Vec<usize>,
    /// Those that SpotHedge has not lately lost.
    trusted: Vec<usize>,
    turn: usize,
}

impl Simulation {
    /// `seed` settles the policy's own random choices.
    pub fn baseline(&self, baseline: Baseline, seed: u64) -> Run {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut pools = self.allowed(Lifecycle::Spot);
        pools.shuffle(&mut rng);
        let mut player = Player {
            simulation: self,
            cloud: Cloud::new(self),
            rng,
            trusted: pools.clone(),
            pools,
            turn: 0,
        };
        let hedges = baseline == Baseline::SpotHedge;
        let wanted = self.target + u32::from(hedges);
        let mut was_ready = 0;
        while !player.cloud.is_over() {
            let mut at_rest = player.launch_spot(baseline, wanted);
            if hedges {
                player.hold_on_demand(self.target.min(wanted.saturating_sub(was_ready)));
                let ready = player.units(Lifecycle::Spot, |cloud, id| cloud.is_ready(id));
                at_rest &= ready == was_ready;
                was_ready = ready;
            }
            let now = player.cloud.now;
            for lost in player.cloud.advance((!at_rest).then_some(now)) {
                player.distrust(player.cloud.rental(lost).pool);
            }
        }
        player.cloud.run
    }
}

impl Player<'_> {
    /// The machines of one lifecycle that have had no notice.
    fn staying(&self, lifecycle: Lifecycle) -> impl DoubleEndedIterator<Item = usize> {
        self.cloud.live.iter().copied().filter(move |&id| {
            let rental = self.cloud.rental(id);
            rental.lifecycle == lifecycle && rental.reclaim_at.is_none()
        })
    }

    fn weight(&self, id: usize) -> u32 {
        self.simulation.weights[self.cloud.rental(id).pool]
    }

    fn units(&self, lifecycle: Lifecycle, counts: fn(&Cloud, usize) -> bool) -> u32 {
        self.staying(lifecycle)
            .filter(|&id| counts(&self.cloud, id))
            .map(|id| self.weight(id))
            .sum()
    }

    /// Makes one try for each missing machine. Returns whether all of them succeeded.
    fn launch_spot(&mut self, baseline: Baseline, wanted: u32) -> bool {
        let mut missing = wanted.saturating_sub(self.units(Lifecycle::Spot, |_, _| true));
        let mut placed = vec![0; self.simulation.pools()];
        self.staying(Lifecycle::Spot).for_each(|id| placed[self.cloud.rental(id).pool] += 1);
        let mut all_succeeded = true;
        while missing > 0 {
            let Some(pool) = self.pick(baseline, &placed) else { break };
            missing = missing.saturating_sub(self.simulation.weights[pool]);
            let succeeded = self.cloud.launch(pool, Lifecycle::Spot).is_some();
            // An even spread keeps each machine's place for it.
            placed[pool] += u32::from(succeeded || baseline == Baseline::EvenSpread);
            if !succeeded {
                all_succeeded = false;
                self.distrust(pool);
            }
        }
        all_succeeded
    }

    fn pick(&mut self, baseline: Baseline, placed: &[u32]) -> Option<usize> {
        match baseline {
            Baseline::EvenSpread => self.pools.iter().copied().min_by_key(|&pool| placed[pool]),
            Baseline::RoundRobin => {
                self.turn = (self.turn + 1).checked_rem(self.pools.len())?;
                Some(self.pools[self.turn])
            }
            Baseline::SpotHedge => {
                let unused: Vec<usize> =
                    self.trusted.iter().copied().filter(|&pool| placed[pool] == 0).collect();
                if unused.is_empty() { &self.trusted } else { &unused }
                    .choose(&mut self.rng)
                    .copied()
            }
        }
    }

    fn distrust(&mut self, pool: usize) {
        self.trusted.retain(|&other| other != pool);
        if self.trusted.len() <= self.pools.len().saturating_sub(3).min(1) {
            self.trusted.clone_from(&self.pools);
        }
    }

    fn hold_on_demand(&mut self, wanted: u32) {
        let mut held = self.units(Lifecycle::OnDemand, |_, _| true);
        if held < wanted {
            let Some(pool) = self.simulation.cheapest_on_demand(self.cloud.now) else { return };
            for _ in 0..(wanted - held).div_ceil(self.simulation.weights[pool]) {
                self.cloud.launch(pool, Lifecycle::OnDemand);
            }
            return;
        }
        for id in self.staying(Lifecycle::OnDemand).rev().collect::<Vec<_>>() {
            if held >= wanted + self.weight(id) {
                held -= self.weight(id);
                self.cloud.terminate(id);
            }
        }
    }
}
