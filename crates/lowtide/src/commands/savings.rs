//! `lowtide savings`

use anstyle::Style;
use lowtide_api::{FleetSavings, RuleSavings};
use lowtide_model::{Money, Rate, Span};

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
            if savings.fleets.is_empty() && savings.rules.is_empty() {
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
            let of_fleets = (!savings.fleets.is_empty()).then(|| table.to_string());
            let of_rules = (!savings.rules.is_empty()).then(|| rules(&savings.rules).to_string());
            output::line(Vec::from_iter(of_fleets.into_iter().chain(of_rules)).join("\n\n"))?;
            let costs = savings.rules.iter().flat_map(|rule| &rule.now);
            let sources =
                views::price_sources(savings.fleets.iter().map(|it| &it.now).chain(costs));
            output::line(output::paint(DIM, format!("Prices: {sources}")))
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

fn rules(rules: &[RuleSavings]) -> Table {
    let mut table = Table::new(&["RULE", "SINCE", "ASLEEP", "SAVED", ""]);
    for rule in rules {
        let asleep = Span(std::time::Duration::from_secs(rule.asleep_seconds));
        let cell = |text: String| Cell::styled(PLAIN, text);
        table.row(vec![
            cell(lowtide_api::label(rule.stack.as_deref(), &rule.name)),
            cell(rule.since.to_string()),
            cell(asleep.to_string()).right(),
            cell(views::or_dash(rule.saved)).right(),
            Cell::styled(DIM, if rule.dry_run { "if it were not a dry run" } else { "" }),
        ]);
    }
    table
}
