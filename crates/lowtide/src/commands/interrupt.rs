//! `lowtide interrupt`

use std::time::Duration;

use lowtide_api::{Interrupt, Victims};

use crate::{
    duration, output,
    remote::{self, Remote},
    views,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("victims").required(true))]
pub struct Args {
    /// A fleet: its id, name or stack/name
    #[arg(group = "victims")]
    fleet: Option<String>,
    /// How many of the fleet's spot machines
    #[arg(short = 'n', long, default_value_t = 1, conflicts_with_all = ["machine", "zone"])]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// One machine, by its id or its member's
    #[arg(long, group = "victims", value_name = "ID")]
    machine: Option<String>,
    /// Every spot machine in a zone
    #[arg(long, group = "victims")]
    zone: Option<String>,
    /// The warning that the machines get, such as 30s; 0s for none [default: the cloud's usual notice]
    #[arg(long, value_parser = duration::parse)]
    notice: Option<Duration>,
    /// How long their pools then have no spot capacity, such as 5m
    #[arg(long, value_parser = duration::parse)]
    outage: Option<Duration>,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        self.remote.run(async |client| {
            let victims = match (self.machine, self.zone) {
                (Some(machine), _) => Victims::Machine(machine),
                (_, Some(zone)) => Victims::Zone(zone.as_str().into()),
                (None, None) => {
                    let fleet = remote::find_fleet(client, &self.fleet.unwrap_or_default()).await?;
                    Victims::Fleet { id: fleet.id, count: self.count }
                }
            };
            let interrupt = Interrupt {
                victims,
                notice_seconds: self.notice.map(|notice| notice.as_secs_f64()),
                outage_seconds: self.outage.map(|outage| outage.as_secs_f64()),
            };
            let interrupted = client.interrupt(&interrupt).await?;
            if self.remote.json {
                return output::json(&interrupted);
            }
            output::line(format!(
                "Interrupted {}.",
                views::count(interrupted.machines.len(), "machine")
            ))?;
            interrupted
                .machines
                .iter()
                .try_for_each(|id| output::line(format!("  {}", output::clean(id))))
        })
    }
}
