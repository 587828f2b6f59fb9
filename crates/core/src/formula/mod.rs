//! Formulas: infix text over named events, checked once and compiled for each plan.

mod parse;
mod program;
mod text;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use parse::{Fault, is_name_character, parse};
pub use program::ZeroDivision;
pub(crate) use program::{Program, ProgramBuilder};

use crate::catalog::{Event, EventRun, HardwareEvent};

/// The most operations in a formula, with the counters that it names written out.
const MAX_SIZE: u32 = 100_000;

/// A number that describes the device. Formulas read it when they are computed, since a client of
/// GPUPerfAPI may correct it at any time.
#[derive(Clone, Debug)]
pub(crate) struct Constant(Arc<AtomicU64>);

impl Constant {
    pub fn new(value: f64) -> Self {
        Self(Arc::new(value.to_bits().into()))
    }

    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

/// A checked formula. It gives one value, or one for each instance of a block.
#[derive(Clone, Debug)]
pub(crate) struct Expr(Arc<Measured>);

#[derive(Debug)]
struct Measured {
    node: Node,
    width: u16,
    depth: usize,
    size: u32,
}

#[derive(Debug)]
enum Node {
    Number(f64),
    Constant(Constant),
    Events(EventRun),
    /// Applied from left to right, instance by instance. A single value goes with every instance.
    Chain(Expr, Vec<(Operator, Expr)>),
    /// Folds the instances into one value.
    Reduce(Operator, Expr),
    If([Expr; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Greater,
}

impl Node {
    fn operands(&self) -> impl Iterator<Item = &Expr> {
        let (direct, chained): (&[Expr], &[(Operator, Expr)]) = match self {
            Self::Number(_) | Self::Constant(_) | Self::Events(_) => (&[], &[]),
            Self::Chain(first, rest) => (std::slice::from_ref(first), rest),
            Self::Reduce(_, operand) => (std::slice::from_ref(operand), &[]),
            Self::If(operands) => (operands, &[]),
        };
        direct.iter().chain(chained.iter().map(|(_, operand)| operand))
    }
}

impl Expr {
    pub fn number(number: f64) -> Self {
        Self(Arc::new(Measured { node: Node::Number(number), width: 1, depth: 1, size: 1 }))
    }

    pub fn constant(constant: Constant) -> Self {
        Self(Arc::new(Measured { node: Node::Constant(constant), width: 1, depth: 1, size: 1 }))
    }

    pub fn events(run: EventRun) -> Self {
        Self(Arc::new(Measured { width: run.count, node: Node::Events(run), depth: 1, size: 1 }))
    }

    fn new(node: Node) -> Result<Self, String> {
        let (mut width, mut depth, mut size) = (1, 0, 0_u32);
        for Self(operand) in node.operands() {
            if width != 1 && operand.width != 1 && width != operand.width {
                return Err(format!(
                    "events with {width} and {} instances are combined: put sum(), avg() or max() \
                     around each",
                    operand.width
                ));
            }
            width = width.max(operand.width);
            depth = depth.max(operand.depth + 1);
            size = size.saturating_add(operand.size);
        }
        size = size.saturating_add(u32::from(width).saturating_mul(node.operands().count() as u32));
        if depth > parse::MAX_DEPTH {
            return Err(parse::too_deep());
        }
        if size > MAX_SIZE {
            return Err(format!(
                "the formula has over {MAX_SIZE} operations, with the names in it written out"
            ));
        }
        let width = if matches!(node, Node::Reduce(..)) { 1 } else { width };
        Ok(Self(Arc::new(Measured { node, width, depth, size })))
    }

    /// How many values it gives.
    pub fn width(&self) -> u16 {
        self.0.width
    }

    /// How many operations it has, with the formulas that it names written out.
    pub fn size(&self) -> u32 {
        self.0.size
    }

    /// The sum over the instances.
    pub fn sum(self) -> Result<Self, String> {
        self.reduce(Operator::Add)
    }

    fn reduce(self, operator: Operator) -> Result<Self, String> {
        if self.width() == 1 { Ok(self) } else { Self::new(Node::Reduce(operator, self)) }
    }

    /// Those of an event's instances from `start` up to `end` that the device has.
    pub fn instances(&self, start: u16, end: u16) -> Result<Self, String> {
        let Node::Events(EventRun { first: Event::Hardware(first), count }) = &self.0.node else {
            return Err("only a hardware event has instances to pick".into());
        };
        if start >= end {
            return Err(format!("there are no instances from {start} up to {end}"));
        }
        let end = end.min(*count);
        if start >= end {
            return Err(format!("this device has instances 0 to {} of that event", count - 1));
        }
        let first = Event::Hardware(HardwareEvent { instance: first.instance + start, ..*first });
        Ok(Self::events(EventRun { first, count: end - start }))
    }

    /// The events that it reads, each once, in the order in which it first names them.
    pub fn runs(&self) -> Vec<EventRun> {
        let mut runs = Vec::new();
        self.visit_runs(&mut |run| runs.push(run.clone()));
        if runs.len() > 1 {
            let mut seen = rustc_hash::FxHashSet::default();
            runs.retain(|run| seen.insert(run.clone()));
        }
        runs
    }

    /// Shows `visit` each place where the formula names an event.
    pub fn visit_runs(&self, visit: &mut impl FnMut(&EventRun)) {
        match &self.0.node {
            Node::Events(run) => visit(run),
            node => node.operands().for_each(|operand| operand.visit_runs(visit)),
        }
    }
}
