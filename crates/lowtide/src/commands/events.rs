//! `lowtide events`

use lowtide_api::{EventQuery, limits};

use crate::{
    output,
    remote::{self, Remote},
    views,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this resource's: its id, name or stack/name
    #[arg(conflicts_with = "stack")]
    resource: Option<String>,
    /// Only this stack's, those of its deleted resources included
    #[arg(long)]
    stack: Option<String>,
    /// How many of the latest to print
    #[arg(short = 'n', long, default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::EVENTS_PER_PAGE)))]
    limit: u32,
    /// Go on printing events as they happen
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        self.remote.run(async |client| {
            let mut query =
                EventQuery { stack: self.stack, limit: Some(self.limit), ..EventQuery::default() };
            if let Some(given) = &self.resource {
                query.resource = Some(remote::find(client, given).await?.id);
            }
            let mut page = client.events(&query).await?;
            if page.events.is_empty() && !self.follow {
                output::note("No events.");
            }
            query.limit = Some(limits::EVENTS_PER_PAGE);
            query.wait_seconds = Some(limits::WAIT_SECONDS);
            loop {
                page.events.iter().try_for_each(|record| match self.remote.json {
                    true => output::json_line(record),
                    false => output::line(views::event::full(record)),
                })?;
                if !self.follow {
                    return Ok(());
                }
                query.after = Some(page.cursor);
                page = remote::persistently(async || client.events(&query).await).await?;
            }
        })
    }
}
