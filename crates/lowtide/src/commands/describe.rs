//! `lowtide describe`

use lowtide_api::EventQuery;
use lowtide_model::Time;

use crate::{
    output::{self, BOLD},
    remote::{self, Remote},
    views,
};

const RECENT_EVENTS: u32 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Its id, name or stack/name
    resource: String,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        self.remote.run(async |client| {
            let resource = remote::find(client, &self.resource).await?;
            if self.remote.json {
                return output::json(&resource);
            }
            let mut lines = views::resource::describe(&resource, Time::now());
            let query = EventQuery {
                resource: Some(resource.id),
                limit: Some(RECENT_EVENTS),
                ..EventQuery::default()
            };
            lines.extend([String::new(), output::paint(BOLD, "Recent events")]);
            let events = client.events(&query).await?.events;
            lines.extend(events.iter().map(|record| format!("  {}", views::event::full(record))));
            output::line(lines.join("\n"))
        })
    }
}
