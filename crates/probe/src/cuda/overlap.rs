//! Finds the launches that ran side by side, on different streams.

use super::tracer::Seen;

/// The launches of one collection that are compared with the next.
const KEPT: usize = 128;
/// More launches at once than a GPU can run.
const MAX_RUNNING: usize = 256;

/// What ran at the same time as a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Beside {
    /// For how long, in all, kernels on its own GPU did.
    pub kernel_ns: u64,
    /// Whether a kernel on any GPU did.
    pub kernel: bool,
    pub copy: bool,
}

#[derive(Default)]
pub struct Overlaps {
    earlier: Vec<Seen>,
}

impl Overlaps {
    /// Marks new launches, and returns the earlier ones that turn out to have overlapped them.
    pub fn mark(&mut self, new: &mut [Seen]) -> Vec<Seen> {
        if new.is_empty() {
            return Vec::new();
        }
        let before: Vec<_> = self.earlier.iter().map(|seen| seen.beside).collect();
        let mut all: Vec<_> = self.earlier.iter_mut().chain(new.iter_mut()).collect();
        all.sort_by_key(|seen| seen.span.map(|span| span.start_ns));
        sweep(&mut all);
        let changed = |(seen, before): &(&Seen, Beside)| {
            (seen.beside.kernel, seen.beside.copy) != (before.kernel, before.copy)
        };
        let late = self.earlier.iter().zip(before).filter(changed).map(|(seen, _)| seen.clone());
        let late = late.collect();
        self.earlier.extend_from_slice(&new[new.len().saturating_sub(KEPT)..]);
        self.earlier.drain(..self.earlier.len().saturating_sub(KEPT));
        late
    }
}

fn sweep(launches: &mut [&mut Seen]) {
    // Each running launch's index and end.
    let mut running: Vec<(usize, u64)> = Vec::new();
    for index in 0..launches.len() {
        let Some(span) = launches[index].span else { continue };
        running.retain(|(_, end_ns)| *end_ns > span.start_ns);
        for &(other, end_ns) in &running {
            let Ok([a, b]) = launches.get_disjoint_mut([index, other]) else { continue };
            if (a.gpu, a.stream) != (b.gpu, b.stream) {
                let overlap_ns = end_ns.min(span.end_ns()) - span.start_ns;
                note(a, b, overlap_ns);
                note(b, a, overlap_ns);
            }
        }
        if running.len() < MAX_RUNNING {
            running.push((index, span.end_ns()));
        }
    }
}

fn note(launch: &mut Seen, other: &Seen, overlap_ns: u64) {
    let is_kernel = other.copy_bytes.is_none();
    launch.beside.kernel |= is_kernel;
    launch.beside.copy |= !is_kernel;
    if is_kernel && launch.gpu == other.gpu {
        launch.beside.kernel_ns += overlap_ns;
    }
}

#[cfg(test)]
pub mod tests {
    use gputally_attribution::RowKey;
    use gputally_spool::{Span, WorkId};

    use super::*;

    pub fn kernel(work: u32, stream: u32, start_ns: u64, end_ns: u64) -> Seen {
        Seen {
            work: WorkId(work),
            row: RowKey::of(work),
            gpu: 0,
            stream,
            correlation: 0,
            span: Some(Span::between(start_ns, end_ns)),
            scope: None,
            in_graph: false,
            copy_bytes: None,
            new_symbol: None,
            beside: Beside::default(),
        }
    }

    #[test]
    fn only_kernels_on_different_streams_overlap() {
        let mut seen = [kernel(0, 1, 0, 100), kernel(1, 1, 90, 200), kernel(2, 2, 170, 300)];
        Overlaps::default().mark(&mut seen);
        assert_eq!(seen.map(|seen| seen.beside.kernel_ns), [0, 30, 30]);
    }

    #[test]
    fn a_peer_that_is_reported_later_is_still_found() {
        let mut overlaps = Overlaps::default();
        assert!(overlaps.mark(&mut [kernel(0, 1, 0, 100), kernel(1, 1, 110, 120)]).is_empty());
        let mut peer = [kernel(2, 2, 50, 105)];
        let late = overlaps.mark(&mut peer);
        assert!(peer[0].beside.kernel);
        assert_eq!(late.iter().map(|seen| seen.work).collect::<Vec<_>>(), [WorkId(0)]);
    }
}
