//! The scene in words and marks.

use lowtide_api::{EventRecord, FleetSavings, MachineStatus};
use lowtide_model::{Lifecycle, Phase, Span, Zone};

use super::scene::{Scene, Stage};
use crate::{
    output::{ACCENT, BAD, BOLD, DIM, GOOD, WARN, paint},
    views,
};

const MOST_EVENTS: usize = 12;
const CHART_SECONDS: usize = 30;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];

pub fn title(scene: &Scene) -> String {
    let about = format!("real processes and real requests, at http://{}/", scene.address);
    format!("{}  {}", paint(BOLD, "lowtide demo"), paint(DIM, about))
}

/// The live view, in at most `rows` lines. Events get the room that is left.
pub fn lines(scene: &Scene, rows: usize) -> Vec<String> {
    let mut lines = vec![title(scene), String::new()];
    lines.extend(Stage::ALL.iter().enumerate().map(|(index, it)| stage(scene, index, it.title())));
    lines.push(String::new());
    lines.extend(scene.zones.iter().map(|it| zone(scene, it)));
    lines.extend([String::new(), requests(scene), cost(scene), String::new()]);
    let room = rows.saturating_sub(lines.len()).min(MOST_EVENTS);
    let latest = &scene.events[scene.events.len().saturating_sub(room)..];
    lines.extend(latest.iter().map(|record| event(scene, record)));
    lines.truncate(rows);
    lines
}

pub fn event(scene: &Scene, record: &EventRecord) -> String {
    let at = format!("{:5.1}s", record.event.at.since(scene.began).as_secs_f64());
    let message = paint(views::event::style(record.event.kind), &record.event.message);
    format!(" {}  {message}", paint(DIM, at))
}

fn stage(scene: &Scene, index: usize, title: &str) -> String {
    if let Some(result) = scene.results.get(index) {
        format!("  {} {title:<35}{}", paint(GOOD, '✓'), paint(DIM, result))
    } else if index == scene.results.len() {
        let turn = (scene.age().as_millis() / 125) as usize % SPINNER.len();
        format!("  {} {}", paint(ACCENT, SPINNER[turn]), paint(BOLD, title))
    } else {
        paint(DIM, format_args!("  · {title}"))
    }
}

fn zone(scene: &Scene, zone: &Zone) -> String {
    let market = if scene.zones_without_spot.contains(zone) { "no spot" } else { "" };
    let there = scene.machines().iter().filter(|it| it.pool.zone == *zone);
    let machines: Vec<_> = there.map(|it| machine(scene, it)).collect();
    format!("  {zone} {}  {}", paint(BAD, format_args!("{market:<7}")), machines.join("  "))
}

fn machine(scene: &Scene, machine: &MachineStatus) -> String {
    let served = machine.address.and_then(|address| scene.tally.by_machine.get(&address));
    let colour = if machine.lifecycle == Lifecycle::Spot { GOOD } else { WARN };
    let (style, mark, state) = match machine.phase {
        Phase::Launching | Phase::Warming => (ACCENT, '○', "starting".into()),
        Phase::Draining | Phase::Terminating => (DIM, '◌', "leaving".into()),
        Phase::Serving if machine.notice.is_some() => (BAD, '●', "on notice".into()),
        Phase::Serving => (colour, '●', format!("served {:<3}", served.unwrap_or(&0))),
    };
    paint(style, format_args!("{mark} {} {state}", machine.lifecycle))
}

fn requests(scene: &Scene) -> String {
    let totals = &scene.served_by_second;
    let rates: Vec<u64> = totals.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let peak = rates.iter().copied().max().unwrap_or(0).max(1);
    let bar = |&rate: &u64| match rate {
        0 => ' ',
        _ => BARS[(rate * (BARS.len() as u64 - 1) / peak) as usize],
    };
    let chart: String =
        rates[rates.len().saturating_sub(CHART_SECONDS)..].iter().map(bar).collect();
    let held = match scene.fleet.status.sleep.as_ref().map_or(0, |sleep| sleep.held) {
        0 => String::new(),
        held => paint(ACCENT, format_args!(", {held} held")),
    };
    let chart = paint(ACCENT, format_args!("{chart:<CHART_SECONDS$}"));
    format!("  Requests {chart}  {}{held}", served_and_failed(scene))
}

fn served_and_failed(scene: &Scene) -> String {
    let (served, failed) = (scene.tally.served, scene.tally.failed);
    let style = if failed == 0 { GOOD } else { BAD };
    format!("{served} served, {}", paint(style.bold(), format_args!("{failed} failed")))
}

fn cost(scene: &Scene) -> String {
    let Some(cost) = &scene.fleet.status.cost else { return String::new() };
    let baseline = format!("against {} on-demand and never asleep", cost.baseline_per_hour);
    format!("  Cost     {} {}", cost.per_hour, paint(DIM, baseline))
}

pub fn summary(scene: &Scene, savings: &FleetSavings) -> String {
    let percent = |spent, baseline| views::or_dash(views::saved_percent(spent, baseline));
    let FleetSavings { spent, baseline, now, .. } = savings;
    let overall = paint(BOLD, percent(spent.0, baseline.0));
    let rows = [
        ("Requests", served_and_failed(scene)),
        (
            "Machines",
            format!("{} taken by the cloud in {}", scene.victims.len(), Span(scene.age())),
        ),
        (
            "Saved",
            format!(
                "{overall} over the run: {spent}, against {baseline} on-demand and never asleep"
            ),
        ),
        (
            "",
            format!(
                "{} as the fleet stands now: {}, against {}",
                percent(now.per_hour.0, now.baseline_per_hour.0),
                now.per_hour,
                now.baseline_per_hour
            ),
        ),
        ("Prices", views::price_sources([now])),
    ];
    rows.map(|(name, text)| format!("\n{}{text}", paint(BOLD, format_args!("{name:<10}")))).concat()
}
