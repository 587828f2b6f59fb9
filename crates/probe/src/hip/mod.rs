//! HIP, OpenMP and all else that runs on AMD's ROCr runtime, which loads the probe as a tool.
//!
//! `hooks` stand in the runtime's table of functions, and `queues` see each packet on its way to
//! the GPU. Work is timed by its completion signal: the program's own if it gave one, and else ours.

mod backlog;
mod clock;
mod exact;
mod hooks;
mod queues;
mod roctx;
mod timers;
mod tracer;
mod works;

use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use gputally_rocm::table::Table;
use gputally_rocm::{Error, Result};
use gputally_spool::{Api, Notice, Record};

use crate::guest::{PerProcess, Recorder};
use tracer::Tracer;

/// That of the runtime's latest start. Each is leaked, since a hook may still be using it.
static TRACER: AtomicPtr<Tracer> = AtomicPtr::new(ptr::null_mut());
static HAS_STARTED: PerProcess<AtomicBool> = PerProcess::new();

fn tracer() -> Option<&'static Tracer> {
    // SAFETY: it is null, or was leaked.
    unsafe { TRACER.load(Ordering::Acquire).as_ref() }
}

/// Runs `work`, guarded, unless recording is off.
fn with<T>(work: impl FnOnce(&'static Tracer) -> T) -> Option<T> {
    tracer().and_then(|tracer| tracer.recorder.guard(|| work(tracer)))
}

/// The runtime calls this each time that it starts. False would have it print a complaint.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    if let Some(recorder) = Recorder::open(Api::Hip) {
        // SAFETY: it is the runtime's table.
        let started = recorder.guard(|| start(recorder, &unsafe { Table::new(table) }?));
        if let Some(Err(error)) = started {
            recorder.turn_off(notice("HIP work is not traced", &error));
        }
    }
    true
}

/// The runtime is shutting down, and takes our signals and memory with it.
#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    with(Tracer::close);
    TRACER.store(ptr::null_mut(), Ordering::Release);
}

fn start(recorder: &'static Recorder, table: &Table) -> Result<()> {
    let (hsa, interception) = table.functions()?;
    let tracer = Box::leak(Box::new(Tracer::new(recorder, hsa, interception)));
    if !HAS_STARTED.get().swap(true, Ordering::Relaxed) {
        recorder.on_tick(|| _ = with(Tracer::tick));
        recorder.on_flush(|| _ = with(|tracer| tracer.settle(true)));
        recorder.on_exit(|| _ = with(Tracer::close));
    }
    TRACER.store(tracer, Ordering::Release);
    hooks::install(table);
    roctx::listen();
    Ok(())
}

/// Ranges alone make a process look recorded, so the launcher could not tell that the rest is not.
fn expect_runtime() {
    static IS_EXPECTED: PerProcess<AtomicBool> = PerProcess::new();
    let is_first = !IS_EXPECTED.get().swap(true, Ordering::Relaxed);
    let Some(recorder) = is_first.then(|| Recorder::open(Api::Hip)).flatten() else { return };
    recorder.on_exit(|| {
        if !HAS_STARTED.get().load(Ordering::Relaxed) {
            recorder.send(Record::IfEmpty(Notice::new(
                "the program has ROCTx ranges, but ROCm's runtime never loaded the probe",
                "see that the GPU is used, and that nothing changes HSA_TOOLS_LIB or \
                 HSA_TOOLS_ROCPROFILER_V1_TOOLS",
            )));
        }
    });
}

fn notice(what: &str, error: &Error) -> Notice {
    Notice { cause: format!("{what}: {}", error.cause), fix: error.fix.clone() }
}

/// The file that an address lies in.
fn library_of(address: *mut c_void) -> Option<PathBuf> {
    Some(OsStr::from_bytes(crate::preload::library_of(address)?.as_bytes()).into())
}
