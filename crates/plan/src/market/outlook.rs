//! Turns the history into expectations: how often a pool is lost, how deeply, with which others, and when to ask it
//! again.

use lowtide_model::{Lifecycle, Pool, Time};

use super::{
    History,
    record::{Record, Setback},
    tempo::Tempo,
};

/// A pool is judged by the fleet's other pools until it has about this much exposure of its own.
const PEER_WEIGHT: f64 = 3.0;
/// Losses added to those seen, against one unit of exposure.
const LOSS_PRIOR: f64 = 0.3;
/// The weight, in losses, of the assumption that a loss empties its pool.
const DEPTH_PRIOR: f64 = 0.5;
/// The share of losses that two pools are taken to have in common, before any is seen.
const SHARED_ACROSS_ZONES: f64 = 0.1;
const SHARED_WITHIN_A_ZONE: f64 = 0.25;
/// After this many pools have said no within a beat, no other is asked until the beat is over.
const MOST_REFUSALS_PER_BEAT: usize = 10;

pub(super) struct Outlook<'a> {
    pub history: &'a History,
    pub tempo: Tempo,
    now: Time,
    /// Losses for each unit of exposure, over all pools. Zero until something is lost.
    frailty: f64,
    asking_resumes_at: Option<Time>,
}

impl<'a> Outlook<'a> {
    pub fn new(history: &'a History, now: Time, tempo: Tempo) -> Self {
        let records = || history.records.iter();
        let losses: f64 = records().map(|record| f64::from(record.losses)).sum();
        let frailty = if losses > 0.0 {
            (losses + LOSS_PRIOR) / (records().map(|r| r.exposure(now, tempo)).sum::<f64>() + 1.0)
        } else {
            0.0
        };
        let recent_refusals = || {
            let ends = records().filter_map(|record| Some(record.setback?.last + tempo.beats(1)));
            ends.filter(|&end| end > now)
        };
        let asking_resumes_at = (recent_refusals().count() >= MOST_REFUSALS_PER_BEAT)
            .then(|| recent_refusals().min())
            .flatten();
        Self { history, tempo, now, frailty, asking_resumes_at }
    }

    pub fn has_seen_loss(&self) -> bool {
        self.frailty > 0.0
    }

    /// Expected losses a second.
    pub fn hazard(&self, record: Option<&Record>) -> f64 {
        let settling = self.tempo.settling();
        let Some(record) = record.filter(|_| self.has_seen_loss()) else {
            return self.frailty / (settling + Record::stranger_age(self.tempo));
        };
        let frailty = (f64::from(record.losses) + PEER_WEIGHT * self.frailty)
            / (record.exposure(self.now, self.tempo) + PEER_WEIGHT);
        frailty / (settling + record.age(self.now, self.tempo))
    }

    /// The mean share of a pool's other machines that go when one does. All of them, until shown otherwise.
    pub fn depth(&self) -> f64 {
        let depth = self.history.depth;
        ((f64::from(depth.shares) + DEPTH_PRIOR) / (f64::from(depth.losses) + DEPTH_PRIOR)).min(1.0)
    }

    /// The share of their losses that two pools have at the same moment.
    pub fn shared(&self, a: &Pool, b: &Pool) -> f64 {
        let prior = if a.zone == b.zone { SHARED_WITHIN_A_ZONE } else { SHARED_ACROSS_ZONES };
        let sorted = [a.min(b), a.max(b)];
        let pair = self.history.pairs.iter().find(|pair| pair.pools.each_ref() == sorted);
        let (joint, apart) =
            pair.map_or((0.0, 0.0), |pair| (2.0 * f64::from(pair.together), f64::from(pair.apart)));
        (joint + prior * PEER_WEIGHT) / (joint + apart + PEER_WEIGHT)
    }

    /// The time to come before which a pool is not asked for a machine. A fleet with nowhere else to turn is `urgent`.
    pub fn closed_until(
        &self,
        pool: &Pool,
        lifecycle: Lifecycle,
        record: Option<&Record>,
        urgent: bool,
    ) -> Option<Time> {
        let tempo = self.tempo;
        let retry_at =
            |run: Setback| if urgent { run.last + tempo.beats(1) } else { run.retry_at(tempo) };
        let waits = [
            self.setback(pool, lifecycle, record).map(retry_at),
            self.quota(lifecycle).map(retry_at),
            record.filter(|_| !urgent).and_then(|record| record.rests_until(tempo)),
            self.asking_resumes_at.filter(|_| lifecycle == Lifecycle::Spot),
        ];
        waits.into_iter().flatten().max().filter(|&until| until > self.now)
    }

    pub fn setback(
        &self,
        pool: &Pool,
        lifecycle: Lifecycle,
        record: Option<&Record>,
    ) -> Option<Setback> {
        match lifecycle {
            Lifecycle::Spot => record?.setback,
            Lifecycle::OnDemand => run_of(&self.history.on_demand_setbacks, pool),
        }
    }

    pub fn quota(&self, lifecycle: Lifecycle) -> Option<Setback> {
        run_of(&self.history.quotas, &lifecycle)
    }

    pub fn is_hinted(&self, record: &Record) -> bool {
        let life = self.tempo.hint_life(self.history.hints.map_or(0, |run| run.repeats));
        record.hinted_at.is_some_and(|at| self.now.since(at) < life)
    }

    /// The time to come before which no machine is replaced for a hint.
    pub fn hints_paused_until(&self) -> Option<Time> {
        let run = self.history.hints?;
        Some(run.last + self.tempo.backoff(run.repeats)).filter(|&until| until > self.now)
    }
}

fn run_of<K: PartialEq>(runs: &[(K, Setback)], key: &K) -> Option<Setback> {
    runs.iter().find(|(other, _)| other == key).map(|(_, run)| *run)
}
