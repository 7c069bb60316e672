//! Buys the cheapest pool that has not lately let the fleet down.

use lowtide_model::Lifecycle;

use super::{Advice, Buy, History, Position, Release};

pub fn advise(position: &Position, history: &mut History) -> Advice {
    let Position { now, target, on_demand_floor: floor, choices, holdings, .. } = *position;
    let pause = history.boot.unwrap_or_default().max(position.pace.boot) * 5;
    let mut advice = Advice::default();
    let best = |lifecycle| {
        let rested = |&i: &usize| {
            history.last_setback(choices[i].pool, lifecycle).is_none_or(|at| now >= at + pause)
        };
        let priced =
            |i: usize| Some((choices[i].price(lifecycle)?.0 / i64::from(choices[i].weight), i));
        (0..choices.len()).filter(rested).filter_map(priced).min().map(|(_, i)| (i, lifecycle))
    };
    let held = |lifecycle| {
        holdings.iter().filter(|h| h.lifecycle == lifecycle).map(|h| h.weight).sum::<u32>()
    };
    let (mut spot, mut on_demand) = (held(Lifecycle::Spot), held(Lifecycle::OnDemand));
    let mut returning = 0;
    loop {
        let wanted = if on_demand < floor {
            best(Lifecycle::OnDemand).zip(Some("the on-demand floor is not met"))
        } else if spot + on_demand < target {
            let fallback = best(Lifecycle::OnDemand).filter(|_| position.strategy.fallback);
            let cheapest = best(Lifecycle::Spot).zip(Some("it is the cheapest pool"));
            cheapest.or(fallback.zip(Some("no spot pool has room")))
        } else if spot + floor < target
            && position.may_return_to_spot
            && spot + on_demand < target + position.surge
        {
            returning += 1;
            best(Lifecycle::Spot).zip(Some("returning to spot"))
        } else {
            None
        };
        let Some(((choice, lifecycle), reason)) = wanted else { break };
        *if lifecycle == Lifecycle::Spot { &mut spot } else { &mut on_demand } +=
            choices[choice].weight;
        advice.buy.push(Buy { choice, lifecycle, reason: reason.into() });
    }
    if returning > 0 || spot + on_demand < target {
        advice.waiting_on = Some("room in a spot pool".into());
        advice.next_look = Some(now + pause);
    }
    let mut total = held(Lifecycle::Spot) + held(Lifecycle::OnDemand);
    on_demand = held(Lifecycle::OnDemand);
    for lifecycle in [Lifecycle::OnDemand, Lifecycle::Spot] {
        for (index, holding) in
            holdings.iter().enumerate().filter(|(_, h)| h.lifecycle == lifecycle && h.confirmed)
        {
            if total >= target + holding.weight
                && (lifecycle == Lifecycle::Spot || on_demand >= floor + holding.weight)
            {
                total -= holding.weight;
                on_demand -= if lifecycle == Lifecycle::OnDemand { holding.weight } else { 0 };
                advice.release.push(Release {
                    holding: index,
                    reason: "the target is met without it".into(),
                });
            }
        }
    }
    advice
}
