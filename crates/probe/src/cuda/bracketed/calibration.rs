//! What events and stamps add to a time, as measured on the GPU at hand before it has other work.

use gputally_nvidia::cuda::{Address, Edge, Function};
use gputally_nvidia::{Driver, Error, Result};
use gputally_spool::{Span, TraceSource};

use super::stopwatch::Stopwatch;

const TRIALS: usize = 9;
const COARSE_TRIALS: usize = 100;
const CHAINED_STAMPS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    /// From one event to the next, with nothing between them.
    pub between_events_ns: u64,
    /// The same with a kernel that does nothing between them.
    around_nothing_ns: u64,
    /// The same with a stamp between them. An event also waits for a kernel's stores to land.
    around_stamp_ns: u64,
    /// From one stamp to the next in a graph, which is what such a kernel takes.
    pub between_stamps_ns: u64,
    /// Whether the clock ticks in microseconds, so that short kernels have only means.
    pub is_coarse: bool,
}

impl Calibration {
    pub fn measure(stopwatch: &mut Stopwatch, gpu: u32) -> Result<Self> {
        const MAJOR_VERSION: u32 = 75;
        let stamps = chain_of_stamps(stopwatch)?;
        let steps = || stamps.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        // Before Hopper the clock is fine only for as long as some profiler asks for that.
        let is_coarse = Driver::load()?.attribute(gpu, MAJOR_VERSION)? < 9
            || steps().fold(0, greatest_common_divisor) >= 1000;
        let (nothing, stamp) = (stopwatch.nothing, stopwatch.stamp);
        let mut usual_ns = |kernel| usual_bracket_ns(stopwatch, kernel, is_coarse);
        Ok(Self {
            between_events_ns: usual_ns(None)?,
            around_nothing_ns: usual_ns(Some(nothing))?,
            around_stamp_ns: usual_ns(Some(stamp))?,
            between_stamps_ns: usual_step_ns(steps().collect()),
            is_coarse,
        })
    }

    /// How much longer a bracket is than the work within it.
    pub fn bracket_ns(&self) -> u64 {
        self.around_stamp_ns.saturating_sub(self.between_stamps_ns)
    }

    /// When the work within a bracket ran. A small copy or fill is done without a kernel, and faster.
    pub fn within(&self, bracket: Span, is_kernel: bool) -> Span {
        let is_like_kernel = is_kernel || bracket.duration_ns >= self.around_nothing_ns;
        let added_ns = if is_like_kernel { self.bracket_ns() } else { self.between_events_ns };
        let duration_ns = bracket.duration_ns.saturating_sub(added_ns).max(1);
        Span { start_ns: bracket.start_ns + added_ns / 2, duration_ns }
    }
}

fn no_room() -> Error {
    "gputally's events could not be made".into()
}

/// The lower quartile, as another process on the GPU can only make one longer. A coarse clock gives
/// one of two values, whose mean is right.
fn usual_bracket_ns(
    stopwatch: &mut Stopwatch,
    kernel: Option<Function>,
    is_coarse: bool,
) -> Result<u64> {
    let (cuda, stream) = (stopwatch.cuda, stopwatch.own_stream);
    let (word, mut times_ns) = (stopwatch.words_for_stamps(1).ok_or_else(no_room)?, Vec::new());
    for _ in 0..if is_coarse { COARSE_TRIALS } else { TRIALS } {
        let Some(mut bracket) = stopwatch.bracket(true, 0) else { continue };
        bracket.hold(cuda, stream)?;
        cuda.record(bracket.start, stream)?;
        if let Some(kernel) = kernel {
            cuda.launch_one_thread(kernel, word.first, stream)?;
        }
        cuda.record(bracket.end, stream)?;
        bracket.release();
        cuda.synchronize(stream)?;
        times_ns.extend(bracket.read(cuda)?.map(|reading| reading.span.duration_ns));
        stopwatch.recycle(bracket);
    }
    times_ns.sort_unstable();
    let quartile_ns = times_ns.get(times_ns.len() / 4).copied().ok_or_else(no_room)?;
    times_ns.retain(|time_ns| *time_ns < quartile_ns + 3 * TraceSource::COARSE_TICK_NS / 2);
    Ok(if is_coarse { times_ns.iter().sum::<u64>() / times_ns.len() as u64 } else { quartile_ns })
}

fn chain_of_stamps(stopwatch: &Stopwatch) -> Result<Vec<u64>> {
    let (cuda, stream) = (stopwatch.cuda, stopwatch.own_stream);
    let words = stopwatch.words_for_stamps(CHAINED_STAMPS).ok_or_else(no_room)?;
    let reading = stopwatch.words_for_reading(CHAINED_STAMPS).ok_or_else(no_room)?;
    let graph = cuda.new_graph()?;
    let add =
        |index| cuda.add_one_thread(graph, stopwatch.stamp, Address(words.first.0 + 8 * index));
    let nodes = (0..CHAINED_STAMPS).map(add).collect::<Result<Vec<_>>>()?;
    let edges: Vec<_> = nodes.windows(2).map(|pair| Edge::new(pair[0], pair[1])).collect();
    cuda.replace_edges(graph, &[], &edges)?;
    let exec = cuda.instantiate(graph, 0)?;
    // The first launch warms the caches.
    (0..2).try_for_each(|_| cuda.launch_graph(exec, stream))?;
    cuda.fetch(stream, words.first, stopwatch.on_host, reading.words.clone())?;
    cuda.synchronize(stream)?;
    cuda.destroy_exec(exec);
    cuda.destroy_graph(graph);
    Ok(reading.words.clone().map(|index| stopwatch.on_host.get(index)).collect())
}

/// The mean, which a coarse clock also gives, without the steps in which another process ran.
fn usual_step_ns(mut steps_ns: Vec<u64>) -> u64 {
    const INTERRUPTED_NS: u64 = 10_000;
    steps_ns.retain(|step_ns| *step_ns < INTERRUPTED_NS);
    steps_ns.iter().sum::<u64>() / steps_ns.len().max(1) as u64
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
