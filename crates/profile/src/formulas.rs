//! Computes the metrics that are formulas over a row's other metrics. It is done again whenever rows
//! are added up, since the mean of some ratios is not the ratio of their sums.

use gputally_core::QueryFormula;

use crate::{Cell, Metric, Quality, Reason, Row, Summary};

/// The formulas among some metrics.
pub(crate) struct Formulas(Vec<PlacedFormula>);

struct PlacedFormula {
    metric: usize,
    formula: QueryFormula,
    /// For each input, the metrics that are that query, under whatever name.
    inputs: Vec<Vec<usize>>,
    /// It is only another name for a query, which the probe may have counted under that name.
    is_alias: bool,
}

impl Summary {
    /// Gives each row the values of the metrics that are formulas.
    pub fn compute_formulas(&mut self) {
        let formulas = Formulas::among(&self.metrics);
        self.rows.iter_mut().for_each(|row| formulas.compute(row));
    }
}

impl Formulas {
    pub fn among(metrics: &[Metric]) -> Self {
        let query_of = |metric: &Metric| QueryFormula::query_named(&metric.name);
        let places = |input: &&str| {
            (0..metrics.len()).filter(|&it| query_of(&metrics[it]) == Some(input)).collect()
        };
        let placed = |(place, metric): (usize, &Metric)| {
            let formula = QueryFormula::parse(metric.formula.as_ref()?)?;
            let (inputs, is_alias) =
                (formula.inputs().iter().map(places).collect(), query_of(metric).is_some());
            Some(PlacedFormula { metric: place, formula, inputs, is_alias })
        };
        Self(metrics.iter().enumerate().filter_map(placed).collect())
    }

    /// `row` has a cell for each of the metrics.
    pub fn applied_to(&self, mut row: Row) -> Row {
        self.compute(&mut row);
        row
    }

    fn compute(&self, row: &mut Row) {
        for placed in &self.0 {
            if let Some(cell) = placed.cell(row) {
                row.cells[placed.metric] = cell;
            }
        }
    }
}

impl PlacedFormula {
    /// `None` if the cell that the row has says more.
    fn cell(&self, row: &Row) -> Option<Cell> {
        let best = |places: &Vec<usize>| {
            let cells = places.iter().map(|&place| &row.cells[place]);
            cells.min_by_key(|cell| cell.value.number().is_none())
        };
        let cells: Vec<&Cell> = self.inputs.iter().map(best).collect::<Option<_>>()?;
        if self.is_alias {
            let lacks = row.cells[self.metric].value.number().is_none();
            return cells
                .first()
                .filter(|it| lacks && it.value.number().is_some())
                .map(|&it| it.clone());
        }
        if let Some(reason) = cells.iter().find_map(|cell| cell.value.why()) {
            return Some(Cell::unavailable(reason.clone()));
        }
        let numbers: Vec<_> = cells.iter().filter_map(|cell| cell.value.number()).collect();
        let number = self.formula.compute(&numbers);
        if !number.is_finite() {
            return Some(Cell::unavailable(Reason::DividesByZero));
        }
        let worst = cells.iter().max_by_key(|cell| cell.value.quality());
        let quality = worst.and_then(|cell| cell.value.quality()).unwrap_or(Quality::Exact);
        let launches = cells.iter().map(|cell| cell.launches).min().unwrap_or(row.calls);
        let mut cell = Cell::measured(number, quality, launches);
        cell.remark = worst.and_then(|cell| cell.remark.clone());
        cell.uncertainty = self.uncertainty(&cells, &numbers, number);
        Some(cell)
    }

    /// What each input's margin moves the value by, added up.
    fn uncertainty(&self, cells: &[&Cell], numbers: &[f64], value: f64) -> Option<f64> {
        let shift = |(input, cell): (usize, &&Cell)| {
            let mut moved = numbers.to_vec();
            moved[input] *= 1.0 - cell.uncertainty?;
            Some((self.formula.compute(&moved) / value - 1.0).abs())
        };
        cells.iter().enumerate().filter_map(shift).reduce(|a, b| a + b).filter(|it| it.is_finite())
    }
}
