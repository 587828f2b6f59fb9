//! The CUDA injection: the driver loads it within `cuInit`, and it traces through CUPTI.

mod devices;
mod exact;
mod instructions;
mod light;
mod listener;
mod nvtx;
mod overlap;
mod scopes;
mod tracer;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gputally_nvidia::cupti::activity::Trace;
use gputally_nvidia::cupti::{Cupti, callbacks};
use gputally_nvidia::{Error, Result};
use gputally_spool::{Api, Mode, Notice, handover};
use parking_lot::Mutex;

use crate::guest::{self, Recorder, Run};
use exact::Exact;
use instructions::Instructions;
use light::Windows;
use tracer::Tracer;

/// The longest that the program's start is held for the launcher's sampler.
const SAMPLER_PATIENCE: Duration = Duration::from_secs(2);

static PROBE: OnceLock<Probe> = OnceLock::new();

struct Probe {
    run: &'static Run,
    spool: &'static Recorder,
    state: Mutex<State>,
    instructions: Option<Instructions>,
}

struct State {
    tracer: Tracer,
    windows: Option<Windows>,
    exact: Option<Exact>,
    /// Whether the program has called `cudaProfilerStart`.
    has_marked: bool,
}

/// The driver's entry point. It must not call back into the driver.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> i32 {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        if let Some((run, spool)) = guest::run().zip(Recorder::open(Api::Cuda)) {
            spool.guard(|| start(run, spool).unwrap_or_else(|error| give_up(spool, &error)));
        }
    });
    1
}

fn start(run: &'static Run, spool: &'static Recorder) -> Result<()> {
    let settings = &run.settings;
    let cupti = Cupti::find(&settings.cupti)?;
    let _ =
        std::fs::write(run.folder.join(handover::CUPTI_PATH), cupti.path().display().to_string());
    callbacks::subscribe(cupti, &listener::topics(settings), listener::listen)?;
    let is_exact = settings.mode == Mode::Exact;
    let mut tracer = Tracer::new(Trace::open(cupti, is_exact)?, spool, settings)?;
    tracer.set_marked(!settings.marked_region)?;
    let state = State {
        tracer,
        windows: (settings.mode == Mode::Light).then(Windows::new),
        exact: is_exact.then(|| Exact::new(cupti, run, spool)),
        has_marked: false,
    };
    let instructions = (settings.mode == Mode::Instructions)
        .then(|| Instructions::new(cupti, spool, settings.marked_region));
    let probe = PROBE.get_or_init(|| Probe { run, spool, state: Mutex::new(state), instructions });
    spool.on_tick(|| probe.check(probe.tick()));
    spool.on_exit(|| probe.check(probe.finish()));
    wait_for_sampler(run);
    Ok(())
}

fn wait_for_sampler(run: &Run) {
    let (starting, began) = (run.folder.join(handover::SAMPLER_STARTING), Instant::now());
    while starting.exists() && began.elapsed() < SAMPLER_PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn notice(what: &str, error: &Error) -> Notice {
    Notice { cause: format!("{what}: {}", error.cause), fix: error.fix.clone() }
}

fn give_up(spool: &Recorder, error: &Error) {
    spool.turn_off(notice("CUDA work was not traced", error));
}

impl Probe {
    fn check(&self, result: Result<()>) {
        if let Err(error) = result {
            self.spool.turn_off(notice("tracing of CUDA work stopped early", &error));
        }
    }

    fn tick(&self) -> Result<()> {
        self.instructions.iter().for_each(Instructions::tick);
        // A launch that is being measured holds the lock, and the spool must not wait for it.
        let Some(mut state) = self.state.try_lock() else { return Ok(()) };
        let State { tracer, windows, exact, .. } = &mut *state;
        if windows.as_ref().is_some_and(Windows::is_resting) {
            return Ok(());
        }
        let seen = tracer.collect(false)?;
        if let Some(windows) = windows {
            windows.count(&seen);
            windows.advance(tracer, self.spool)?;
        }
        if let Some(exact) = exact {
            exact.observe(&seen);
            exact.tick(tracer);
        }
        tracer.check_still_ours_if_silent()
    }

    fn finish(&self) -> Result<()> {
        let Some(mut state) = self.state.try_lock_for(Duration::from_secs(1)) else {
            return Ok(());
        };
        let State { tracer, windows, exact, has_marked } = &mut *state;
        self.instructions.iter().for_each(Instructions::finish);
        let seen = tracer.collect(true)?;
        if let Some(windows) = windows {
            windows.count(&seen);
            windows.finish(self.spool);
        }
        if let Some(exact) = exact {
            exact.observe(&seen);
            exact.finish(tracer);
        }
        if self.run.settings.marked_region && !*has_marked && tracer.devices.any_in_use() {
            self.spool.notice(Notice::new(
                "a process used CUDA and never called cudaProfilerStart",
                "mark a region (torch.cuda.profiler.start and stop), or drop --marked-region",
            ));
        }
        if seen.is_empty() { tracer.check_still_ours() } else { Ok(()) }
    }
}
