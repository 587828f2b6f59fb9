//! The CUDA probe. The driver starts it within `cuInit`.
//!
//! Our [`hook`]s tell of the program's calls. Its work is timed by [`bracketed`], which is cheap, or
//! by CUPTI in [`traced`], which takes over for good where the former cannot follow.

mod bracketed;
mod calls;
mod devices;
mod exact;
mod hook;
mod instructions;
mod listener;
mod nvtx;
mod origins;
mod pools;
mod scopes;
mod takeover;
mod traced;
mod tracer;
mod works;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use gputally_nvidia::cupti::Cupti;
use gputally_nvidia::{Error, Result};
use gputally_spool::{Api, Mode, Notice, Record, TraceSource, handover, now_ns};
use parking_lot::RwLock;

use crate::guest::{self, Recorder, RunFolder};
use bracketed::Bracketed;
pub use hook::lookup_for;
use origins::Origins;
use takeover::Delay;
use traced::Traced;
use works::Works;

/// The longest that the program's start is held for the launcher's sampler.
const SAMPLER_PATIENCE: Duration = Duration::from_secs(2);

static PROBE: OnceLock<Probe> = OnceLock::new();

struct Probe {
    run: &'static RunFolder,
    recorder: &'static Recorder,
    works: &'static Works,
    origins: Origins,
    bracketed: Option<Bracketed>,
    /// Set when CUPTI is first needed.
    traced: OnceLock<Result<Traced>>,
    /// Read by launches and by the start of a capture, and written while CUPTI takes over.
    handing_over: RwLock<()>,
    delay: Delay,
    /// At least as many as the captures of graphs that are under way.
    captures: AtomicU32,
    has_own_profiler: AtomicBool,
    /// Whether the program has called `cudaProfilerStart`.
    has_marked: AtomicBool,
    has_missed_work: AtomicBool,
}

/// The driver's entry point. It must not call back into the driver.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> i32 {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let Some((run, recorder)) = guest::run().zip(Recorder::open(Api::Cuda)) else { return };
        if let Some(Err(error)) = hook::unhooked(|| recorder.guard(|| start(run, recorder))) {
            recorder.turn_off(notice("CUDA work was not traced", &error));
        }
    });
    1
}

fn start(run: &'static RunFolder, recorder: &'static Recorder) -> Result<()> {
    let (settings, works) = (&run.settings, &*Box::leak(Box::new(Works::new(recorder)?)));
    let has_budget = matches!(settings.mode, Mode::Sampled | Mode::Light) && !settings.trace_all;
    let (bracketed, unfit) = match has_budget.then(|| brackets(recorder, works)) {
        Some(Err(why)) => (None, Some(why)),
        bracketed => (bracketed.and_then(Result::ok), None),
    };
    let (origins, traced, handing_over, delay, captures) = Default::default();
    let (has_own_profiler, has_marked, has_missed_work) = Default::default();
    #[rustfmt::skip]
    let probe = PROBE.get_or_init(|| Probe {
        run, recorder, works, origins, bracketed, traced, handing_over, delay, captures,
        has_own_profiler, has_marked, has_missed_work,
    });
    if probe.bracketed.is_some() {
        recorder.send(Record::TraceSource(TraceSource::Bracketed));
        // For the sampler, where the launcher has found none.
        Cupti::find(&[]).into_iter().for_each(|cupti| tell_of(cupti, run));
    } else {
        probe.start_tracing(unfit.as_ref()).as_ref().map_err(Clone::clone)?;
    }
    recorder.on_tick(|| probe.run_unhooked(Probe::tick));
    recorder.on_flush(|| probe.run_unhooked(Probe::settle));
    recorder.on_exit(|| probe.run_unhooked(Probe::finish));
    wait_for_sampler(run);
    Ok(())
}

fn brackets(recorder: &'static Recorder, works: &'static Works) -> Result<Bracketed> {
    let bracketed = Bracketed::new(recorder, works)?;
    if !hook::is_in_place() {
        return Err(Error::from("its calls bypass gputally's hooks, so they have no lines either")
            .with_fix("leave gputally's entry in LD_PRELOAD, and link the program dynamically"));
    }
    Ok(bracketed)
}

fn tell_of(cupti: &Cupti, run: &RunFolder) {
    let (file, path) = (run.folder.join(handover::CUPTI_PATH), cupti.path().display().to_string());
    let _ = gputally_spool::apart(move || std::fs::write(file, path));
}

fn wait_for_sampler(run: &RunFolder) {
    let (starting, began) = (run.folder.join(handover::SAMPLER_STARTING), Instant::now());
    while starting.exists() && began.elapsed() < SAMPLER_PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn notice(what: &str, error: &Error) -> Notice {
    Notice { cause: format!("{what}: {}", error.cause), fix: error.fix.clone() }
}

impl Probe {
    fn run_unhooked(&self, work: fn(&Self)) {
        hook::unhooked(|| self.recorder.guard(|| work(self)));
    }

    fn check(&self, result: Result<()>) {
        if let Err(error) = result {
            self.recorder.turn_off(notice("tracing of CUDA work stopped early", &error));
        }
    }

    fn mark(&self, is_marked: bool) {
        if self.run.settings.marked_region {
            self.has_marked.fetch_or(is_marked, Relaxed);
            self.recorder.gate().set_marked(is_marked);
            self.traced().into_iter().for_each(|traced| self.check(traced.follow_gate()));
        }
    }

    /// Reports the work that has finished.
    fn harvest(&self) {
        self.bracketed.iter().for_each(Bracketed::harvest);
        if let Some(traced) = self.traced().filter(|it| it.awaited_since_ns().is_some()) {
            self.check(traced.collect());
            self.settle();
        }
    }

    fn tick(&self) {
        self.works.devices.poll();
        let was_unsettled = self.unsettled_since_ns().is_some();
        self.bracketed.iter().for_each(Bracketed::harvest);
        self.traced().into_iter().for_each(|traced| self.check(traced.tick()));
        self.works.devices.memories().for_each(|memory| memory.catch_up(self.recorder));
        if was_unsettled || self.recorder.gate().is_open() {
            self.settle();
        }
    }

    fn unsettled_since_ns(&self) -> Option<u64> {
        let bracketed = self.bracketed.as_ref().and_then(Bracketed::unsettled_since_ns);
        bracketed.into_iter().chain(self.traced().and_then(Traced::awaited_since_ns)).min()
    }

    /// Without the hooks, nothing tells which work is still to come.
    fn settle(&self) {
        if hook::is_in_place() {
            let now_ns = now_ns();
            self.recorder.settled(self.unsettled_since_ns().unwrap_or(now_ns).min(now_ns));
        }
    }

    fn finish(&self) {
        self.bracketed.iter().for_each(Bracketed::finish);
        self.traced().into_iter().for_each(|traced| self.check(traced.finish()));
        self.recorder.settled(now_ns());
        if self.run.settings.marked_region
            && !self.has_marked.load(Relaxed)
            && self.works.devices.any_in_use()
        {
            self.recorder.notice(Notice::new(
                "a process used CUDA and never called cudaProfilerStart",
                "mark a region (torch.cuda.profiler.start and stop), or drop --marked-region",
            ));
        }
    }
}
