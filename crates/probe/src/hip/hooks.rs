//! What stands in the runtime's table. Each hook calls the function that it displaced.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use gputally_rocm::table::Slot::{Amd, Core};
use gputally_rocm::table::{QueueRequest, Table};
use gputally_rocm::{Agent, Pool, Queue, SUCCESS, Signal, Status};
use gputally_spool::CallKind;

use super::tracer::{Tracer, Transfer};
use super::works::Route;
use super::{queues, tracer, with};

type Pointer = *mut c_void;

/// Each hook gets the displaced function under the name that it asks for, and must call it.
macro_rules! hook {
    ($table:ident; $($slot:expr => fn($($name:ident: $kind:ty),*) $(-> $result:ty)?
        = |$next:ident| $body:expr;)*) => {$({
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        unsafe extern "C" fn hook($($name: $kind),*) $(-> $result)? {
            type Function = unsafe extern "C" fn($($kind),*) $(-> $result)?;
            // SAFETY: it is the function that had this place, and gets the program's arguments.
            unsafe {
                let $next = std::mem::transmute::<Pointer, Function>(NEXT.load(Relaxed));
                $body
            }
        }
        if let Some((entry, next)) = $table.entry($slot).zip($table.function($slot)) {
            NEXT.store(next, Relaxed);
            // SAFETY: the runtime is still starting, so no other thread reads its table.
            unsafe { *entry = hook as Pointer };
        }
    })*};
}

pub fn install(table: &Table) {
    install_for_queues(table);
    install_for_signals(table);
    install_for_copies(table);
    install_for_memory_and_code(table);
}

fn install_for_queues(table: &Table) {
    hook! { table;
        Core(7) => fn(agent: Agent, size: u32, kind: u32, callback: Pointer, data: Pointer,
            private_bytes: u32, group_bytes: u32, out: *mut Queue) -> Status = |hsa_queue_create| {
            let plain = |out| {
                hsa_queue_create(agent, size, kind, callback, data, private_bytes, group_bytes, out)
            };
            let request = QueueRequest { agent, size, kind, callback, data, private_bytes, group_bytes };
            let through = hsa_queue_create as Pointer;
            let create = |tracer| queues::create(tracer, request, through, |queue| plain(queue));
            match (!out.is_null()).then(|| with(create)).flatten().flatten() {
                Some(queue) => {
                    *out = queue;
                    SUCCESS
                }
                None => plain(out),
            }
        };
        Core(9) => fn(queue: Queue) -> Status = |hsa_queue_destroy| {
            queues::destroy(queue, || hsa_queue_destroy(queue))
        };
        Amd(2) => fn(queue: Queue, is_on: i32) -> Status = |set_profiler_enabled| {
            let is_traced = with(|tracer| queues::vouch_for(tracer, queue)) == Some(true);
            set_profiler_enabled(queue, is_on | i32::from(is_traced))
        };
    }
    macro_rules! add_write_index {
        ($($index:literal)*) => {$(hook! { table;
            Core($index) => fn(queue: Queue, count: u64) -> u64 = |add_write_index| {
                let first = add_write_index(queue, count);
                with(|tracer| tracer.claim(queue, first..first.saturating_add(count)));
                first
            };
        })*};
    }
    add_write_index!(21 22 23 24);
}

/// The program's signals hold its work's times until it uses them again.
fn install_for_signals(table: &Table) {
    macro_rules! store {
        ($($index:literal)*) => {$(hook! { table;
            Core($index) => fn(signal: Signal, value: i64) = |signal_store| {
                with(|tracer| tracer.timers.give_back(signal));
                signal_store(signal, value)
            };
        })*};
    }
    store!(41 42 102 103);
    macro_rules! wait {
        ($($index:literal)*) => {$(hook! { table;
            Core($index) => fn(signal: Signal, condition: u32, value: i64, timeout: u64, state: u32)
                -> i64 = |signal_wait| {
                let wait = || signal_wait(signal, condition, value, timeout, state);
                // The runtimes' own threads wait for ever, and hold up no work.
                match tracer().filter(|_| timeout > 0 && Tracer::has_issued_here()) {
                    Some(it) => it.recorder.around(CallKind::Wait, wait, |_| it.report_awaited()),
                    None => wait(),
                }
            };
        })*};
    }
    wait!(43 44);
    hook! { table;
        Core(38) => fn(signal: Signal) -> Status = |hsa_signal_destroy| {
            with(|tracer| tracer.timers.give_back(signal));
            hsa_signal_destroy(signal)
        };
    }
}

fn install_for_copies(table: &Table) {
    hook! { table;
        Amd(3) => fn(is_on: bool) -> Status = |async_copy_enable| {
            async_copy_enable(is_on || with(|_| ()).is_some())
        };
        Amd(15) => fn(to: Pointer, target: Agent, from: Pointer, source: Agent, bytes: usize,
            count: u32, after: Pointer, signal: Signal) -> Status = |async_copy| {
            let describe = |it: &Tracer| Transfer::between(it, source, target, bytes, signal);
            copy(describe, || async_copy(to, target, from, source, bytes, count, after, signal))
        };
        Amd(16) => fn(to: Pointer, target: Agent, from: Pointer, source: Agent, bytes: usize,
            count: u32, after: Pointer, signal: Signal, engine: u32, force: bool) -> Status
            = |async_copy_on_engine| {
            copy(|it| Transfer::between(it, source, target, bytes, signal), || {
                async_copy_on_engine(to, target, from, source, bytes, count, after, signal, engine, force)
            })
        };
        Amd(40) => fn(to: Pointer, to_offset: Pointer, from: Pointer, from_offset: Pointer,
            extent: *const [u32; 3], agent: Agent, direction: u32, count: u32, after: Pointer,
            signal: Signal) -> Status = |async_copy_rect| {
            let describe = |tracer: &Tracer| {
                let bytes = extent.as_ref()?.iter().fold(1, |all: u64, &it| all.saturating_mul(it.into()));
                let (gpu, route) = (tracer.works.gpu_of(agent)?, Route::of_direction(direction)?);
                Some(Transfer { gpu, route, bytes, signal })
            };
            copy(describe, || {
                async_copy_rect(to, to_offset, from, from_offset, extent, agent, direction, count, after, signal)
            })
        };
    }
}

fn copy(
    describe: impl FnOnce(&Tracer) -> Option<Transfer>,
    call: impl FnOnce() -> Status,
) -> Status {
    let begun = with(|tracer| tracer.begin_copy(describe(tracer)?)).flatten();
    let status = call();
    begun.and_then(|begun| with(|tracer| tracer.end_copy(begun, status == SUCCESS)));
    status
}

fn install_for_memory_and_code(table: &Table) {
    hook! { table;
        Amd(13) => fn(pool: Pool, bytes: usize, flags: u32, out: *mut u64) -> Status = |pool_allocate| {
            let note = |tracer: &Tracer| tracer.works.allocated(pool, *out, bytes);
            host_call(CallKind::Allocate, || pool_allocate(pool, bytes, flags, out), note)
        };
        Amd(57) => fn(pool: Pool, bytes: usize, kind: u32, flags: u64, out: *mut u64) -> Status
            = |vmem_handle_create| {
            let note = |tracer: &Tracer| tracer.works.allocated(pool, *out, bytes);
            host_call(CallKind::Allocate, || vmem_handle_create(pool, bytes, kind, flags, out), note)
        };
        Amd(14) => fn(address: u64) -> Status = |pool_free| free(address, || pool_free(address));
        Amd(58) => fn(handle: u64) -> Status = |vmem_release| free(handle, || vmem_release(handle));
        Core(120) => fn(executable: u64, agent: Agent, reader: u64, options: Pointer, out: Pointer)
            -> Status = |load_agent_code_object| {
            let load = || load_agent_code_object(executable, agent, reader, options, out);
            host_call(CallKind::Load, load, |_| ())
        };
        Core(86) => fn(executable: u64, options: Pointer) -> Status = |executable_freeze| {
            host_call(CallKind::Load, || executable_freeze(executable, options), |_| super::roctx::listen())
        };
        Core(84) => fn(executable: u64) -> Status = |executable_destroy| {
            with(|tracer| tracer.works.forget_kernels());
            executable_destroy(executable)
        };
    }
}

/// It is forgotten first, since another thread may be given its address at once.
fn free(handle: u64, call: impl FnOnce() -> Status) -> Status {
    with(|tracer| tracer.works.freed(handle));
    host_call(CallKind::Allocate, call, |_| ())
}

/// Makes and records a call that issues no work. `then` runs if it succeeds.
fn host_call(kind: CallKind, call: impl FnOnce() -> Status, then: impl FnOnce(&Tracer)) -> Status {
    match with(|tracer| (!tracer.is_called_by_opencl()).then_some(tracer)).flatten() {
        Some(tracer) => tracer.recorder.around(kind, call, |&status| {
            (status == SUCCESS).then(|| then(tracer));
        }),
        None => call(),
    }
}
