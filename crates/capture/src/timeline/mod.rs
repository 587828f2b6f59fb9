//! Puts the launches of all files in the order of their start, and holds each until nothing can
//! come that ran beside it. Work that was not timed gets an estimated place.

mod complete;
mod cost;
mod level;
mod overlap;
mod place;
mod sites;

use gputally_profile::{Replay, Span, WorkKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::complete::Blind;
use self::complete::Completeness;
pub(crate) use self::level::Level;
use self::overlap::Overlaps;
pub(crate) use self::overlap::Unfinished;
pub(crate) use self::place::Context;
use self::place::Issuer;
pub(crate) use self::sites::SiteLaunch;
use self::sites::Sites;
use crate::registry::Registry;
use crate::sampling::News;
use crate::window::Event;

/// Past so many, the older half leaves whatever may still come.
const MOST_HELD: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Queue {
    file: u32,
    device: u32,
    id: u32,
}

#[derive(Serialize, Deserialize)]
enum Item {
    Launch(SiteLaunch),
    Replay(Replay),
}

#[derive(Serialize, Deserialize)]
struct Placed {
    item: Item,
    /// When it started, or probably did.
    start_ns: u64,
    queue: Queue,
    kind: WorkKind,
    /// For how long, in all, other work ran beside it.
    beside_ns: u64,
    /// The idle time before it that measuring caused.
    ours_ns: u64,
}

impl Placed {
    #[inline]
    fn measured(&self) -> Option<Span> {
        match &self.item {
            Item::Launch(item) => item.launch.span,
            Item::Replay(replay) => replay.is_measured.then_some(replay.span),
        }
    }

    /// When it ended, as far as it can have met other work.
    #[inline]
    fn end_ns(&self) -> u64 {
        self.measured().map_or(self.start_ns, Span::end_ns)
    }

    fn issued_ns(&self) -> u64 {
        match &self.item {
            Item::Launch(item) => item.launch.issued_ns.unwrap_or(self.start_ns),
            Item::Replay(replay) => replay.issued_ns,
        }
    }

    /// If it holds work that was not timed: when that was issued, and when it probably ended.
    fn untimed(&self) -> Option<(u64, u64)> {
        match &self.item {
            Item::Launch(SiteLaunch { launch, .. }) if launch.span.is_none() => Some((
                launch.issued_ns.unwrap_or(self.start_ns),
                launch.estimated.map_or(self.start_ns, Span::end_ns),
            )),
            Item::Launch(_) => None,
            Item::Replay(replay) => Some((replay.issued_ns, replay.span.end_ns())),
        }
    }
}

/// What the files say of the work that they have yet to report.
#[derive(Default)]
pub(crate) struct Outlook {
    /// None of it starts before this.
    pub horizon_ns: u64,
    pub unfinished: Vec<Unfinished>,
    /// In the order of their start.
    pub blind: Vec<Blind>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Timeline {
    held: Vec<Placed>,
    /// How many of them, from the first, are in order and have been compared with each other.
    compared: usize,
    /// How many have left.
    released: u64,
    /// All that starts before this has left.
    settled_ns: u64,
    issuers: FxHashMap<u32, Issuer>,
    sites: Sites,
    overlaps: Overlaps,
    #[serde(skip)]
    completeness: Completeness,
}

impl Timeline {
    pub fn settled_ns(&self) -> u64 {
        self.settled_ns
    }

    /// Whether it holds work that was issued before this time.
    pub fn holds_work_from_before(&self, ns: u64) -> bool {
        self.held.iter().any(|placed| placed.issued_ns() < ns)
    }

    /// Forgets the queues of a file that has ended.
    pub fn forget(&mut self, file: usize) {
        self.issuers.remove(&(file as u32));
    }

    /// When the last of the work that it holds ends, or is thought to begin.
    pub fn last_end_ns(&self) -> u64 {
        self.held.iter().map(Placed::end_ns).max().unwrap_or(0)
    }

    /// Shows all that nothing can change any more, and tells `news` which stretches are complete.
    pub fn settle(
        &mut self,
        outlook: &Outlook,
        registry: &Registry,
        mut news: Option<&mut Vec<News>>,
        mut show: impl FnMut(&Event),
    ) {
        let count = self.compare(outlook.horizon_ns, registry);
        for placed in &mut self.held[..count] {
            overlap::judge(placed, &outlook.unfinished, registry);
            if let Some(news) = news.as_deref_mut().filter(|_| placed.kind != WorkKind::Region) {
                self.completeness.add(placed, &outlook.blind, news);
            }
            let ours_ns = placed.ours_ns;
            match &placed.item {
                Item::Launch(launch) => show(&Event::Launch { launch, ours_ns }),
                Item::Replay(replay) => {
                    let launches = &self.sites.expand(replay, registry);
                    show(&Event::Replay { replay, launches, ours_ns });
                }
            }
        }
        let last_ns = count.checked_sub(1).map_or(0, |last| self.held[last].start_ns);
        self.held.drain(..count);
        (self.compared, self.released) = (self.compared - count, self.released + count as u64);

        let next_ns = self.held.first().map_or(u64::MAX, |placed| placed.start_ns);
        self.settled_ns = self.settled_ns.max(outlook.horizon_ns.max(last_ns).min(next_ns));
        if let Some(news) = news {
            for device in 0..registry.devices.len() {
                self.completeness.advance(device, self.settled_ns, &outlook.blind, news);
            }
            news.push(News::Settled(self.settled_ns));
        }
    }

    /// Compares all that starts before the horizon. Returns how many, from the first, may leave.
    fn compare(&mut self, horizon_ns: u64, registry: &Registry) -> usize {
        self.held[self.compared..].sort_by_key(|placed| placed.start_ns);
        let forced = if self.held.len() > MOST_HELD { self.held.len() - MOST_HELD / 2 } else { 0 };
        let is_over = horizon_ns == u64::MAX;
        // What is forced out must first meet all that began while it ran.
        let ends = self.held[..forced].iter().map(|placed| placed.end_ns().saturating_add(1));
        let reach_ns = ends.fold(horizon_ns, u64::max);
        let has_begun = |placed: &Placed| reach_ns == u64::MAX || placed.start_ns < reach_ns;
        while self.held.get(self.compared).is_some_and(has_begun) {
            self.compared += 1;
            self.overlaps.add_last(&mut self.held[..self.compared], self.released, registry);
        }
        let has_ended = |placed: &&Placed| is_over || placed.end_ns() < horizon_ns;
        forced + self.held[forced..self.compared].iter().take_while(has_ended).count()
    }
}
