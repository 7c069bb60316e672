//! `lowtide compat`

use anyhow::ensure;
use lowtide_spec::{CompatRow, Status, compat};

use crate::output::{self, BAD, Cell, GOOD, Table, WARN};

#[derive(clap::Args)]
pub struct Args {
    /// List each property of the types whose token contains this, such as aws:Elastigroup
    #[arg(value_name = "TYPE")]
    filter: Option<String>,
    /// Print one JSON object for each property
    #[arg(long)]
    json: bool,
}

const STATUSES: [(Status, &str, anstyle::Style); 3] = [
    (Status::Honoured, "honoured", GOOD),
    (Status::Noted, "noted", WARN),
    (Status::Refused, "refused", BAD),
];

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut rows = compat();
        if let Some(filter) = &self.filter {
            let wanted = |token: &str| token.to_lowercase().contains(&filter.to_lowercase());
            rows.retain(|row| wanted(row.token) || wanted(&row.short_token()));
            ensure!(!rows.is_empty(), "no type of the vendors' has `{filter}` in its token");
        }
        match (self.json, self.filter) {
            (true, _) => output::json(&rows),
            (false, Some(_)) => output::line(properties(&rows)),
            (false, None) => {
                output::line(summary(&rows))?;
                output::note(
                    "\n`lowtide compat TYPE` lists a type's properties, each with its reason.",
                );
                Ok(())
            }
        }
    }
}

fn summary(rows: &[CompatRow]) -> Table {
    let mut table = Table::new(&["TYPE", "HONOURED", "NOTED", "REFUSED"]);
    let types = rows.chunk_by(|a, b| a.token == b.token).map(|rows| (rows[0].short_token(), rows));
    for (name, rows) in types.chain([("all".to_owned(), rows)]) {
        let counts =
            STATUSES.map(|(status, ..)| rows.iter().filter(|row| row.status == status).count());
        table
            .row([Cell::new(name)].into_iter().chain(counts.map(|count| Cell::new(count).right())));
    }
    table
}

fn properties(rows: &[CompatRow]) -> Table {
    let mut table = Table::new(&["TYPE", "PROPERTY", "STATUS", "REASON"]);
    for (status, word, style) in STATUSES {
        for row in rows.iter().filter(|row| row.status == status) {
            let (token, path) = (Cell::new(row.short_token()), Cell::new(&row.path));
            table.row([token, path, Cell::styled(style, word), Cell::new(&row.reason)]);
        }
    }
    table
}
