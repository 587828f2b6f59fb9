//! The counters that a throughput is the highest of, which only NVPW's evaluator lists.

use std::ffi::CStr;

use super::chip::Class;
use super::{Blob, Cupti, abi, text};
use crate::Result;

/// The base names of a throughput's counters, those of its parts included, in order and each once.
pub fn of(cupti: &'static Cupti, chip: &CStr, throughput: &CStr) -> Result<Vec<String>> {
    let evaluator = Evaluator::open(cupti, chip)?;
    let (mut throughputs, mut counters) = (Vec::from_iter(evaluator.find(throughput)?), Vec::new());
    while let Some(throughput) = throughputs.pop() {
        let (own, parts) = evaluator.members(throughput)?;
        counters.extend(own);
        throughputs.extend(parts);
    }
    let mut names = evaluator.counter_names(&counters)?;
    names.sort();
    names.dedup();
    Ok(names)
}

struct Evaluator {
    cupti: &'static Cupti,
    object: abi::Object,
    /// The evaluator lives in this.
    _memory: Blob,
}

impl Evaluator {
    fn open(cupti: &'static Cupti, chip: &CStr) -> Result<Self> {
        // SAFETY: the name is live, and the memory has the size that was given for it.
        unsafe {
            cupti.call(abi::PerfHostOpen::default())?;
            let sized =
                cupti.call(abi::EvaluatorSize { pChipName: chip.as_ptr(), ..<_>::default() })?;
            let mut memory = Blob::zeroed(sized.scratchBufferSize);
            let opened = cupti.call(abi::EvaluatorOpen {
                pScratchBuffer: memory.as_mut_ptr(),
                scratchBufferSize: memory.len,
                pChipName: chip.as_ptr(),
                ..<_>::default()
            })?;
            Ok(Self { cupti, object: opened.pMetricsEvaluator, _memory: memory })
        }
    }

    /// A throughput's index; `None` for another sort of metric.
    fn find(&self, name: &CStr) -> Result<Option<usize>> {
        let (object, name) = (self.object, name.as_ptr());
        let ask =
            abi::MetricIndex { pMetricsEvaluator: object, pMetricName: name, ..<_>::default() };
        // SAFETY: the object and the name are live.
        let found = unsafe { self.cupti.call(ask) }?;
        Ok((found.metricType == Class::Throughput as u8).then_some(found.metricIndex))
    }

    /// The indices of a throughput's own counters, and of the throughputs within it.
    fn members(&self, throughput: usize) -> Result<(Vec<usize>, Vec<usize>)> {
        let ask = abi::Throughput {
            pMetricsEvaluator: self.object,
            throughputMetricIndex: throughput,
            ..<_>::default()
        };
        // SAFETY: the object is live, and the lists are its own.
        unsafe {
            let all = |first: *const usize, count| (0..count).map(|at| *first.add(at)).collect();
            let it = self.cupti.call(ask)?;
            Ok((
                all(it.pCounterIndices, it.numCounters),
                all(it.pSubThroughputIndices, it.numSubThroughputs),
            ))
        }
    }

    fn counter_names(&self, counters: &[usize]) -> Result<Vec<String>> {
        let (object, class) = (self.object, Class::Counter as u8);
        let ask =
            abi::MetricNames { pMetricsEvaluator: object, metricType: class, ..<_>::default() };
        // SAFETY: the object is live, and has a name at each offset of its list.
        unsafe {
            let all = self.cupti.call(ask)?;
            let offsets = std::slice::from_raw_parts(all.pMetricNameBeginIndices, all.numMetrics);
            let offsets = counters.iter().filter_map(|counter| offsets.get(*counter));
            Ok(offsets.map(|offset| text(all.pMetricNames.add(*offset))).collect())
        }
    }
}

impl Drop for Evaluator {
    fn drop(&mut self) {
        let close = abi::EvaluatorClose { pMetricsEvaluator: self.object, ..<_>::default() };
        // SAFETY: the object is ours, and is not used again.
        let _ = unsafe { self.cupti.call(close) };
    }
}
