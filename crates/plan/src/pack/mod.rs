//! Places pods on the nodes that exist, and chooses the cheapest nodes to buy for the rest.
//!
//! A round settles what spans nodes (`assign`), packs what is left by price (`buy`, `solve`), and then replays the
//! whole plan against the scheduler's own rules (`cluster`). Only placements that pass the replay are returned.

mod alternatives;
mod assign;
mod buy;
mod cluster;
mod counters;
mod explain;
mod index;
mod interner;
mod problem;
mod rounds;
mod solve;

pub use explain::Obstacle;
pub use problem::{Limit, Measure, NewNode, Packing, Placement, Problem, Target, Unplaced};

/// The same problem always gives the same packing: the search is seeded, and bounded by the work it has done.
pub fn pack<'a>(problem: &Problem<'a>) -> Packing<'a> {
    let index = index::Index::new(*problem);
    let (plan, cluster) = rounds::plan(&index);

    let placements = plan.steps.iter().map(|step| Placement {
        pod: index.pods[step.pod].pod,
        target: match index.nodes.get(step.host) {
            Some(&node) => Target::Existing(node),
            None => Target::New(step.host - index.nodes.len()),
        },
    });
    Packing {
        placements: placements.collect(),
        new_nodes: alternatives::new_nodes(&index, &plan, &cluster),
        unplaced: explain::unplaced(&index, &plan, &cluster),
    }
}
