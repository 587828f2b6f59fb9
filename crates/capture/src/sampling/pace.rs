//! Runs one GPU's stream at the pace that is needed: steadily, or in short, fine bursts.
//!
//! Decoding a sample takes some fifty times the finest interval, so fine samples cannot be had
//! throughout, and changing the interval blinds the stream for a fifth of a second.

use std::sync::Arc;
use std::time::Duration;

use gputally_spool::Span;

use super::stream::{Clock, CounterStream, Fault, MS, Samples};

const DRAIN_EVERY_NS: u64 = 100 * MS;
/// Starting and stopping take some of a burst's room.
const BURST_MARGIN_NS: u64 = 3 * MS;
/// Where samples are long, a burst could last longer than launches are worth timing for.
const LONGEST_BURST_NS: u64 = 22 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// At first: steady, and fine enough for a short program's larger kernels.
    Survey,
    /// Bursts, for short kernels.
    Fine,
    /// Later: steady and cheap, for the timeline and for long kernels.
    Watch,
}

/// How the stream is set up, while it is open.
#[derive(Clone, Copy)]
struct Opened {
    pace: Pace,
    capacity: usize,
    /// Up to when the samples have been handed out, while it runs.
    drained_ns: Option<u64>,
}

pub struct Paced {
    pub stream: Box<dyn CounterStream>,
    clock: Arc<dyn Clock>,
    /// The share of the usual room to take: less with many GPUs.
    room: f64,
    /// The share of that room that a burst may fill: less after an overflow.
    burst_share: f64,
    opened: Option<Opened>,
}

impl Paced {
    /// For one of `gpus` that this process may sample.
    pub fn new(stream: Box<dyn CounterStream>, clock: Arc<dyn Clock>, gpus: usize) -> Self {
        let room = (3.0 / gpus as f64).min(1.0);
        Self { stream, clock, room, burst_share: 1.0, opened: None }
    }

    pub fn pace(&self) -> Option<Pace> {
        self.opened.map(|opened| opened.pace)
    }

    /// The time before which no more samples will come.
    pub fn complete_until_ns(&self) -> u64 {
        match self.opened {
            Some(Opened { pace, drained_ns: Some(at_ns), .. }) => {
                at_ns.saturating_sub(2 * self.interval(pace).as_nanos() as u64)
            }
            _ => self.clock.now_ns(),
        }
    }

    /// Readies the stream for a pace, without starting it.
    pub fn ready(&mut self, pace: Pace, samples: &mut Samples) -> Result<(), Fault> {
        if self.pace() != Some(pace) {
            self.close(samples)?;
            let capacity = self.stream.open(self.interval(pace), self.capacity(pace))?;
            self.opened = Some(Opened { pace, capacity, drained_ns: None });
        }
        Ok(())
    }

    /// Keeps sampling at a steady pace, and now and then adds the samples so far.
    pub fn steady(&mut self, pace: Pace, samples: &mut Samples) -> Result<(), Fault> {
        self.ready(pace, samples)?;
        let (now_ns, Some(opened)) = (self.clock.now_ns(), &mut self.opened) else { return Ok(()) };
        match opened.drained_ns {
            None => self.stream.start().map(|()| opened.drained_ns = Some(now_ns)),
            Some(at_ns) if now_ns.abs_diff(at_ns) >= DRAIN_EVERY_NS => self.drain(samples),
            Some(_) => Ok(()),
        }
    }

    /// How long a burst lasts.
    pub fn burst_ns(&self) -> u64 {
        let fine = self.opened.filter(|opened| opened.pace == Pace::Fine);
        let capacity = fine.map_or(self.capacity(Pace::Fine), |opened| opened.capacity);
        let whole = self.interval(Pace::Fine).mul_f64(capacity as f64 * self.burst_share);
        let whole_ns = whole.as_nanos() as u64;
        whole_ns.saturating_sub(BURST_MARGIN_NS).max(whole_ns / 2)
    }

    /// Takes a burst now, and says when it was.
    pub fn burst(&mut self, samples: &mut Samples) -> Result<Span, Fault> {
        self.ready(Pace::Fine, samples)?;
        self.stream.start()?;
        let start_ns = self.clock.now_ns();
        self.clock.sleep(self.burst_ns());
        let span = Span::between(start_ns, self.clock.now_ns());
        self.stream.stop()?;
        self.drain(samples).map(|()| span)
    }

    /// Adds the last samples, and gives the hardware back.
    pub fn close(&mut self, samples: &mut Samples) -> Result<(), Fault> {
        let runs = self.opened.is_some_and(|opened| opened.drained_ns.is_some());
        let last =
            if runs { self.stream.stop().and_then(|()| self.drain(samples)) } else { Ok(()) };
        self.abandon();
        last
    }

    /// Gives the hardware back as it is.
    pub fn abandon(&mut self) {
        self.opened = None;
        self.stream.close();
    }

    /// Adds the samples so far.
    pub fn drain(&mut self, samples: &mut Samples) -> Result<(), Fault> {
        let Some(opened) = &mut self.opened else { return Ok(()) };
        opened.drained_ns = opened.drained_ns.map(|_| self.clock.now_ns());
        match self.stream.drain(samples) {
            Err(Fault::Overflow) => {
                if opened.pace == Pace::Fine {
                    self.burst_share = (self.burst_share * 0.75).max(0.2);
                }
                self.abandon();
                Ok(())
            }
            other => other,
        }
    }

    fn interval(&self, pace: Pace) -> Duration {
        match pace {
            Pace::Survey => Duration::from_micros(200),
            Pace::Fine => self.stream.finest_interval(),
            Pace::Watch => Duration::from_millis(1),
        }
    }

    fn capacity(&self, pace: Pace) -> usize {
        let of_longest_burst =
            (LONGEST_BURST_NS + BURST_MARGIN_NS) / self.interval(pace).as_nanos().max(1) as u64;
        let usual = match pace {
            Pace::Survey => 3000,
            Pace::Fine => of_longest_burst.min(14_000),
            Pace::Watch => 2000,
        };
        (usual as f64 * self.room) as usize
    }
}
