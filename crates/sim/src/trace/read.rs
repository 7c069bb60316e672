//! Reads a market from CSV.

use std::collections::BTreeMap;

use lowtide_model::{Pool, Rate, Time};

use super::{Period, Series, Trace};
use crate::table::{self, ReadError, Table};

pub(crate) const MAX_POOLS: usize = 1000;
const MAX_DAYS: u32 = 400;

const MARKET: Table = Table {
    what: "a market",
    required: &[
        "zone",
        "instance_type",
        "start_s",
        "end_s",
        "capacity",
        "spot_usd_h",
        "on_demand_usd_h",
    ],
    optional: &[],
};

struct Row {
    line: usize,
    period: Period,
    end: Time,
}

impl Trace {
    /// Rows may come in any order. A pool has no room at a time that none of its rows covers.
    pub fn from_csv(text: &str) -> Result<Self, ReadError> {
        let mut pools: BTreeMap<Pool, Vec<Row>> = BTreeMap::new();
        MARKET.read(text, |cells| {
            let (pool, row) = read_row(cells)?;
            pools.entry(pool).or_default().push(row);
            if pools.len() > MAX_POOLS {
                return Err(format!("a market has at most {MAX_POOLS} pools"));
            }
            Ok(())
        })?;
        let end = pools.values().flatten().map(|row| row.end).max().ok_or(ReadError::Empty)?;
        let series = pools.into_iter().map(|(pool, rows)| join_rows(pool, rows, end));
        Ok(Self { series: series.collect::<Result<_, _>>()?, end })
    }
}

fn read_row(cells: &table::Row) -> Result<(Pool, Row), String> {
    let time = |column| {
        let limit = format!("times count from the market's start, for at most {MAX_DAYS} days");
        let seconds = cells.number(column, f64::from(MAX_DAYS) * 86_400.0, &limit);
        seconds.map(|seconds| Time::from_millis((seconds * 1e3).round() as i64))
    };
    // An unseen character would split one pool in two.
    let name = |column| match cells.text(column)? {
        name if name.contains(char::is_control) => Err(format!("{column} has a control character")),
        name => Ok(name),
    };
    let pool = Pool::new(name("zone")?, name("instance_type")?);
    let (start, end) = (time("start_s")?, time("end_s")?);
    let period = Period {
        start,
        capacity: cells.whole("capacity", f64::INFINITY, "")?.try_into().unwrap_or(u32::MAX),
        spot: cells.price("spot_usd_h")?,
        on_demand: cells.price("on_demand_usd_h")?,
    };
    if end <= start {
        Err("end_s is not after start_s".into())
    } else if period.on_demand == Rate::ZERO {
        Err("on_demand_usd_h is 0, and costs are given as a share of it".into())
    } else {
        Ok((pool, Row { line: cells.line, period, end }))
    }
}

fn join_rows(pool: Pool, mut rows: Vec<Row>, end: Time) -> Result<Series, ReadError> {
    rows.sort_by_key(|row| row.period.start);
    let mut periods = Vec::with_capacity(rows.len() + 2);
    periods.extend(rows.first().filter(|row| row.period.start > Time::EPOCH).map(|first| Period {
        start: Time::EPOCH,
        capacity: 0,
        ..first.period
    }));
    for (index, row) in rows.iter().enumerate() {
        periods.push(row.period);
        let next = rows.get(index + 1);
        if let Some(next) = next.filter(|next| next.period.start < row.end) {
            let problem = format!("{pool} already has a row for this time, on line {}", row.line);
            return Err(ReadError::Line { line: next.line, problem });
        }
        if row.end < next.map_or(end, |next| next.period.start) {
            periods.push(Period { start: row.end, capacity: 0, ..row.period });
        }
    }
    Ok(Series { pool, periods })
}
