//! Draws a run as SVG: a lane for each pool, with where it had room and what the fleet held there.

use std::{cmp::Reverse, fmt, time::Duration};

use lowtide_model::{Lifecycle, Span, Time};

use crate::{Rental, Run, Simulation};

const LEFT: usize = 230;
/// The plot's width. Time is averaged into one column for each pixel.
const COLUMNS: usize = 940;
const WIDTH: usize = LEFT + COLUMNS + 30;
const TOP: usize = 92;
const LANE: usize = 30;
const GAP: usize = 8;
/// The least used pools beyond this many share one lane.
const MOST_POOL_LANES: usize = 16;

const STYLE: &str = "text{font:13px sans-serif;fill:#1f2933}.title{font-size:17px;font-weight:bold}\
    .label{text-anchor:end}.time{text-anchor:middle;fill:#616e7c}.grid{stroke:#cbd2d9;stroke-width:.5}\
    .lane{fill:#f5f7fa}.room{fill:#cfe8f3}.spot{fill:#0b7285}.on-demand{fill:#e8890c}.outage{fill:#d61f2c}";

struct Timeline<'a> {
    simulation: &'a Simulation,
    run: &'a Run,
}

struct Lane {
    label: String,
    /// Style classes, back to front, each with the share of the lane's height that it fills in each column.
    layers: Vec<(&'static str, Vec<f64>)>,
}

impl Simulation {
    pub fn timeline<'a>(&'a self, run: &'a Run) -> impl fmt::Display {
        Timeline { simulation: self, run }
    }
}

impl Timeline<'_> {
    fn column(&self, time: Time) -> f64 {
        COLUMNS as f64 * time.since(Time::EPOCH).div_duration_f64(self.simulation.length())
    }

    /// The mean of the summed amounts in each column.
    fn average(&self, spans: impl Iterator<Item = (Time, Time, f64)>) -> Vec<f64> {
        let mut columns = vec![0.0; COLUMNS];
        for (start, end, amount) in spans {
            let (start, end) = (self.column(start), self.column(end));
            for (index, mean) in
                columns.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize)
            {
                *mean += amount * (end.min(index as f64 + 1.0) - start.max(index as f64));
            }
        }
        columns
    }

    fn held(&self, picks: impl Fn(&Rental) -> bool) -> Vec<f64> {
        let simulation = self.simulation;
        self.average(self.run.rentals.iter().filter(|rental| picks(rental)).map(|rental| {
            let share = f64::from(simulation.weights[rental.pool]) / f64::from(simulation.target);
            (rental.launched, simulation.end_of(rental), share)
        }))
    }

    fn lanes(&self) -> Vec<Lane> {
        let simulation = self.simulation;
        let is_spot = |rental: &Rental| rental.lifecycle == Lifecycle::Spot;
        let mut usage = vec![Duration::ZERO; simulation.pools()];
        for rental in self.run.rentals.iter().filter(|rental| is_spot(rental)) {
            usage[rental.pool] += simulation.end_of(rental).since(rental.launched);
        }
        let mut shown = simulation.allowed(Lifecycle::Spot);
        shown.sort_by_key(|&pool| Reverse(usage[pool]));
        let others = shown.split_off(shown.len().min(MOST_POOL_LANES));
        shown.sort_unstable();
        let pool_lane = |&pool: &usize| {
            let series = &simulation.trace.series[pool];
            let room =
                series.between(Time::EPOCH, simulation.trace.end).map(|(period, start, end)| {
                    let units = period.capacity.saturating_mul(simulation.weights[pool]);
                    (
                        start,
                        end,
                        f64::from(units.min(simulation.target)) / f64::from(simulation.target),
                    )
                });
            let held = self.held(|rental| is_spot(rental) && rental.pool == pool);
            Lane {
                label: series.pool.to_string(),
                layers: vec![("room", self.average(room)), ("spot", held)],
            }
        };
        let mut lanes: Vec<Lane> = shown.iter().map(pool_lane).collect();
        if !others.is_empty() {
            let held = self.held(|rental| is_spot(rental) && others.contains(&rental.pool));
            lanes.push(Lane {
                label: format!("{} other pools", others.len()),
                layers: vec![("spot", held)],
            });
        }
        lanes.push(Lane {
            label: "on-demand".into(),
            layers: vec![("on-demand", self.held(|rental| !is_spot(rental)))],
        });
        // An outage is far narrower than a column, and must still show.
        let down = self.average(
            simulation.outages(self.run).into_iter().map(|(start, end)| (start, end, 1.0)),
        );
        let marks = down.into_iter().map(f64::ceil).collect();
        lanes.push(Lane { label: "below the target".into(), layers: vec![("outage", marks)] });
        lanes
    }

    fn heading(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let score = self.simulation.score(self.run);
        writeln!(
            f,
            r#"<text class="title" x="{LEFT}" y="32">Target {}: {:.1}% of the on-demand cost, {:.2}% available</text>"#,
            self.simulation.target, score.cost_percent, score.availability_percent
        )?;
        let keys = [
            ("room", "room in the pool"),
            ("spot", "spot held"),
            ("on-demand", "on-demand held"),
            ("outage", "outage"),
        ];
        let mut x = LEFT;
        for (class, meaning) in keys {
            writeln!(
                f,
                r#"<rect class="{class}" x="{x}" y="50" width="14" height="14"/><text x="{}" y="62">{meaning}</text>"#,
                x + 20
            )?;
            x += 50 + 7 * meaning.len();
        }
        writeln!(
            f,
            r#"<text class="label" x="{}" y="62">a full lane is the whole target</text>"#,
            LEFT + COLUMNS
        )
    }

    fn axis(&self, f: &mut fmt::Formatter, bottom: usize) -> fmt::Result {
        let length = self.simulation.length();
        let minutes = [1, 5, 15, 60, 180, 360, 720, 1440, 2 * 1440, 7 * 1440, 14 * 1440];
        let step = minutes.map(Duration::from_mins).into_iter().find(|&step| step * 14 >= length);
        let step = step.unwrap_or(Duration::from_hours(30 * 24));
        for offset in (0..).map(|count| step * count).take_while(|&offset| offset <= length) {
            let x = LEFT as f64 + self.column(Time::EPOCH + offset);
            writeln!(f, r#"<path class="grid" d="M{x:.1} {}V{bottom}"/>"#, TOP - GAP)?;
            writeln!(
                f,
                r#"<text class="time" x="{x:.1}" y="{}">{}</text>"#,
                bottom + 18,
                Span(offset)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Timeline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lanes = self.lanes();
        let bottom = TOP + lanes.len() * (LANE + GAP);
        let height = bottom + 34;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
        )?;
        writeln!(
            f,
            r#"<style>{STYLE}</style><rect width="{WIDTH}" height="{height}" fill="white"/>"#
        )?;
        self.heading(f)?;
        self.axis(f, bottom)?;
        for (index, lane) in lanes.iter().enumerate() {
            let top = TOP + index * (LANE + GAP);
            writeln!(
                f,
                r#"<text class="label" x="{}" y="{}">{}</text>"#,
                LEFT - 10,
                top + LANE / 2 + 4,
                label(&lane.label)
            )?;
            writeln!(
                f,
                r#"<rect class="lane" x="{LEFT}" y="{top}" width="{COLUMNS}" height="{LANE}"/>"#
            )?;
            for (class, shares) in &lane.layers {
                let heights: Vec<usize> = shares
                    .iter()
                    .map(|share| (share.min(1.0) * LANE as f64).round() as usize)
                    .collect();
                write!(f, r#"<path class="{class}" d="M{LEFT} {}"#, top + LANE)?;
                for run in heights.chunk_by(|a, b| a == b) {
                    write!(f, "V{}h{}", top + LANE - run[0], run.len())?;
                }
                writeln!(f, r#"V{}z"/>"#, top + LANE)?;
            }
        }
        writeln!(f, "</svg>")
    }
}

/// Fits a name into the margin, as text.
fn label(name: &str) -> String {
    const MOST_CHARACTERS: usize = 32;
    let mut shown = String::new();
    for c in name.chars().take(MOST_CHARACTERS) {
        match c {
            '&' => shown.push_str("&amp;"),
            '<' => shown.push_str("&lt;"),
            '>' => shown.push_str("&gt;"),
            c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => {
                shown.push(char::REPLACEMENT_CHARACTER)
            }
            c => shown.push(c),
        }
    }
    if name.chars().count() > MOST_CHARACTERS { shown + "…" } else { shown }
}
