//! From raw values to counters.

use super::{PassPlan, Plan};
use crate::{DataType, Event, Query, Raw, ZeroDivision};

/// The first whole number past which `f64` skips some.
const EXACT_IN_F64: u64 = 1 << 53;

impl Plan {
    /// Each counter's value from a value for each of [`Self::slots`], which it panics without.
    /// NaN stands for what is unavailable, in and out.
    #[doc(hidden)]
    pub fn evaluate(&self, raw: &[f64], zero_division: ZeroDivision) -> Vec<f64> {
        self.0.program.run(raw, zero_division).collect()
    }

    /// As [`Self::evaluate`], with each counter in its own data type, or with why it has no value.
    #[doc(hidden)]
    pub fn compute(&self, raw: &[Raw], zero_division: ZeroDivision) -> Vec<Raw> {
        let is_large = |raw: &Raw| matches!(raw, Raw::Count(EXACT_IN_F64..));
        let (mut has_large_input, mut exact) = (None, None);
        let reals: Vec<_> = raw.iter().map(Raw::to_f64).collect();
        let numbers = self.0.program.run(&reals, zero_division).zip(self.counters()).enumerate();
        let typed = numbers.map(|(position, (number, counter))| {
            if !number.is_finite() {
                return self.explain(position, number, raw);
            }
            if counter.data_type() != DataType::Uint64 {
                return Raw::Real(number);
            }
            let may_be_rounded = number >= EXACT_IN_F64 as f64
                || *has_large_input.get_or_insert_with(|| raw.iter().any(is_large));
            let exactly = || exact.get_or_insert_with(|| self.0.program.run_exactly(raw))[position];
            match may_be_rounded.then(exactly).flatten() {
                Some(count) => Raw::Count(count),
                None if (0.0..=u64::MAX as f64).contains(&number) => Raw::Count(number as u64),
                None => {
                    Raw::Missing(format!("its formula gives {number}, which is no count").into())
                }
            }
        });
        typed.collect()
    }

    fn explain(&self, position: usize, number: f64, raw: &[Raw]) -> Raw {
        let mut inputs = self.0.inputs[position].iter().flat_map(|slots| &raw[slots.clone()]);
        match inputs.find(|input| !input.to_f64().is_finite()) {
            Some(missing @ Raw::Missing(_)) => missing.clone(),
            Some(_) => Raw::Missing("the driver gave no number".into()),
            None if number.is_nan() => Raw::Missing("its formula divides by zero".into()),
            None => Raw::Missing("its formula overflows".into()),
        }
    }

    /// Appends to `total` the values of `pass` over several parts of some work, each of which has
    /// a value for each of the pass's events.
    #[doc(hidden)]
    pub fn add_up<'p>(
        &self,
        pass: &PassPlan,
        mut parts: impl Iterator<Item = &'p [Raw]>,
        total: &mut Vec<Raw>,
    ) {
        let start = total.len();
        total.extend_from_slice(parts.next().unwrap_or_default());
        for part in parts {
            for ((sum, more), event) in total[start..].iter_mut().zip(part).zip(&pass.events) {
                *sum = self.join(event, sum, more);
            }
        }
    }

    fn join(&self, event: &Event, a: &Raw, b: &Raw) -> Raw {
        let in_time_order = || if a.to_f64() <= b.to_f64() { [a, b] } else { [b, a] };
        let timer = match event {
            Event::Hardware(event) if self.hardware().block(*event).timing => event.number % 3,
            Event::Query(Query::StartNs) => 1,
            Event::Query(Query::EndNs) => 2,
            _ => 0,
        };
        match (a, b, event) {
            (missing @ Raw::Missing(_), ..) | (_, missing @ Raw::Missing(_), _) => missing.clone(),
            (.., Event::Driver(event)) if !event.additive => Raw::Missing(
                format!("{} does not add up over parts of the work", event.name).into(),
            ),
            _ if timer == 1 => in_time_order()[0].clone(),
            _ if timer == 2 => in_time_order()[1].clone(),
            (Raw::Count(a), Raw::Count(b), _) => match a.checked_add(*b) {
                Some(sum) => Raw::Count(sum),
                None => Raw::Missing("the count does not fit 64 bits".into()),
            },
            _ => Raw::Real(a.to_f64() + b.to_f64()),
        }
    }
}
