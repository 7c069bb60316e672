//! What is due, and in which order.

use std::collections::{BTreeMap, BTreeSet};

use lowtide_model::{ResourceId, Time};

/// At most one deadline for each key: duplicates merge, and the earlier wins.
#[derive(Default)]
pub struct Deadlines<K> {
    by_key: BTreeMap<K, Time>,
    by_time: BTreeSet<(Time, K)>,
}

impl<K: Ord + Clone> Deadlines<K> {
    pub fn set(&mut self, key: &K, at: Time) {
        if self.by_key.get(key).is_none_or(|earlier| at < *earlier) {
            self.remove(key);
            self.by_key.insert(key.clone(), at);
            self.by_time.insert((at, key.clone()));
        }
    }

    pub fn remove(&mut self, key: &K) {
        if let Some((key, at)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(at, key));
        }
    }

    pub fn next(&self) -> Option<Time> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<K> {
        self.next().filter(|at| *at <= now)?;
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// A request is held, or a machine has been given notice.
    Wake,
    /// Something happened to this fleet, or its deadline came.
    News,
    /// Something happened to many fleets at once.
    Routine,
}

/// The fleets that are to be stepped: the more urgent first, and then those that have waited longest.
#[derive(Default)]
pub struct Agenda([Deadlines<ResourceId>; 3]);

impl Agenda {
    pub fn add(&mut self, fleet: &ResourceId, urgency: Urgency, at: Time) {
        self.0[urgency as usize].set(fleet, at);
    }

    pub fn next(&self) -> Option<Time> {
        self.0.iter().filter_map(Deadlines::next).min()
    }

    /// Takes a fleet off altogether, since its step says when the next one is due.
    pub fn pop_due(&mut self, now: Time) -> Option<ResourceId> {
        let fleet = self.0.iter_mut().find_map(|queue| queue.pop_due(now))?;
        self.0.iter_mut().for_each(|queue| queue.remove(&fleet));
        Some(fleet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wake_goes_first_and_each_fleet_comes_once() {
        let mut agenda = Agenda::default();
        for (fleet, urgency, at) in [
            ("c", Urgency::Routine, 1),
            ("b", Urgency::Routine, 2),
            ("z", Urgency::Routine, 3),
            ("z", Urgency::Wake, 5),
            ("n", Urgency::News, 4),
            ("n", Urgency::News, 60),
            ("later", Urgency::News, 9),
        ] {
            agenda.add(&fleet.into(), urgency, Time::from_secs(at));
        }
        let order: Vec<_> = std::iter::from_fn(|| agenda.pop_due(Time::from_secs(5))).collect();
        assert_eq!(order, ["z", "n", "c", "b"].map(ResourceId::from));
        assert_eq!(agenda.next(), Some(Time::from_secs(9)));
    }
}
