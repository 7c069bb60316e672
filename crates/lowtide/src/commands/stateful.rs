//! `lowtide stateful`

use lowtide_api::{ResourceList, SeatAction};
use lowtide_model::SeatVerb;

use crate::{
    output,
    remote::{self, Goal, Patience, Remote, Watch},
    views,
};

#[derive(clap::Args)]
pub struct Args {
    action: Action,
    /// The fleet or managed instance: its id, name or stack/name
    fleet: String,
    /// One stateful instance, such as ssi-0123456789ab [default: all, except to deallocate]
    #[arg(required_if_eq("action", "deallocate"))]
    instance: Option<String>,
    /// Confirm that deallocating deletes the instance's data for good
    #[arg(long, required_if_eq("action", "deallocate"))]
    yes: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// End the machine, and keep its disks and address
    Pause,
    /// Launch a machine with them again
    Resume,
    /// Both in turn
    Recycle,
    /// End the machine, and delete its disks, snapshots, images and address
    Deallocate,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let verb = match self.action {
            Action::Pause => SeatVerb::Pause,
            Action::Resume => SeatVerb::Resume,
            Action::Recycle => SeatVerb::Recycle,
            Action::Deallocate => SeatVerb::Deallocate,
        };
        let action = SeatAction { verb, instance: self.instance.as_deref().map(Into::into) };
        self.remote.run(async |client| {
            let fleet = remote::find_fleet(client, &self.fleet).await?;
            let watch = Watch::start(client, fleet.stack.as_deref()).await?;
            let fleet = client.act_on_stateful(&fleet.id, &action).await?;
            let resources = watch.until(Goal::Settled, vec![fleet], &self.patience).await?;
            match self.remote.json {
                true => output::json(&ResourceList { resources }),
                false => output::line(views::resource::table(&resources)),
            }
        })
    }
}
