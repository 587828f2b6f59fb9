//! Sparse normal equations over the parts of kinds, solved for amounts that are not negative.
//!
//! A kind is tied only to those that run just before or after it. So a few kinds at a time are
//! solved exactly, with their closest neighbours, and the work grows as the number of kinds does.

use rustc_hash::FxHashMap;

use super::shape::{PARTS, Parts};

/// This many kinds are solved at a time, together with this many of their neighbours.
const CORE: usize = 8;
const HALO: usize = 12;

pub(super) type Block = [Parts; PARTS];

/// The curvature and slope of the misfit, at the amounts so far. Kinds count from 0.
pub(super) struct Normal {
    /// The block of kinds `(a, b)`, where `a >= b`, has a row for each part of `a`.
    blocks: FxHashMap<(usize, usize), Block>,
    neighbours: Vec<Vec<usize>>,
    pub slopes: Vec<Parts>,
}

impl Normal {
    pub fn new(kinds: usize) -> Self {
        let (neighbours, slopes) = (vec![Vec::new(); kinds], vec![[0.0; PARTS]; kinds]);
        Self { blocks: FxHashMap::default(), neighbours, slopes }
    }

    /// Adds `value(p, q)` between each part `p` of `a` and `q` of `b`.
    pub fn add(&mut self, a: usize, b: usize, value: impl Fn(usize, usize) -> f64) {
        let block = self.blocks.entry((a.max(b), a.min(b))).or_insert_with(|| {
            self.neighbours[a].push(b);
            self.neighbours[b].extend((a != b).then_some(a));
            Block::default()
        });
        for (p, row) in block.iter_mut().enumerate() {
            for (q, sum) in row.iter_mut().enumerate() {
                *sum += if a >= b { value(p, q) } else { value(q, p) };
            }
        }
    }

    fn block(&self, a: usize, b: usize) -> Option<Block> {
        let block = self.blocks.get(&(a.max(b), a.min(b)))?;
        Some(if a >= b { *block } else { std::array::from_fn(|p| block.map(|row| row[p])) })
    }

    /// Improves the amounts, and gives the variance of each kind's sum.
    pub fn sweep(&mut self, amounts: &mut [Parts]) -> Vec<f64> {
        let kinds: Vec<_> = (0..amounts.len()).collect();
        let mut variances = Vec::with_capacity(kinds.len());
        for core in kinds.chunks(CORE) {
            let members = self.with_halo(core);
            let matrix = self.dense(&members);
            let factor = Cholesky::of(&matrix, &vec![false; matrix.len()]);
            variances.extend(
                (members.len() - core.len()..members.len())
                    .map(|at| factor.variance_of_sum(at * PARTS)),
            );
            let flat = |of: &[Parts]| members.iter().flat_map(|kind| of[*kind]).collect::<Vec<_>>();
            let steps = bounded_steps(&matrix, factor, &flat(&self.slopes), &flat(amounts));
            for (&kind, step) in members.iter().zip(steps.chunks(PARTS)) {
                self.take_step(kind, step, &mut amounts[kind]);
            }
        }
        variances
    }

    /// The kinds that are most confounded with the core, and then the core.
    fn with_halo(&self, core: &[usize]) -> Vec<usize> {
        let mut ties = FxHashMap::<usize, f64>::default();
        let sum = |a, b| self.block(a, b).map_or(0.0, |block| block.as_flattened().iter().sum());
        for &kind in core {
            for &other in self.neighbours[kind].iter().filter(|other| !core.contains(other)) {
                let tie = sum(kind, other).powi(2) / (sum(kind, kind) * sum(other, other));
                *ties.entry(other).or_default() += tie;
            }
        }
        let mut ties: Vec<_> = ties.into_iter().filter(|(_, tie)| *tie > 1e-4).collect();
        ties.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        ties.iter().take(HALO).map(|(kind, _)| kind).chain(core).copied().collect()
    }

    fn dense(&self, members: &[usize]) -> Vec<Vec<f64>> {
        let mut matrix = vec![Vec::with_capacity(members.len() * PARTS); members.len() * PARTS];
        for (rows, &a) in matrix.chunks_mut(PARTS).zip(members) {
            for &b in members {
                let block = self.block(a, b).unwrap_or_default();
                rows.iter_mut().zip(block).for_each(|(row, values)| row.extend(values));
            }
        }
        matrix
    }

    fn take_step(&mut self, kind: usize, step: &[f64], amounts: &mut Parts) {
        amounts.iter_mut().zip(step).for_each(|(amount, step)| *amount += step);
        for &other in &self.neighbours[kind] {
            let block = self.block(other, kind).unwrap_or_default();
            self.slopes[other]
                .iter_mut()
                .zip(block)
                .for_each(|(slope, row)| *slope -= dot(&row, step));
        }
    }
}

/// The best steps that leave no amount negative. Those that would be are held at 0, in a few rounds.
fn bounded_steps(
    matrix: &[Vec<f64>],
    factor: Cholesky,
    slopes: &[f64],
    amounts: &[f64],
) -> Vec<f64> {
    let mut steps = factor.solve(slopes);
    let mut held = vec![false; amounts.len()];
    for _ in 0..3 {
        let mut has_changed = false;
        for (at, held) in held.iter_mut().enumerate() {
            let holds = if *held {
                slopes[at] < dot(&matrix[at], &steps)
            } else {
                amounts[at] + steps[at] < 0.0
            };
            has_changed |= std::mem::replace(held, holds) != holds;
        }
        if !has_changed {
            break;
        }
        let to_zero: Vec<_> =
            amounts.iter().zip(&held).map(|(it, held)| if *held { -it } else { 0.0 }).collect();
        let rest = |at: usize| {
            if held[at] { to_zero[at] } else { slopes[at] - dot(&matrix[at], &to_zero) }
        };
        steps = Cholesky::of(matrix, &held).solve(&(0..held.len()).map(rest).collect::<Vec<_>>());
    }
    steps.iter().zip(amounts).map(|(step, amount)| step.max(-amount)).collect()
}

/// The lower triangle of a matrix's root, row by row.
struct Cholesky(Vec<Vec<f64>>);

impl Cholesky {
    /// Unknowns that are `held` get rows of the identity.
    fn of(matrix: &[Vec<f64>], held: &[bool]) -> Self {
        let mut rows: Vec<Vec<f64>> = Vec::with_capacity(matrix.len());
        for (at, given) in matrix.iter().enumerate() {
            let mut row = vec![0.0; at + 1];
            let first =
                if held[at] { at } else { given.iter().position(|it| *it != 0.0).unwrap_or(at) };
            for column in (first..at).filter(|column| !held[*column]) {
                let above = &rows[column];
                row[column] = (given[column] - dot(&row[first..column], &above[first..column]))
                    / above[column];
            }
            // Rounding must not make a pivot vanish where kinds cannot be told apart at all.
            let pivot = (given[at] * (1.0 + 1e-11) - dot(&row, &row)).max(1e-12 * given[at]);
            row[at] = if held[at] { 1.0 } else { pivot.sqrt() };
            rows.push(row);
        }
        Self(rows)
    }

    fn forward(&self, from: usize, values: &mut [f64]) {
        for (at, row) in self.0.iter().enumerate().skip(from) {
            values[at] = (values[at] - dot(&row[from..at], &values[from..at])) / row[at];
        }
    }

    fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut values = right.to_vec();
        self.forward(0, &mut values);
        for (at, row) in self.0.iter().enumerate().rev() {
            let solved = values[at] / row[at];
            values[..at].iter_mut().zip(row).for_each(|(value, weight)| *value -= weight * solved);
            values[at] = solved;
        }
        values
    }

    /// Of the parts that begin at this unknown.
    fn variance_of_sum(&self, first: usize) -> f64 {
        let mut values = vec![0.0; self.0.len()];
        values[first..first + PARTS].fill(1.0);
        self.forward(first, &mut values);
        dot(&values, &values)
    }
}

/// In four lanes, which the compiler may not make by itself.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (a.chunks_exact(4), b[..a.len()].chunks_exact(4));
    let rest: f64 = a.remainder().iter().zip(b.remainder()).map(|(a, b)| a * b).sum();
    let mut sums = [0.0; 4];
    for (a, b) in a.zip(b) {
        sums = [
            sums[0] + a[0] * b[0],
            sums[1] + a[1] * b[1],
            sums[2] + a[2] * b[2],
            sums[3] + a[3] * b[3],
        ];
    }
    rest + sums[0] + sums[1] + sums[2] + sums[3]
}
