//! The revised simplex method for covering: the cheapest amounts of columns that meet the demand of every row.
//!
//! Columns can be added between solves, and each solve starts where the last one ended.

const TOLERANCE: f64 = 1e-7;
/// Arithmetic along a row is this much cheaper than the solver's unit of work.
const DENSE_DISCOUNT: f64 = 16.0;
const MOST_PIVOTS_FOR_EACH_ROW: usize = 30;

pub struct Column {
    pub price: f64,
    pub rows: Vec<(usize, f64)>,
}

pub struct Simplex {
    /// First a column that covers each row alone, then one for each row's surplus, then those added.
    pub columns: Vec<Column>,
    pub duals: Vec<f64>,
    basis: Vec<usize>,
    amounts: Vec<f64>,
    /// The inverse of the basis, row by row.
    inverse: Vec<Vec<f64>>,
}

impl Simplex {
    /// `alone` has, for each row, the price of a column that covers only that row, and by how much.
    pub fn new(demands: &[f64], alone: Vec<(f64, f64)>) -> Self {
        let size = demands.len();
        let only =
            |row: usize, price: f64, amount: f64| Column { price, rows: vec![(row, amount)] };
        let covers = (0..size).map(|row| only(row, alone[row].0, alone[row].1));
        let diagonal = |row: usize| {
            (0..size).map(|at| if at == row { 1.0 / alone[row].1 } else { 0.0 }).collect()
        };
        // Slightly unequal demands keep the method from going round in circles.
        let nudged = |row: usize| demands[row] + 1e-6 * (1.0 + row as f64 / size as f64);
        Self {
            columns: covers.chain((0..size).map(|row| only(row, 0.0, -1.0))).collect(),
            duals: alone.iter().map(|(price, amount)| price / amount).collect(),
            basis: (0..size).collect(),
            amounts: (0..size).map(|row| nudged(row) / alone[row].1).collect(),
            inverse: (0..size).map(diagonal).collect(),
        }
    }

    /// The columns in use, with their amounts.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f64)> {
        self.basis.iter().copied().zip(self.amounts.iter().copied())
    }

    pub fn cost(&self) -> f64 {
        self.solution().map(|(column, amount)| self.columns[column].price * amount).sum()
    }

    /// Pivots until no column lowers the cost, or `work` reaches `until`.
    pub fn optimise(&mut self, work: &mut f64, until: f64) {
        let size = self.basis.len();
        let mut promising: Vec<usize> = Vec::new();
        for _ in 0..size * MOST_PIVOTS_FOR_EACH_ROW {
            let least = TOLERANCE * self.duals.iter().copied().fold(0.0, f64::max);
            let mut best = self.best_of(&mut promising, least, work);
            if best.is_none() {
                promising.extend(0..self.columns.len());
                best = self.best_of(&mut promising, least, work);
            }
            match best {
                Some((column, gain)) if *work < until && self.pivot(column, gain) => {}
                _ => return,
            }
            *work += (size * size) as f64 / DENSE_DISCOUNT;
        }
    }

    /// Drops the candidates that gain nothing, and gives the one that gains most.
    fn best_of(
        &self,
        candidates: &mut Vec<usize>,
        least: f64,
        work: &mut f64,
    ) -> Option<(usize, f64)> {
        let mut best = None;
        candidates.retain(|&id| {
            let column = &self.columns[id];
            *work += 0.5 + column.rows.len() as f64 / 8.0;
            let gain = dot(&self.duals, column) - column.price;
            if gain > best.map_or(least, |(_, most)| most) {
                best = Some((id, gain));
            }
            gain > least
        });
        best
    }

    fn pivot(&mut self, entering: usize, gain: f64) -> bool {
        let column = &self.columns[entering];
        let direction: Vec<f64> = self.inverse.iter().map(|row| dot(row, column)).collect();
        let reach = |row: usize| self.amounts[row].max(0.0) / direction[row];
        let blocking = (0..direction.len()).filter(|&row| direction[row] > TOLERANCE);
        let Some(leaving) = blocking.min_by(|&a, &b| reach(a).total_cmp(&reach(b))) else {
            return false;
        };
        let step = reach(leaving);
        let mut pivot_row = std::mem::take(&mut self.inverse[leaving]);
        pivot_row.iter_mut().for_each(|entry| *entry /= direction[leaving]);
        for (row, &along) in direction.iter().enumerate().filter(|(_, along)| **along != 0.0) {
            super::add_to(&mut self.inverse[row], &pivot_row, -along);
            self.amounts[row] -= along * step;
        }
        super::add_to(&mut self.duals, &pivot_row, -gain);
        (self.inverse[leaving], self.amounts[leaving]) = (pivot_row, step);
        self.basis[leaving] = entering;
        true
    }
}

fn dot(dense: &[f64], column: &Column) -> f64 {
    column.rows.iter().map(|&(row, amount)| dense[row] * amount).sum()
}
