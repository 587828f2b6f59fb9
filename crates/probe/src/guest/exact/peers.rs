//! Finds the kernels that ran beside other work, on any GPU, and so may be waiting for it.

use gputally_attribution::RowKey;

use super::TracedLaunch;

/// The launches of one collection that are compared with the next. Kernels that wait for each other
/// end together, so they are never reported further apart.
const KEPT: usize = 128;
/// More launches at once than a GPU can run.
const MOST_RUNNING: usize = 256;

/// What ran at the same time as a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Beside {
    pub kernel: bool,
    pub copy: bool,
}

#[derive(Default)]
pub struct Peers {
    earlier: Vec<TracedLaunch>,
}

impl Peers {
    /// What ran beside each new launch, and the GPU and row of earlier ones that had a kernel beside them.
    pub fn find(&mut self, new: &[TracedLaunch]) -> (Vec<Beside>, Vec<(u32, RowKey)>) {
        if new.is_empty() {
            return Default::default();
        }
        let mut beside = sweep(&self.earlier.iter().chain(new).collect::<Vec<_>>());
        let of_new = beside.split_off(self.earlier.len());
        let late = self.earlier.iter().zip(beside).filter(|(_, beside)| beside.kernel);
        let late = late.map(|(launch, _)| (launch.gpu, launch.row)).collect();
        self.earlier.extend_from_slice(&new[new.len().saturating_sub(KEPT)..]);
        self.earlier.drain(..self.earlier.len().saturating_sub(KEPT));
        (of_new, late)
    }
}

fn sweep(launches: &[&TracedLaunch]) -> Vec<Beside> {
    let mut beside = vec![Beside::default(); launches.len()];
    let mut timed: Vec<_> =
        (0..launches.len()).filter_map(|it| Some((launches[it].span?, it))).collect();
    timed.sort_by_key(|(span, _)| span.start_ns);
    // Each running launch's index and end.
    let mut running: Vec<(usize, u64)> = Vec::new();
    for (span, index) in timed {
        running.retain(|(_, end_ns)| *end_ns > span.start_ns);
        let queue = |index: usize| (launches[index].gpu, launches[index].stream);
        for &(other, _) in running.iter().filter(|(other, _)| queue(*other) != queue(index)) {
            for (one, peer) in [(index, other), (other, index)] {
                beside[one].kernel |= !launches[peer].is_copy;
                beside[one].copy |= launches[peer].is_copy;
            }
        }
        if running.len() < MOST_RUNNING {
            running.push((index, span.end_ns()));
        }
    }
    beside
}

#[cfg(test)]
mod tests {
    use gputally_spool::Span;

    use super::*;

    fn kernel(row: u64, stream: u32, start_ns: u64, end_ns: u64) -> TracedLaunch {
        TracedLaunch {
            row: RowKey(row),
            gpu: 0,
            stream,
            correlation: 0,
            span: Some(Span::between(start_ns, end_ns)),
            scope: None,
            in_graph: false,
            is_copy: false,
            new_symbol: None,
        }
    }

    #[test]
    fn only_kernels_on_different_streams_are_peers() {
        let launches = [kernel(0, 1, 0, 100), kernel(1, 1, 90, 200), kernel(2, 2, 170, 300)];
        let (beside, _) = Peers::default().find(&launches);
        assert_eq!(beside.iter().map(|it| it.kernel).collect::<Vec<_>>(), [false, true, true]);
    }

    #[test]
    fn a_peer_that_is_reported_later_is_still_found() {
        let mut peers = Peers::default();
        assert!(peers.find(&[kernel(0, 1, 0, 100), kernel(1, 1, 110, 120)]).1.is_empty());
        let (beside, late) = peers.find(&[kernel(2, 2, 50, 105)]);
        assert!(beside[0].kernel);
        assert_eq!(late, [(0, RowKey(0))]);
    }
}
