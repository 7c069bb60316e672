//! Reads a market from CSV.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord, Trim};
use lowtide_model::{Pool, Rate, Time};

use super::{Period, Series, Trace};

pub const MAX_MARKET_BYTES: usize = 64 << 20;
pub(crate) const MAX_POOLS: usize = 1000;
const MAX_DAYS: u32 = 400;
const MAX_USD_AN_HOUR: f64 = 100_000.0;
/// How far down the header may be, below titles and empty rows.
const MAX_PREAMBLE_LINES: usize = 20;

const COLUMNS: [&str; 7] =
    ["zone", "instance_type", "start_s", "end_s", "capacity", "spot_usd_h", "on_demand_usd_h"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("the market is larger than {} MiB", MAX_MARKET_BYTES >> 20)]
    TooLarge,
    #[error("no header row was found; a market needs the columns {}", COLUMNS.join(", "))]
    NoHeader,
    #[error("the market has no rows")]
    Empty,
    #[error("line {line}: {problem}")]
    Line { line: usize, problem: String },
}

struct Header {
    separator: u8,
    /// Where each of [`COLUMNS`] is.
    places: [usize; COLUMNS.len()],
    width: usize,
    /// The lines up to and including it, and their length.
    lines: usize,
    bytes: usize,
}

struct Row {
    line: usize,
    period: Period,
    end: Time,
}

impl Trace {
    /// Rows may come in any order. A pool has no room at a time that none of its rows covers.
    pub fn from_csv(text: &str) -> Result<Self, ReadError> {
        if text.len() > MAX_MARKET_BYTES {
            return Err(ReadError::TooLarge);
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let header = find_header(&text)?;
        let body = &text[header.bytes..];
        let mut pools: BTreeMap<Pool, Vec<Row>> = BTreeMap::new();
        let mut reader = reader(body, header.separator);
        let mut record = StringRecord::new();
        loop {
            // The reader passes over empty lines without counting them into the next record's position.
            let position = reader.position().clone();
            let skipped =
                body.bytes().skip(position.byte() as usize).take_while(|&b| b == b'\n').count();
            let line = header.lines + position.line() as usize + skipped;
            let fail = |problem: String| ReadError::Line { line, problem };
            if !reader.read_record(&mut record).map_err(|error| fail(error.to_string()))? {
                break;
            }
            if record.iter().all(str::is_empty)
                || names_column(record.get(header.places[0]), COLUMNS[0])
            {
                continue;
            }
            let (pool, row) = read_row(&record, &header, line).map_err(fail)?;
            pools.entry(pool).or_default().push(row);
            if pools.len() > MAX_POOLS {
                return Err(fail(format!("a market has at most {MAX_POOLS} pools")));
            }
        }
        let end = pools.values().flatten().map(|row| row.end).max().ok_or(ReadError::Empty)?;
        let series = pools.into_iter().map(|(pool, rows)| join_rows(pool, rows, end));
        Ok(Self { series: series.collect::<Result<_, _>>()?, end })
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(separator);
    builder.from_reader(text.as_bytes())
}

/// Letter case, spaces and punctuation make no difference.
fn names_column(cell: Option<&str>, column: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
    }
    cell.is_some_and(|cell| letters(cell).eq(letters(column)))
}

fn find_header(text: &str) -> Result<Header, ReadError> {
    let mut bytes = 0;
    for (index, line) in text.split_inclusive('\n').take(MAX_PREAMBLE_LINES).enumerate() {
        bytes += line.len();
        for separator in *b",;\t|" {
            let Some(Ok(cells)) = reader(line, separator).into_records().next() else { continue };
            let places = COLUMNS.map(|column| {
                (0..cells.len())
                    .filter(|&at| names_column(cells.get(at), column))
                    .collect::<Vec<_>>()
            });
            if places.iter().filter(|found| !found.is_empty()).count() < 3 {
                continue;
            }
            if let Some((column, found)) =
                COLUMNS.iter().zip(&places).find(|(_, found)| found.len() != 1)
            {
                let count = if found.is_empty() { "no" } else { "more than one" };
                let problem = format!(
                    "the header has {count} column {column}; a market needs {}",
                    COLUMNS.join(", ")
                );
                return Err(ReadError::Line { line: index + 1, problem });
            }
            let places = places.map(|found| found[0]);
            return Ok(Header { separator, places, width: cells.len(), lines: index + 1, bytes });
        }
    }
    Err(ReadError::NoHeader)
}

fn read_row(record: &StringRecord, header: &Header, line: usize) -> Result<(Pool, Row), String> {
    if record.iter().skip(header.width).any(|cell| !cell.is_empty()) {
        return Err(format!("the row has {} cells, and the header {}", record.len(), header.width));
    }
    let cell = |column: usize| {
        let cell = record.get(header.places[column]).filter(|cell| !cell.is_empty());
        cell.ok_or_else(|| format!("{} is empty", COLUMNS[column]))
    };
    let number = |column: usize, most: f64, limit: &str| {
        let (name, text) = (COLUMNS[column], cell(column)?);
        let shown: String = text.chars().take(40).collect();
        match parse_number(text, name.ends_with("usd_h")) {
            Err(cause) => Err(format!("{name} is {shown:?}, which {cause}")),
            Ok(value) if value > most => Err(format!("{name} is {shown}, but {limit}")),
            Ok(value) => Ok(value),
        }
    };
    let time = |column| {
        let limit = format!("times count from the market's start, for at most {MAX_DAYS} days");
        number(column, f64::from(MAX_DAYS) * 86_400.0, &limit)
            .map(|s| Time::from_millis((s * 1e3).round() as i64))
    };
    let price = |column| {
        number(column, MAX_USD_AN_HOUR, "no machine costs that much an hour").map(Rate::from_usd)
    };
    let pool = Pool::new(cell(0)?, cell(1)?);
    let (start, end, capacity) = (time(2)?, time(3)?, number(4, f64::INFINITY, "")?);
    let period = Period { start, capacity: capacity as u32, spot: price(5)?, on_demand: price(6)? };
    if end <= start {
        Err("end_s is not after start_s".into())
    } else if capacity.fract() != 0.0 {
        Err(format!("capacity is {capacity}, which is not a whole number"))
    } else if period.on_demand == Rate::ZERO {
        Err("on_demand_usd_h is 0, and costs are given as a share of it".into())
    } else {
        Ok((pool, Row { line, period, end }))
    }
}

/// Takes a decimal comma too, unless it might group thousands.
fn parse_number(text: &str, is_price: bool) -> Result<f64, &'static str> {
    const AMBIGUOUS: &str =
        "may or may not group thousands; write it without grouping, and a fraction with a point";
    let text = if is_price { text.trim_matches(['$', ' ']) } else { text };
    let marks: &[char] = if is_price { &[','] } else { &[',', '.'] };
    let is_grouped = text.split_once(marks).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    });
    if is_grouped {
        return Err(AMBIGUOUS);
    }
    match text.replace(',', ".").parse::<f64>() {
        Ok(value) if value < 0.0 => Err("is negative"),
        Ok(value) if value.is_finite() => Ok(value),
        _ => Err("is not a plain number"),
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
