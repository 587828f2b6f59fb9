//! Words for how a value is known, the same in every output.

use gputally_profile::{Cell, Figure, Row, Standing, Summary};

use crate::units;

/// Why a value past the hardware's peak is not shown.
pub(crate) const PAST_PEAK: &str = "what was measured is past the hardware's peak, and so is wrong";

/// A cell as the outputs for programs give it.
pub(crate) struct Stated<'a> {
    cell: &'a Cell,
    pub figure: Option<Figure>,
    unit: &'a str,
}

impl<'a> Stated<'a> {
    pub fn of(summary: &'a Summary, row: &'a Row, metric: usize) -> Self {
        let (figure, unit) = (summary.figure(row, metric), &summary.metrics[metric].unit);
        Self { cell: &row.cells[metric], figure, unit }
    }

    /// Of a cell that is not a whole row's.
    pub fn alone(summary: &'a Summary, cell: &'a Cell, metric: usize) -> Self {
        Self { cell, figure: summary.figure_of(cell, metric), unit: &summary.metrics[metric].unit }
    }

    pub fn number(&self) -> Option<f64> {
        self.figure?.given()
    }

    pub fn uncertainty(&self) -> Option<f64> {
        uncertainty(self.figure)
    }

    pub fn at_most(&self) -> Option<f64> {
        match self.figure?.standing() {
            Standing::AtMost(bound) => Some(bound),
            _ => None,
        }
    }

    /// Why there is no number, or what a reader should know about it.
    pub fn note(&self) -> Option<String> {
        let Some(figure) = self.figure else { return self.cell.value.reason().map(String::from) };
        let notes = caveat(figure, self.unit)
            .into_iter()
            .chain(self.cell.remark.as_deref().map(String::from));
        notes.reduce(|caveat, remark| format!("{caveat}; {remark}"))
    }

    /// `exact`, `sampled`, `shared` or `unavailable`, then any note after a colon.
    pub fn quality(&self) -> String {
        let quality = self.number().and(self.figure).map(|figure| figure.quality.to_string());
        let quality = quality.unwrap_or_else(|| "unavailable".into());
        self.note().map_or_else(|| quality.clone(), |note| format!("{quality}: {note}"))
    }
}

/// Of a number that is given, to three digits.
pub(crate) fn uncertainty(figure: Option<Figure>) -> Option<f64> {
    let share = figure.filter(|figure| figure.given().is_some())?.uncertainty()?;
    format!("{share:.2e}").parse().ok().filter(|share: &f64| share.is_finite())
}

/// What keeps a figure from being firm.
pub(crate) fn caveat(figure: Figure, unit: &str) -> Option<String> {
    Some(match (figure.standing(), figure.uncertainty()) {
        (Standing::Firm, _) => return None,
        (Standing::Rough, Some(share)) => {
            format!("rough, within {}", units::percent(100.0 * share))
        }
        (Standing::Rough, None) => "rough, by an unknown amount".into(),
        (Standing::AtMost(bound), _) => {
            format!(
                "it may be off by half or more, and is at most {}",
                units::quantity(bound, unit)
            )
        }
        (Standing::PastPeak, _) => format!("{PAST_PEAK}: {}", units::quantity(figure.number, unit)),
    })
}
