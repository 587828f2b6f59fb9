//! The calls that both runs timed, such as a site's 2nd, 4th and 8th. A time that follows the
//! program's data scatters widely within a run, but cancels between these.

use super::sites::SiteCalls;

/// One call in both runs.
#[derive(Clone, Copy)]
struct SameCall {
    /// Its time after, over its time before.
    ratio: f64,
    /// A site's weights add up to 1.
    weight: f64,
}

/// How one site's calls changed.
pub struct SameCalls(Vec<SameCall>);

impl SameCalls {
    /// `None` if there are too few to show their scatter. A site's first call is cold, and is none.
    pub fn of(before: &SiteCalls, after: &SiteCalls) -> Option<Self> {
        let both = before.timed.iter().filter(|call| call.number > 0).filter_map(|call| {
            let twin = after.timed.binary_search_by_key(&call.number, |it| it.number).ok()?;
            Some((f64::from(call.number), f64::from(call.ns), f64::from(after.timed[twin].ns)))
        });
        let both: Vec<_> = both.collect();
        // Halfway between counting all alike, which hears mostly the start, and each for the calls
        // around it, which hears only the last two.
        let weighed = |(at, &(number, before_ns, after_ns)): (usize, &(f64, f64, f64))| {
            let from = both.get(at.wrapping_sub(1)).map_or(number - 1.0, |it| it.0);
            let to = both.get(at + 1).map_or(before.calls as f64, |it| it.0);
            SameCall { ratio: after_ns / before_ns, weight: before_ns * (to - from).sqrt() }
        };
        let mut calls: Vec<_> = both.iter().enumerate().map(weighed).collect();
        let whole: f64 = calls.iter().map(|call| call.weight).sum();
        calls.iter_mut().for_each(|call| call.weight /= whole);
        (calls.len() >= 3).then_some(Self(calls))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The time after over the time before, and its standard error.
    pub fn ratio(&self) -> (f64, f64) {
        let ratio: f64 = self.0.iter().map(|call| call.weight * call.ratio).sum();
        let sum = |term: &dyn Fn(&SameCall) -> f64| self.0.iter().map(term).sum::<f64>();
        let squared_weights = sum(&|call| call.weight.powi(2));
        // The larger of two, since the few calls that weigh most may scatter more, or by chance less.
        let own = sum(&|call| (call.weight * (call.ratio - ratio)).powi(2));
        let pooled = sum(&|call| call.weight * (call.ratio - ratio).powi(2)) * squared_weights;
        (ratio, (own.max(pooled) / (1.0 - squared_weights)).sqrt())
    }
}
