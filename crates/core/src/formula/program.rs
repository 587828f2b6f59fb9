//! All of a plan's formulas as one list of steps, in which each shared part is computed once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Constant, Expr, Measured, Node, Operator};
use crate::Raw;
use crate::catalog::EventRun;

/// What a division by zero gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZeroDivision {
    /// No value for the counter.
    Unavailable,
    /// 0, with which the formula goes on, as in GPUPerfAPI.
    Zero,
}

/// Operands are the indices of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Number { bits: u64 },
    Constant { index: u32 },
    Input { slot: u32 },
    Reduce { operator: Operator, slot: u32, count: u16 },
    Apply(Operator, u32, u32),
    If([u32; 3]),
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    steps: Vec<Step>,
    constants: Vec<Constant>,
    outputs: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct ProgramBuilder {
    program: Program,
    known: FxHashMap<Step, u32>,
    /// The current formula's compiled parts, by address and instance.
    parts: FxHashMap<(*const Measured, u16), u32>,
}

impl ProgramBuilder {
    /// Adds an output. `slot_of` says where the first of a run's values is; the others follow it.
    pub fn add(&mut self, expr: &Expr, slot_of: &dyn Fn(&EventRun) -> u32) {
        self.parts.clear();
        let output = self.compile(expr, 0, slot_of);
        self.program.outputs.push(output);
    }

    pub fn finish(self) -> Program {
        self.program
    }

    fn compile(&mut self, expr: &Expr, instance: u16, slot_of: &dyn Fn(&EventRun) -> u32) -> u32 {
        let instance = if expr.width() == 1 { 0 } else { instance };
        let key = (Arc::as_ptr(&expr.0), instance);
        if let Some(step) = self.parts.get(&key) {
            return *step;
        }
        let step = match &expr.0.node {
            Node::Number(number) => self.step(Step::Number { bits: number.to_bits() }),
            Node::Constant(constant) => self.constant(constant),
            Node::Events(run) => {
                self.step(Step::Input { slot: slot_of(run) + u32::from(instance) })
            }
            Node::Chain(first, rest) => {
                let first = self.compile(first, instance, slot_of);
                rest.iter().fold(first, |left, (operator, right)| {
                    let right = self.compile(right, instance, slot_of);
                    self.step(Step::Apply(*operator, left, right))
                })
            }
            Node::Reduce(operator, operand) => self.reduce(*operator, operand, slot_of),
            Node::If(operands) => {
                let operands =
                    operands.each_ref().map(|part| self.compile(part, instance, slot_of));
                self.step(Step::If(operands))
            }
        };
        self.parts.insert(key, step);
        step
    }

    fn constant(&mut self, constant: &Constant) -> u32 {
        let known = &mut self.program.constants;
        let index =
            known.iter().position(|it| Arc::ptr_eq(&it.0, &constant.0)).unwrap_or_else(|| {
                known.push(constant.clone());
                known.len() - 1
            });
        self.step(Step::Constant { index: index as u32 })
    }

    fn reduce(
        &mut self,
        operator: Operator,
        operand: &Expr,
        slot_of: &dyn Fn(&EventRun) -> u32,
    ) -> u32 {
        if let Node::Events(run) = &operand.0.node {
            return self.step(Step::Reduce { operator, slot: slot_of(run), count: run.count });
        }
        let first = self.compile(operand, 0, slot_of);
        (1..operand.width()).fold(first, |left, instance| {
            let right = self.compile(operand, instance, slot_of);
            self.step(Step::Apply(operator, left, right))
        })
    }

    fn step(&mut self, step: Step) -> u32 {
        *self.known.entry(step).or_insert_with(|| {
            self.program.steps.push(step);
            self.program.steps.len() as u32 - 1
        })
    }
}

impl Program {
    /// Each formula's value. NaN stands for what is unavailable, in and out.
    pub fn run(
        &self,
        inputs: &[f64],
        zero_division: ZeroDivision,
    ) -> impl ExactSizeIterator<Item = f64> {
        let quotient = if zero_division == ZeroDivision::Zero { 0.0 } else { f64::NAN };
        let mut values: Vec<f64> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let value = |index: u32| values[index as usize];
            values.push(match *step {
                Step::Number { bits } => f64::from_bits(bits),
                Step::Constant { index } => self.constants[index as usize].get(),
                Step::Input { slot } => inputs[slot as usize],
                Step::Reduce { operator, slot, count } => {
                    reduce(operator, &inputs[slot as usize..][..count.into()])
                }
                Step::Apply(operator, a, b) => apply(operator, value(a), value(b), quotient),
                Step::If([condition, ..]) if value(condition).is_nan() => f64::NAN,
                Step::If([condition, then, _]) if value(condition) != 0.0 => value(then),
                Step::If([.., otherwise]) => value(otherwise),
            });
        }
        self.outputs.iter().map(move |output| values[*output as usize])
    }

    /// Each formula's value where whole numbers suffice for it, which stays exact past 2^53.
    pub fn run_exactly(&self, inputs: &[Raw]) -> Vec<Option<u64>> {
        let count_of = |raw: &Raw| if let Raw::Count(count) = raw { Some(*count) } else { None };
        let whole = |number: f64| Some(number as u64).filter(|whole| *whole as f64 == number);
        let mut values: Vec<Option<u64>> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let value = |index: u32| values[index as usize];
            values.push(match *step {
                Step::Number { bits } => whole(f64::from_bits(bits)),
                Step::Constant { index } => whole(self.constants[index as usize].get()),
                Step::Input { slot } => count_of(&inputs[slot as usize]),
                Step::Reduce { operator, slot, count } => inputs[slot as usize..][..count.into()]
                    .iter()
                    .map(count_of)
                    .reduce(|a, b| apply_exactly(operator, a, b))
                    .flatten(),
                Step::Apply(operator, a, b) => apply_exactly(operator, value(a), value(b)),
                Step::If([condition, then, otherwise]) => value(condition)
                    .and_then(|held| value(if held != 0 { then } else { otherwise })),
            });
        }
        self.outputs.iter().map(|output| values[*output as usize]).collect()
    }
}

fn reduce(operator: Operator, inputs: &[f64]) -> f64 {
    // The sum is NaN if any input is, which `f64::min` and `f64::max` would hide.
    let sum = fold_in_lanes(inputs, 0.0, |a, b| a + b);
    match operator {
        _ if sum.is_nan() => sum,
        Operator::Min => fold_in_lanes(inputs, f64::INFINITY, |a, b| if b < a { b } else { a }),
        Operator::Max => fold_in_lanes(inputs, f64::NEG_INFINITY, |a, b| if b > a { b } else { a }),
        _ => sum,
    }
}

/// Folds in four independent lanes, which the processor overlaps.
fn fold_in_lanes(inputs: &[f64], start: f64, fold: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = inputs.as_chunks::<4>();
    let mut lanes = [start; 4];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| fold(lanes[lane], chunk[lane]));
    }
    lanes.into_iter().chain(rest.iter().copied()).fold(start, fold)
}

fn apply(operator: Operator, a: f64, b: f64, quotient_by_zero: f64) -> f64 {
    match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        Operator::Divide if b == 0.0 => quotient_by_zero,
        Operator::Divide => a / b,
        Operator::Min => a.min(b),
        Operator::Max => a.max(b),
        Operator::Greater => f64::from(a > b),
    }
}

fn apply_exactly(operator: Operator, a: Option<u64>, b: Option<u64>) -> Option<u64> {
    let (a, b) = (a?, b?);
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => (a.checked_rem(b)? == 0).then(|| a / b),
        Operator::Min => Some(a.min(b)),
        Operator::Max => Some(a.max(b)),
        Operator::Greater => Some(u64::from(a > b)),
    }
}
