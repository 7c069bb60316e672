//! Plans in rounds, each of which places what the ones before it left over.

use super::{
    assign::{Assigner, Outlook},
    buy::{Allowance, buy},
    cluster::Cluster,
    counters::Rule,
    index::Index,
};

/// The later rounds spend what a limit has left, and give up on domains that turned out to be of no use.
const ROUNDS: [Outlook; 5] =
    [Outlook::Foreseen, Outlook::Foreseen, Outlook::Present, Outlook::Present, Outlook::Present];
/// How often a replay goes back to pods that were refused.
const RETRIES: usize = 8;

#[derive(Clone, Copy)]
pub struct Step {
    pub pod: usize,
    pub host: usize,
}

#[derive(Clone, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The shapes of the hosts that follow the nodes that stay.
    pub bought: Vec<usize>,
}

impl Plan {
    pub fn left_over(&self, index: &Index) -> Vec<usize> {
        let mut placed = vec![false; index.pods.len()];
        self.steps.iter().for_each(|step| placed[step.pod] = true);
        (0..placed.len()).filter(|&pod| !placed[pod]).collect()
    }
}

pub fn plan<'i>(index: &'i Index<'i>) -> (Plan, Cluster<'i>) {
    let start = Cluster::new(index);
    let mut best = (Plan::default(), start.clone());

    // While nothing is bought no domain is added, and spreads have more room.
    let mut rules = index.roles.iter().flat_map(|role| &role.rules);
    if !index.nodes.is_empty() && rules.any(|rule| matches!(rule, Rule::Spread { .. })) {
        let fitted = Assigner::new(index, start.clone(), &[], Outlook::Present);
        let steps = fitted.assign(&best.0.left_over(index)).steps();
        if steps.len() == index.pods.len() {
            return replay(index, &start, Plan { steps, bought: Vec::new() });
        }
    }

    let mut fruitless = None;
    for outlook in ROUNDS {
        let waiting = best.0.left_over(index);
        if waiting.is_empty() || fruitless == Some(outlook) {
            continue;
        }
        let mut plan = best.0.clone();
        let allowance = Allowance::after(index, &plan.bought);
        let shapes = allowance.affordable();
        let demand = Assigner::new(index, best.1.clone(), &shapes, outlook).assign(&waiting);
        buy(index, demand, allowance, &mut plan);
        let next = replay(index, &start, plan);
        if next.0.steps.len() > best.0.steps.len() {
            best = next;
        } else {
            fruitless = Some(outlook);
        }
    }
    best
}

/// Keeps the steps that a scheduler accepts with all the nodes present, and the nodes that still have a pod.
fn replay<'i>(index: &Index, start: &Cluster<'i>, mut plan: Plan) -> (Plan, Cluster<'i>) {
    loop {
        let mut cluster = start.clone();
        plan.bought.iter().for_each(|&shape| cluster.open(index.place_of(shape)));
        let mut refused = std::mem::take(&mut plan.steps);
        for _ in 0..RETRIES {
            refused.retain(|&step| {
                let (class, seat) = (index.class_of(step.pod), cluster.seat(step.host));
                let accepted = cluster.has_room(class, step.host)
                    && cluster.broken_rule(&index.roles[class.role], seat, &[]).is_none();
                if accepted {
                    cluster.place(class, seat);
                    plan.steps.push(step);
                }
                !accepted
            });
        }
        if !drop_empty_nodes(index, &mut plan) {
            return (plan, cluster);
        }
    }
}

fn drop_empty_nodes(index: &Index, plan: &mut Plan) -> bool {
    let first = index.nodes.len();
    let mut used = vec![false; plan.bought.len()];
    for node in plan.steps.iter().filter_map(|step| step.host.checked_sub(first)) {
        used[node] = true;
    }
    let mut renumbered: Vec<usize> = (0..first).collect();
    for (shape, used) in std::mem::take(&mut plan.bought).into_iter().zip(&used) {
        renumbered.push(first + plan.bought.len());
        plan.bought.extend(used.then_some(shape));
    }
    plan.steps.iter_mut().for_each(|step| step.host = renumbered[step.host]);
    used.contains(&false)
}
