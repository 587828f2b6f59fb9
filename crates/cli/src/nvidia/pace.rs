//! Runs one GPU's sampler at the pace that is needed: steadily, or in short, fine bursts.
//!
//! Decoding a sample takes over ten times the finest interval, so fine samples cannot be had
//! throughout, and changing the interval blinds the sampler for a fifth of a second.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputally_nvidia::Result;
use gputally_nvidia::cupti::{Config, Period, Sampler, Samples};
use gputally_spool::now_ns;

const DRAIN_EVERY: Duration = Duration::from_millis(100);
/// Starting and stopping take some of a burst's room.
const BURST_MARGIN: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// At first: steady, and fine enough for a short program's larger kernels.
    Survey,
    /// Bursts, for short kernels.
    Fine,
    /// Later: steady and cheap, for the timeline and for long kernels.
    Watch,
}

impl Pace {
    fn interval(self) -> Duration {
        Duration::from_micros(match self {
            Self::Survey => 200,
            Self::Fine => 4,
            Self::Watch => 1000,
        })
    }

    fn capacity(self) -> usize {
        match self {
            Self::Survey => 3000,
            Self::Fine => 6000,
            Self::Watch => 2000,
        }
    }
}

pub struct Paced {
    config: Arc<Config>,
    gpu: u32,
    /// The share of the usual room to take: less with many GPUs, or after an overflow.
    room: f64,
    /// The share of that room that a burst may fill.
    burst_share: f64,
    open: Option<(Pace, Sampler)>,
    drained: Instant,
    /// Up to when the samples have been handed out, while the sampler runs.
    running_since_ns: u64,
}

impl Paced {
    pub fn new(config: Arc<Config>, gpu: u32, gpus: usize) -> Self {
        let (room, drained) = ((3.0 / gpus as f64).min(1.0), Instant::now());
        Self { config, gpu, room, burst_share: 1.0, open: None, drained, running_since_ns: 0 }
    }

    pub fn pace(&self) -> Option<Pace> {
        self.open.as_ref().map(|(pace, _)| *pace)
    }

    /// The time before which no more samples will come.
    pub fn complete_until_ns(&self) -> u64 {
        if self.is_running() { self.running_since_ns } else { now_ns() }
    }

    /// Readies the sampler for a pace, without starting it.
    pub fn ready(&mut self, pace: Pace, samples: &mut Samples) -> Result<&mut Sampler> {
        if self.pace() != Some(pace) {
            self.close(samples)?;
        }
        Ok(match &mut self.open {
            Some((_, sampler)) => sampler,
            none => {
                let capacity = (pace.capacity() as f64 * self.room) as usize;
                let sampler =
                    Sampler::open(&self.config, self.gpu, Period::Time(pace.interval()), capacity)?;
                &mut none.insert((pace, sampler)).1
            }
        })
    }

    /// Keeps sampling at a steady pace, and now and then adds the samples so far.
    pub fn steady(&mut self, pace: Pace, samples: &mut Samples) -> Result<()> {
        if !self.ready(pace, samples)?.is_running() {
            (self.drained, self.running_since_ns) = (Instant::now(), now_ns());
            self.ready(pace, samples)?.start()?;
        } else if self.drained.elapsed() >= DRAIN_EVERY {
            self.drain(samples)?;
        }
        Ok(())
    }

    /// How long a burst lasts.
    pub fn burst_length(&self) -> Duration {
        let usual = (Pace::Fine.capacity() as f64 * self.room) as usize;
        let fine = self.open.as_ref().filter(|(pace, _)| *pace == Pace::Fine);
        let capacity = fine.map_or(usual, |(_, sampler)| sampler.capacity());
        let whole = Pace::Fine.interval().mul_f64(capacity as f64 * self.burst_share);
        whole.saturating_sub(BURST_MARGIN).max(whole / 2)
    }

    /// Takes a burst now, and gives its start and end.
    pub fn burst(&mut self, samples: &mut Samples) -> Result<(u64, u64)> {
        self.ready(Pace::Fine, samples)?.start()?;
        let start_ns = now_ns();
        std::thread::sleep(self.burst_length());
        let end_ns = now_ns();
        self.ready(Pace::Fine, samples)?.stop()?;
        self.drain(samples).map(|()| (start_ns, end_ns))
    }

    /// Adds the last samples, and gives the sampler back to the driver.
    pub fn close(&mut self, samples: &mut Samples) -> Result<()> {
        let was_running = self.is_running();
        let stopped = self.open.as_mut().map_or(Ok(()), |(_, sampler)| sampler.stop());
        let drained = if was_running { stopped.and_then(|()| self.drain(samples)) } else { Ok(()) };
        self.open = None;
        drained
    }

    fn is_running(&self) -> bool {
        self.open.as_ref().is_some_and(|(_, sampler)| sampler.is_running())
    }

    /// Adds the samples so far.
    pub fn drain(&mut self, samples: &mut Samples) -> Result<()> {
        let Some((pace, sampler)) = &mut self.open else { return Ok(()) };
        self.drained = Instant::now();
        self.running_since_ns = now_ns() - 2 * pace.interval().as_nanos() as u64;
        match sampler.drain(samples) {
            Err(error) if error.is_overflow() => {
                if *pace == Pace::Fine {
                    self.burst_share = (self.burst_share * 0.75).max(0.2);
                }
                self.open = None;
                Ok(())
            }
            other => other.map(drop),
        }
    }
}
