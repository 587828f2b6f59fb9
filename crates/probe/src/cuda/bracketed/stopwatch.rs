//! One context's means of timing: events in pairs, their place on the host's clock, and room for stamps.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gputally_nvidia::Result;
use gputally_nvidia::cuda::{Address, Cuda, Event, Function, HostWords, Stream};
use gputally_spool::{Span, now_ns};

use super::arena::{Arena, Lease};
use super::holds::{self, Hold};

const KERNELS: &CStr =
    match CStr::from_bytes_with_nul(concat!(include_str!("kernels.ptx"), "\0").as_bytes()) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    };

/// The most stamps of all graphs together, and the most that wait to be read.
const STAMP_WORDS: usize = 1 << 17;
/// Past so many events that are not read yet, launches are only counted.
const MOST_EVENTS: usize = 8192;
/// The two clocks drift apart by some microseconds in this time.
const ANCHOR_LIFE_NS: u64 = 100_000_000;
/// Long enough for the GPU to reach an anchor's hold, so that it passes the moment it is let go.
const ANCHOR_SETTLING_NS: u64 = 20_000;
/// From letting go of a hold until the event behind it.
const RELEASE_NS: u64 = 1500;

pub struct Stopwatch {
    pub cuda: &'static Cuda,
    pub stamp: Function,
    pub nothing: Function,
    pub own_stream: Stream,
    /// The holds' words, and then those that stamps are fetched into.
    pub on_host: HostWords,
    readings: Arena,
    on_device: Address,
    stamps: Arena,
    spare_events: Vec<Event>,
    events: usize,
    /// The newest is last.
    anchors: Vec<Arc<Anchor>>,
}

/// An event whose time on the host's clock is known.
struct Anchor {
    event: Event,
    at_ns: AtomicU64,
    /// Until when the sampler had asked for timing. Its burst gets no second anchor, and so no jump.
    burst_until_ns: u64,
}

/// Two events for one launch.
pub struct Bracket {
    pub start: Event,
    pub end: Event,
    hold: Option<Hold>,
    anchor: Arc<Anchor>,
    /// When the stream had it all, and whether it was held back until then.
    issued: Option<(u64, bool)>,
}

/// What a bracket's events say.
pub struct Reading {
    pub span: Span,
    /// Whether the GPU may have waited for the host within it.
    pub has_latency: bool,
}

/// Words of the GPU's memory for a graph's stamps.
pub struct StampWords {
    pub first: Address,
    _lease: Lease,
}

impl Stopwatch {
    /// For the current context. It must be dropped when that ends.
    pub fn new(cuda: &'static Cuda) -> Result<Self> {
        let [stamp, nothing] = cuda.compile(KERNELS, [c"gputally_stamp", c"gputally_nothing"])?;
        // SAFETY: by this function's own rule. A hold lasts for one call, in which its context lives.
        let on_host = unsafe { cuda.host_words(holds::WORDS + STAMP_WORDS) }?;
        (0..holds::WORDS).for_each(|index| on_host.set(index, 0));
        Ok(Self {
            cuda,
            stamp,
            nothing,
            own_stream: cuda.new_stream()?,
            on_host,
            readings: Arena::new(holds::WORDS..holds::WORDS + STAMP_WORDS),
            on_device: cuda.device_words(STAMP_WORDS)?,
            stamps: Arena::new(0..STAMP_WORDS),
            spare_events: Vec::new(),
            events: 0,
            anchors: Vec::new(),
        })
    }

    /// `None` if there is no room for another, or the driver refuses.
    pub fn bracket(&mut self, holds: bool, burst_until_ns: u64) -> Option<Bracket> {
        let anchor = self.anchor(burst_until_ns)?;
        let hold = if holds { Some(Hold::take(self.on_host)?) } else { None };
        Some(Bracket { start: self.event()?, end: self.event()?, hold, anchor, issued: None })
    }

    /// Takes a bracket back, read or not.
    pub fn recycle(&mut self, bracket: Bracket) {
        self.spare_events.extend([bracket.start, bracket.end]);
    }

    pub fn words_for_stamps(&self, count: usize) -> Option<StampWords> {
        let lease = self.stamps.lease(count)?;
        Some(StampWords { first: Address(self.on_device.0 + 8 * lease.words.start), _lease: lease })
    }

    pub fn words_for_reading(&self, count: usize) -> Option<Lease> {
        self.readings.lease(count)
    }

    fn event(&mut self) -> Option<Event> {
        self.spare_events.pop().or_else(|| {
            let event = (self.events < MOST_EVENTS).then(|| self.cuda.new_event().ok())??;
            self.events += 1;
            Some(event)
        })
    }

    fn anchor(&mut self, burst_until_ns: u64) -> Option<Arc<Anchor>> {
        let now = now_ns();
        let serves = |anchor: &&Arc<Anchor>| match now < burst_until_ns {
            true => anchor.burst_until_ns > now,
            false => now.abs_diff(anchor.at_ns.load(Relaxed)) < ANCHOR_LIFE_NS,
        };
        if self.anchors.last().filter(serves).is_none() {
            let unused = self.anchors.extract_if(.., |anchor| Arc::strong_count(anchor) == 1);
            self.spare_events.extend(unused.map(|anchor| anchor.event));
            let (hold, event) = (Hold::take(self.on_host)?, self.event()?);
            hold.put_on(self.cuda, self.own_stream).ok()?;
            self.cuda.record(event, self.own_stream).ok()?;
            let issued_ns = now_ns();
            while now_ns().abs_diff(issued_ns) < ANCHOR_SETTLING_NS {
                std::hint::spin_loop();
            }
            let (at_ns, has_held) = ((now_ns() + RELEASE_NS).into(), hold.release());
            if !has_held {
                self.spare_events.push(event);
                return None;
            }
            self.anchors.push(Arc::new(Anchor { event, at_ns, burst_until_ns }));
        }
        self.anchors.last().cloned()
    }
}

impl Bracket {
    /// Holds the stream back, if this bracket does.
    pub fn hold(&self, cuda: &Cuda, stream: Stream) -> Result<()> {
        self.hold.as_ref().map_or(Ok(()), |hold| hold.put_on(cuda, stream))
    }

    /// Lets the stream go on, once it has the work and both events.
    pub fn release(&mut self) {
        self.issued = Some((now_ns(), self.hold.take().is_some_and(Hold::release)));
    }

    /// Gives an idle stream the few microseconds that it needs to pass the last event.
    pub fn await_briefly(&self, cuda: &Cuda) {
        const PATIENCE_NS: u64 = 200_000;
        let began_ns = now_ns();
        while matches!(cuda.elapsed_ns(self.start, self.end), Ok(None))
            && now_ns().abs_diff(began_ns) < PATIENCE_NS
        {}
    }

    /// `None` until the GPU has passed its events.
    pub fn read(&self, cuda: &Cuda) -> Result<Option<Reading>> {
        /// More than an anchor is off by, unless its event had to wait behind other work.
        const SLACK_NS: u64 = 20_000;
        let Some(duration_ns) = cuda.elapsed_ns(self.start, self.end)? else { return Ok(None) };
        let Some(since_ns) = cuda.elapsed_ns(self.anchor.event, self.start)? else {
            return Ok(None);
        };
        let mut start_ns = self.anchor.at_ns.load(Relaxed).saturating_add_signed(since_ns as i64);
        let (issued_ns, has_held) = self.issued.unwrap_or_default();
        if has_held && start_ns + SLACK_NS < issued_ns {
            self.anchor.at_ns.fetch_add(issued_ns - start_ns, Relaxed);
            start_ns = issued_ns;
        }
        let span = Span { start_ns, duration_ns: duration_ns.round() as u64 };
        Ok(Some(Reading { span, has_latency: !has_held && start_ns < issued_ns + SLACK_NS }))
    }
}
