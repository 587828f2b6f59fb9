//! The ranks of a distributed job side by side, and the one that holds the others up.
//!
//! Total GPU time does not show it: the faster ranks wait in their collectives, so all are equal.

use std::collections::BTreeMap;

use crate::Summary;

/// A rank stands out when it differs from the others by this share of their time.
const NOTABLE: f64 = 0.05;

/// The processes of one rank, added up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rank {
    /// Its number in the job.
    pub number: u32,
    /// The machine that it ran on.
    pub host: String,
    /// Its launches.
    pub calls: u64,
    /// Their time outside collectives.
    pub work_ns: f64,
    /// Their time in collectives, waiting included.
    pub collective_ns: f64,
}

/// The slow rank, and the median of the other ranks to hold it against.
#[derive(Clone, Debug, PartialEq)]
pub struct Straggler {
    /// The rank.
    pub rank: Rank,
    /// Whether its GPU work takes longer. Otherwise it comes late to the collectives for another
    /// reason, such as a slow host, and so waits least in them.
    pub works_longer: bool,
    /// The others' time outside collectives.
    pub usual_work_ns: f64,
    /// The others' time in collectives.
    pub usual_collective_ns: f64,
}

impl Summary {
    /// The ranks that did GPU work, in order.
    pub fn ranks(&self) -> Vec<Rank> {
        let mut ranks = BTreeMap::new();
        for process in self.processes.iter().filter(|process| process.calls > 0) {
            let Some(number) = process.rank else { continue };
            let new = || Rank { number, host: process.host.clone(), ..Rank::default() };
            let rank = ranks.entry(number).or_insert_with(new);
            rank.calls = rank.calls.saturating_add(process.calls);
            rank.work_ns += process.time_ns - process.collective_ns;
            rank.collective_ns += process.collective_ns;
        }
        ranks.into_values().collect()
    }

    /// The rank that the others wait for, if one stands out.
    pub fn straggler(&self) -> Option<Straggler> {
        let ranks = self.ranks();
        let busiest = ranks.iter().max_by(|a, b| a.work_ns.total_cmp(&b.work_ns))?;
        let busiest = against_others(busiest, &ranks, true)?;
        let latest = ranks.iter().min_by(|a, b| a.collective_ns.total_cmp(&b.collective_ns))?;
        let latest = against_others(latest, &ranks, false)?;
        let extra_work_ns = busiest.rank.work_ns - busiest.usual_work_ns;
        let others_wait_ns = latest.usual_collective_ns - latest.rank.collective_ns;
        let is_late =
            others_wait_ns > NOTABLE * (latest.usual_work_ns + latest.usual_collective_ns);
        let is_busy = extra_work_ns > NOTABLE * busiest.usual_work_ns;
        // Extra work is the cause only if it explains much of the wait.
        if is_busy && !(is_late && extra_work_ns < others_wait_ns / 2.0) {
            return Some(busiest);
        }
        is_late.then_some(latest)
    }
}

fn against_others(rank: &Rank, ranks: &[Rank], works_longer: bool) -> Option<Straggler> {
    let median = |time: fn(&Rank) -> f64| {
        let mut times: Vec<_> =
            ranks.iter().filter(|it| it.number != rank.number).map(time).collect();
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied()
    };
    Some(Straggler {
        rank: rank.clone(),
        works_longer,
        usual_work_ns: median(|rank| rank.work_ns)?,
        usual_collective_ns: median(|rank| rank.collective_ns)?,
    })
}
