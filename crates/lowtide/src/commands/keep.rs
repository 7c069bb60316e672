//! `lowtide wake` and `lowtide sleep`

use std::time::Duration;

use anyhow::Context;
use lowtide_api::{Keep, ResourceList};
use lowtide_model::Posture;

use crate::{
    duration, output,
    remote::{self, Goal, Patience, Remote, Watch},
    views,
};

#[derive(clap::Args)]
pub struct Args {
    /// The rule or its fleet: its id, name or stack/name
    rule: String,
    /// How long schedules and traffic are overridden
    #[arg(long = "for", value_name = "DURATION", default_value = "1h", value_parser = duration::parse)]
    length: Duration,
    /// End the override now
    #[arg(long, conflicts_with = "length")]
    cancel: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self, posture: Posture) -> anyhow::Result<()> {
        self.remote.run(async |client| {
            let found = remote::find(client, &self.rule).await?;
            let sleep = found.status.sleep.as_ref();
            let sleep = sleep.with_context(|| format!("{} has no sleep rule", found.label()))?;
            let watch = Watch::start(client, found.stack.as_deref()).await?;
            let keep = Keep { posture, seconds: self.length.as_secs() };
            let rule = match self.cancel {
                true => client.cancel_override(&sleep.rule).await?,
                false => client.override_rule(&sleep.rule, &keep).await?,
            };
            let resources = watch.until(Goal::Settled, vec![rule], &self.patience).await?;
            if self.remote.json {
                return output::json(&ResourceList { resources });
            }
            let now = lowtide_model::Time::now();
            resources.iter().flat_map(|it| views::resource::why(it, now)).try_for_each(output::line)
        })
    }
}
