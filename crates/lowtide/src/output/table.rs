//! Aligned columns.

use std::fmt::{self, Display};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, PLAIN, clean};

pub struct Table {
    rows: Vec<Vec<Cell>>,
}

pub struct Cell {
    text: String,
    style: Style,
    right: bool,
}

impl Cell {
    pub fn new(text: impl Display) -> Self {
        Self::styled(PLAIN, text)
    }

    pub fn styled(style: Style, text: impl Display) -> Self {
        Self { text: clean(text), style, right: false }
    }

    /// Aligns the cell, and its column's heading, to the right.
    pub fn right(self) -> Self {
        Self { right: true, ..self }
    }
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|heading| Cell::styled(BOLD, heading)).collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let cells: Vec<Cell> = cells.into_iter().collect();
        for (heading, cell) in self.rows[0].iter_mut().zip(&cells) {
            heading.right |= cell.right;
        }
        self.rows.push(cells);
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.rows[0].len()];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.text.width().max(*width);
            }
        }
        for (index, row) in self.rows.iter().enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            // Spaces are owed until more text follows, so that no line ends in them.
            let mut owed = 0;
            for (Cell { text, style, right }, width) in row.iter().zip(&widths) {
                let slack = width - text.width();
                let (before, after) = if *right { (slack, 0) } else { (0, slack) };
                owed += before;
                if !text.is_empty() {
                    write!(f, "{}{style}{text}{style:#}", " ".repeat(owed))?;
                    owed = 0;
                }
                owed += after + 2;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_their_width_on_screen() {
        let mut table = Table::new(&["NAME", "N", "WHY"]);
        table.row([Cell::new("干潮時"), Cell::new(100).right(), Cell::new("")]);
        table.row([Cell::new("a\tb"), Cell::new(7).right(), Cell::new("idle")]);
        let shown = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(shown, "NAME      N  WHY\n干潮時  100\na\\tb      7  idle");
    }
}
