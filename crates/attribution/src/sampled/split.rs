//! Divides each sample among the launches that overlap it.

use super::stream::{Nature, Stream};
use super::{Claim, Launch};

/// Work shows in the counters a little outside its traced span.
const LEAD_NS: u64 = 500;
const LAG_NS: u64 = 500;
/// A sample is first divided by time, and then again by each launch's rate as that gave it.
const REFINEMENTS: usize = 2;

/// What the samples say of one launch.
#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    /// For each metric, the amount that adds up.
    pub amounts: Vec<f64>,
    /// The share of its time that samples cover.
    pub coverage: f64,
    /// How far its samples are free of other work, from 0 to 1.
    pub purity: f64,
    /// The mean length of its samples.
    pub interval_ns: f64,
}

/// Where a launch and a sample overlap.
struct Piece {
    launch: usize,
    sample: usize,
    overlap_ns: f64,
}

/// A reading for each launch. `likeness` gives launches that do the same work the same number.
pub(super) fn split(stream: &Stream, launches: &[Launch], likeness: &[u64]) -> Vec<Reading> {
    let blank = Reading { amounts: vec![0.0; stream.width()], ..Reading::default() };
    let mut readings = vec![blank; launches.len()];
    let mut pieces = pieces(stream, launches, &mut readings);
    let in_proportion = |piece: &Piece| launches[piece.launch].claim == Claim::InProportion;
    for piece in pieces.extract_if(.., |piece| in_proportion(piece)) {
        take_in_proportion(stream, &piece, &mut readings[piece.launch]);
    }
    pieces.sort_by_key(|piece| piece.sample);
    let samples = || pieces.chunk_by(|a, b| a.sample == b.sample);
    samples().for_each(|sample| weigh_purity(sample, likeness, &mut readings));

    let covered_ns: Vec<_> = readings.iter().map(|reading| reading.coverage).collect();
    for metric in 0..stream.width() {
        let is_ratio = stream.natures[metric] == Nature::Ratio;
        let mut amounts = vec![0.0; launches.len()];
        for round in 0..=if is_ratio { 0 } else { REFINEMENTS } {
            let before = std::mem::replace(&mut amounts, vec![0.0; launches.len()]);
            let rate = |launch: usize| match round {
                0 => 1.0,
                _ => before[launch] / covered_ns[launch] + f64::EPSILON,
            };
            for sample in samples() {
                let weight = |piece: &Piece| piece.overlap_ns * rate(piece.launch);
                let (start, end) = stream.spans[sample[0].sample];
                let whole =
                    if is_ratio { (end - start) as f64 } else { sample.iter().map(weight).sum() };
                let amount = stream.amounts(sample[0].sample)[metric];
                for piece in sample {
                    amounts[piece.launch] += amount * weight(piece) / whole;
                }
            }
        }
        readings
            .iter_mut()
            .zip(amounts)
            .for_each(|(reading, amount)| reading.amounts[metric] += amount);
    }
    for (reading, launch) in readings.iter_mut().zip(launches) {
        finish(stream, launch, reading);
    }
    readings
}

fn padded(launch: &Launch) -> (u64, u64) {
    (launch.start_ns.saturating_sub(LEAD_NS), launch.end_ns.saturating_add(LAG_NS))
}

/// Also sums, in each reading, the time that is covered and the intervals that cover it.
fn pieces(stream: &Stream, launches: &[Launch], readings: &mut [Reading]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (index, (launch, reading)) in launches.iter().zip(readings).enumerate() {
        let (start, end) = padded(launch);
        for sample in stream.touching(start, end) {
            let (sample_start, sample_end) = stream.spans[sample];
            let overlap_ns = (end.min(sample_end) - start.max(sample_start)) as f64;
            reading.coverage += overlap_ns;
            reading.interval_ns += overlap_ns * (sample_end - sample_start) as f64;
            pieces.push(Piece { launch: index, sample, overlap_ns });
        }
    }
    pieces
}

fn take_in_proportion(stream: &Stream, piece: &Piece, reading: &mut Reading) {
    let (start, end) = stream.spans[piece.sample];
    let share = piece.overlap_ns / (end - start) as f64;
    for (own, amount) in reading.amounts.iter_mut().zip(stream.amounts(piece.sample)) {
        *own += share * amount;
    }
    // The rest of the sample is unknown, so a part counts for less than it would beside known work.
    reading.purity += piece.overlap_ns * if share < 1.0 { 0.0 } else { 1.0 };
}

fn weigh_purity(sample: &[Piece], likeness: &[u64], readings: &mut [Reading]) {
    let all: f64 = sample.iter().map(|piece| piece.overlap_ns).sum();
    let longest = sample.iter().max_by(|a, b| a.overlap_ns.total_cmp(&b.overlap_ns));
    let main = longest.map(|piece| likeness[piece.launch]);
    let is_main = |piece: &&Piece| Some(likeness[piece.launch]) == main;
    let main_ns: f64 = sample.iter().filter(is_main).map(|piece| piece.overlap_ns).sum();
    for piece in sample {
        let own = if is_main(&piece) { main_ns } else { piece.overlap_ns };
        readings[piece.launch].purity += piece.overlap_ns * own / all;
    }
}

/// Turns the sums over time into shares, and scales up a launch that is only partly covered.
fn finish(stream: &Stream, launch: &Launch, reading: &mut Reading) {
    let ((start, end), covered_ns) = (padded(launch), reading.coverage);
    if covered_ns == 0.0 {
        return;
    }
    reading.coverage /= (end - start) as f64;
    reading.purity /= covered_ns;
    reading.interval_ns /= covered_ns;
    for (amount, nature) in reading.amounts.iter_mut().zip(&stream.natures) {
        *amount = match nature {
            Nature::Duration => launch.duration_ns(),
            Nature::Ratio => *amount / covered_ns * launch.duration_ns(),
            Nature::Count | Nature::Rate => *amount / reading.coverage,
            Nature::Instructions => {
                (*amount / reading.coverage - launch.tracer.instructions()).max(0.0)
            }
        };
    }
}
