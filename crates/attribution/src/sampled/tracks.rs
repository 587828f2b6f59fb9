//! Merges samples into the points of a timeline, ever longer so that a long run's stay few.

use gputally_spool::Span;

use super::Nature;

const SHORTEST_NS: u64 = 1_000_000;
/// A point is at least the time so far over this.
const POINTS_PER_RUN: u64 = 10_000;

/// The point that is being filled.
pub struct Tracks {
    natures: Vec<Nature>,
    origin_ns: Option<u64>,
    span: Option<(u64, u64)>,
    amounts: Vec<f64>,
}

impl Tracks {
    /// For samples of metrics with these natures.
    pub fn new(natures: Vec<Nature>) -> Self {
        Self { amounts: vec![0.0; natures.len()], natures, origin_ns: None, span: None }
    }

    /// Adds samples, and gives the points that they complete. No point spans a gap in the samples.
    pub fn add(&mut self, spans: &[(u64, u64)], values: &[f64]) -> Vec<(Span, Vec<f64>)> {
        let mut points = Vec::new();
        for (&(start, end), values) in spans.iter().zip(values.chunks_exact(self.natures.len())) {
            if self.span.is_some_and(|(_, last)| last != start) {
                points.extend(self.take());
            }
            let first = self.span.map_or(start, |(first, _)| first);
            self.span = Some((first, end));
            for ((sum, nature), value) in self.amounts.iter_mut().zip(&self.natures).zip(values) {
                *sum += nature.amount(*value, end - start);
            }
            let elapsed_ns = end.saturating_sub(*self.origin_ns.get_or_insert(start));
            // A little less than whole, as samples of just that length vary.
            if end - first >= (elapsed_ns / POINTS_PER_RUN).max(SHORTEST_NS) * 19 / 20 {
                points.extend(self.take());
            }
        }
        points
    }

    /// Samples as one point: the time that they cover, and each metric over that time.
    pub fn whole(natures: &[Nature], spans: &[(u64, u64)], values: &[f64]) -> (u64, Vec<f64>) {
        let time_ns = spans.iter().map(|(start, end)| end - start).sum();
        let over_all = |(metric, nature): (usize, &Nature)| {
            let samples = spans.iter().zip(values.chunks_exact(natures.len()));
            let amounts =
                samples.map(|((start, end), values)| nature.amount(values[metric], end - start));
            amounts.sum::<f64>() / if nature.is_mean() { time_ns as f64 } else { 1.0 }
        };
        (time_ns, natures.iter().enumerate().map(over_all).collect())
    }

    fn take(&mut self) -> Option<(Span, Vec<f64>)> {
        let (start, end) = self.span.take()?;
        let value = |(sum, nature): (&mut f64, &Nature)| {
            std::mem::take(sum) / if nature.is_mean() { (end - start) as f64 } else { 1.0 }
        };
        Some((
            Span::between(start, end),
            self.amounts.iter_mut().zip(&self.natures).map(value).collect(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_summed_and_rates_are_averaged_by_time() {
        let mut tracks = Tracks::new(vec![Nature::Count, Nature::Rate]);
        let points = tracks.add(&[(0, 250_000), (250_000, 1_000_000)], &[3.0, 100.0, 4.0, 20.0]);
        assert_eq!(points, [(Span::between(0, 1_000_000), vec![7.0, 40.0])]);
    }
}
