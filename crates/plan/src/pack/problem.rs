//! What the packer is asked, and what it answers.

use std::{collections::BTreeSet, sync::Arc};

use lowtide_model::{Node, NodeShape, Pod, PodSpec, Rate};

use super::Obstacle;

#[derive(Clone, Copy, Debug, Default)]
pub struct Problem<'a> {
    /// A node that is still starting belongs here too, with the daemons that it will run among its pods.
    pub nodes: &'a [Node],
    /// Indexes of `nodes` to plan without. Those of their pods that outlive them are placed like pending ones.
    pub removed: &'a [usize],
    pub pending: &'a [Pod],
    /// Each runs on every new node that it accepts.
    pub daemons: &'a [Arc<PodSpec>],
    /// What may be bought; of two that are as good, the first. With none, the question is only whether the pods fit.
    pub shapes: &'a [NodeShape],
    pub limits: &'a [Limit],
}

/// A cap on what one packing may buy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// How a pod's reason refers to it.
    pub name: String,
    /// The indexes of the shapes that count towards it, or `None` for all.
    pub shapes: Option<BTreeSet<usize>>,
    pub measure: Measure,
    /// What is left once the nodes that exist, or are on their way, have been counted.
    pub remaining: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    Nodes,
    /// A resource of the whole machine, named and counted as in [`lowtide_model::Resources`].
    Capacity(String),
    /// In the units of [`Rate`].
    Price,
}

impl Limit {
    /// How much of this limit one node of a shape uses.
    pub fn usage(&self, index: usize, shape: &NodeShape) -> u64 {
        if self.shapes.as_ref().is_some_and(|shapes| !shapes.contains(&index)) {
            return 0;
        }
        match &self.measure {
            Measure::Nodes => 1,
            Measure::Capacity(resource) => shape.capacity.get(resource),
            Measure::Price => shape.price.0.max(0).unsigned_abs(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Packing<'a> {
    /// In an order in which a scheduler accepts each, once all the new nodes have joined.
    pub placements: Vec<Placement<'a>>,
    pub new_nodes: Vec<NewNode>,
    pub unplaced: Vec<Unplaced<'a>>,
}

impl Packing<'_> {
    /// What the new nodes are billed.
    pub fn price(&self, shapes: &[NodeShape]) -> Rate {
        self.new_nodes.iter().map(|node| shapes[node.shape].price).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement<'a> {
    pub pod: &'a Pod,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// An index of [`Problem::nodes`].
    Existing(usize),
    /// An index of [`Packing::new_nodes`].
    New(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewNode {
    /// An index of [`Problem::shapes`].
    pub shape: usize,
    /// Other shapes that would hold the same pods, cheapest first, up to 30 for each lifecycle.
    /// Any one swap keeps within the limits; several together may not.
    pub alternatives: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unplaced<'a> {
    pub pod: &'a Pod,
    pub obstacle: Obstacle,
}
