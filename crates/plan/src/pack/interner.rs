//! Numbers distinct values in the order in which they are first seen.

use std::{collections::HashMap, hash::Hash};

pub struct Interner<T> {
    ids: HashMap<T, usize>,
    pub values: Vec<T>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { ids: HashMap::new(), values: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn id(&mut self, value: T) -> usize {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    pub fn find(&self, value: &T) -> Option<usize> {
        self.ids.get(value).copied()
    }
}
