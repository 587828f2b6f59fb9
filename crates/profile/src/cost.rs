//! What profiling cost the program, and how much of its work was timed in return.

use crate::Summary;

impl Summary {
    /// The share of the launches that were timed, from 0 to 1, where the profile says.
    pub fn timed_share(&self) -> Option<f64> {
        let mut counts =
            self.processes.iter().map(|it| Some((it.timed_calls? as f64, it.calls as f64)));
        let (timed, calls) =
            counts.try_fold((0.0, 0.0), |sum, it| Some((sum.0 + it?.0, sum.1 + it?.1)))?;
        (calls > 0.0).then_some(timed / calls)
    }

    /// The most that measuring is known to have added to any one process's threads. The program is
    /// slowed by less where they would have waited for the GPU anyway.
    pub fn added_ns(&self) -> Option<u64> {
        self.processes.iter().filter_map(|process| process.added_ns).max().filter(|&ns| ns > 0)
    }
}
