//! `lowtide savings`

use anstyle::Style;
use lowtide_api::FleetSavings;
use lowtide_model::{Money, Rate};

use crate::{
    output::{self, BOLD, Cell, DIM, PLAIN, Table},
    remote::Remote,
    views,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        self.remote.run(async |client| {
            let savings = client.savings().await?;
            if self.remote.json {
                return output::json(&savings);
            }
            if savings.fleets.is_empty() {
                output::note("No fleets.");
                return Ok(());
            }
            let mut table =
                Table::new(&["FLEET", "SINCE", "NOW", "SPENT", "ON-DEMAND", "SAVED", ""]);
            for fleet in &savings.fleets {
                let label = lowtide_api::label(fleet.stack.as_deref(), &fleet.name);
                table.row(row(PLAIN, [label, fleet.since.to_string()], &[fleet]));
            }
            // Notional money is never added to real money.
            let (notional, real): (Vec<_>, _) = savings.fleets.iter().partition(|f| f.now.notional);
            for (title, fleets) in [("Total", real), ("Notional total", notional)] {
                if fleets.len() > 1 {
                    table.row(row(BOLD, [title.into(), String::new()], &fleets));
                }
            }
            let sources = views::price_sources(savings.fleets.iter().map(|fleet| &fleet.now));
            output::line(format!("{table}\n{}", output::paint(DIM, format!("Prices: {sources}"))))
        })
    }
}

fn row(style: Style, titles: [String; 2], fleets: &[&FleetSavings]) -> Vec<Cell> {
    let now: Rate = fleets.iter().map(|fleet| fleet.now.per_hour).sum();
    let spent: Money = fleets.iter().map(|fleet| fleet.spent).sum();
    let baseline: Money = fleets.iter().map(|fleet| fleet.baseline).sum();
    let amounts = [spent, baseline, baseline - spent].map(|amount| amount.to_string());
    let share = views::or_dash(views::saved_percent(spent.0, baseline.0));
    let figures = [now.to_string()].into_iter().chain(amounts).chain([share]);
    let titles = titles.into_iter().map(|title| Cell::styled(style, title));
    titles.chain(figures.map(|figure| Cell::styled(style, figure).right())).collect()
}
