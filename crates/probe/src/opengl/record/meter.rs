//! Follows one context through the program's calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputally_spool::{
    Call, CallKind, Issued, Notice, Record, ScopeId, Unavailable, WorkId, now_ns,
};
use rustc_hash::FxHashMap;

use super::backlog::{Backlog, Lost, Pending};
use super::command::Command;
use super::device::Device;
use super::driver::Live;
use super::gauge::{Gauge, Subject};
use super::groups::{Groups, Rows};
use super::programs::{Binding, Bound, Objects, Shared};
use crate::guest::{Entered, Recorder};

/// Asking for a result may flush, so amid draws it is asked only when it is this late.
const OVERDUE_NS: u64 = 50_000_000;
/// How long the end of a context waits for its work.
const PATIENCE: Duration = Duration::from_secs(1);

const UNREAD: &str =
    "it ran as a display list was compiled, or its context ended before it was read";

/// All that is known of one context.
pub struct State {
    recorder: &'static Recorder,
    shared: Arc<Shared>,
    queue: u32,
    gauge: Gauge,
    binding: Binding,
    transfers: FxHashMap<usize, Bound>,
    groups: Groups,
    rows: Rows,
    backlog: Backlog,
    asked_ns: u64,
    /// While a display list is compiled, whether it also runs.
    compiling: Option<bool>,
    lists_use_programs: bool,
    /// The draw that `glBegin` has begun. Until its end, OpenGL takes no call of ours.
    pub vertices: Option<Option<Open>>,
    is_lost: bool,
}

/// A call that the driver is about to get.
pub struct Open {
    entered: Entered,
    work: WorkId,
    scope: Option<ScopeId>,
    /// Otherwise it is only counted.
    is_measured: bool,
    driver_from_ns: u64,
}

impl State {
    pub fn new(
        to: &'static Recorder,
        device: &'static Device,
        of: Arc<Shared>,
        queue: u32,
    ) -> Self {
        let is_serial = device.is_software || to.settings().isolate;
        if device.timestamp_bits.is_some() {
            let (device, metric, reason) = (device.id, "time_ns".into(), UNREAD.into());
            to.send(Record::Unavailable(Unavailable { device, metric, reason }));
        }
        Self {
            recorder: to,
            shared: of,
            queue,
            gauge: Gauge::new(to, device, is_serial),
            binding: Binding::default(),
            transfers: FxHashMap::default(),
            groups: Groups::default(),
            rows: Rows::new(to, device.id),
            backlog: Backlog::new(to, device, queue, is_serial),
            asked_ns: 0,
            compiling: None,
            lists_use_programs: false,
            vertices: None,
            is_lost: false,
        }
    }

    pub fn oldest_ns(&self) -> Option<u64> {
        let open = self.vertices.as_ref().and_then(Option::as_ref);
        self.backlog.oldest_ns().or(open.map(|open| open.entered.start_ns))
    }

    /// Reports what is pending, where the driver cannot be asked.
    pub fn abandon(&mut self) {
        self.backlog.abandon();
    }
}

/// A context's state, on the thread where it is current.
pub struct Meter<'a> {
    pub state: &'a mut State,
    pub gl: Live<'a>,
}

/// Work.
impl Meter<'_> {
    /// `start_ns` is when the program made the call, if the gate was open.
    #[inline]
    pub fn begin(&mut self, command: Command, start_ns: Option<u64>) -> Option<Open> {
        let (recorder, gl, state) = (self.state.recorder, self.gl, &mut *self.state);
        if state.is_lost || state.compiling == Some(false) {
            return None;
        }
        let Some(start_ns) = start_ns else {
            state.groups.unrecorded += 1;
            self.after(command, None);
            return None;
        };
        let entered = recorder.enter(start_ns);
        let scope = state.groups.enter(recorder, &mut state.backlog);
        let runs = match command {
            Command::Transfer(name) => (state.transfers.entry(name.as_ptr().addr()))
                .or_insert_with(|| Bound::command(name, recorder)),
            _ => {
                let computes = matches!(command, Command::Dispatch(_));
                state.binding.bound(computes, &state.shared, gl, recorder)
            }
        };
        let row = state.rows.row(scope, command.kind(), Some(runs));
        let is_measured = state.compiling.is_none()
            && state.backlog.has_room()
            && state.gauge.begin(
                Subject { command, runs, row, start_ns },
                &mut state.backlog.pool,
                gl,
            );
        Some(Open { entered, work: row.work, scope, is_measured, driver_from_ns: now_ns() })
    }

    #[inline]
    pub fn end(&mut self, command: Command, open: Open) {
        let Open { entered, work, scope, is_measured, driver_from_ns } = open;
        let state = &mut *self.state;
        let (kind, driver_to_ns) = if is_measured {
            let (driver_to_ns, queries) = (state.gauge.end(self.gl), state.gauge.taken);
            state.backlog.add(Pending {
                work,
                call: entered.id,
                issued_ns: entered.start_ns,
                queries,
            });
            (CallKind::Timed(Some(1)), driver_to_ns)
        } else {
            state.groups.unmeasured += 1;
            (CallKind::Untimed { issued: Issued::Work(work), queue: state.queue }, now_ns())
        };
        let call = entered.finish(kind, driver_to_ns.saturating_sub(driver_from_ns));
        state.recorder.call(Call { scope, ..call });
        self.after(command, Some(driver_to_ns));
    }

    #[inline]
    fn after(&mut self, command: Command, at_ns: Option<u64>) {
        let state = &mut *self.state;
        if matches!(command, Command::List) && state.lists_use_programs {
            state.binding.use_program(None);
        }
        let Some(oldest_ns) = state.backlog.oldest_ns() else { return };
        let at_ns = at_ns.unwrap_or_else(now_ns);
        if state.gauge.is_serial || at_ns > oldest_ns.max(state.asked_ns) + OVERDUE_NS {
            state.asked_ns = at_ns;
            self.collect();
        }
    }

    pub fn begin_vertices(&mut self, start_ns: Option<u64>) {
        if self.state.compiling != Some(false) {
            self.state.vertices = Some(self.begin(Command::Draw(None), start_ns));
        }
    }

    pub fn end_vertices(&mut self) {
        if let Some(open) = self.state.vertices.take().flatten() {
            self.end(Command::Draw(None), open);
        }
    }

    pub fn waited(&mut self, is_swap: bool) {
        self.state.gauge.ration.waited(is_swap);
        self.collect();
    }

    /// Reports the work that has run.
    pub fn collect(&mut self) {
        if let Err(Lost) = self.state.backlog.collect(self.gl.queries()) {
            self.state.is_lost = true;
            self.state.abandon();
            self.state.recorder.notice(Notice::without_fix(
                "an OpenGL context was lost, so its last calls have no values, and those that the \
                 driver then ignored are left out",
            ));
        }
    }

    /// Reports all work, waiting a while for it if need be.
    pub fn drain(&mut self) {
        if self.state.backlog.oldest_ns().is_none() {
            return;
        }
        self.gl.gl.flush();
        let deadline = Instant::now() + PATIENCE;
        self.collect();
        while self.state.backlog.oldest_ns().is_some() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(100));
            self.collect();
        }
    }
}

/// What the program does between its work.
impl Meter<'_> {
    pub fn objects(&self) -> Objects<'_> {
        self.state.shared.change(self.state.recorder)
    }

    pub fn binding(&mut self) -> &mut Binding {
        &mut self.state.binding
    }

    pub fn linked(&mut self, program: u32) {
        self.gl.attached_to(program).into_iter().for_each(|it| self.objects().linked(program, it));
    }

    pub fn label(&mut self, sort: u32, name: u32, text: &str) {
        let State { binding, shared, recorder, .. } = &mut *self.state;
        binding.label(shared.change(recorder), sort, name, text);
    }

    pub fn use_program(&mut self, program: u32) {
        let is_listed = self.state.compiling.is_some();
        self.state.lists_use_programs |= is_listed;
        self.state.binding.use_program((!is_listed).then_some(program));
    }

    pub fn push_group(&mut self, text: &str) {
        self.state.groups.push(text);
    }

    pub fn pop_group(&mut self) {
        let State { groups, rows, backlog, .. } = &mut *self.state;
        groups.pop(rows, backlog);
    }

    pub fn begin_list(&mut self, also_runs: bool) {
        self.state.compiling.get_or_insert(also_runs);
    }

    pub fn end_list(&mut self) {
        self.state.compiling = None;
    }

    pub fn program_begins_query(&mut self, target: u32, name: u32) {
        self.yield_queries(&[name]);
        self.state.gauge.contest(target, self.state.compiling.is_some());
    }

    /// An old program may choose its queries' names itself, and then they must not be ours.
    pub fn yield_queries(&mut self, names: &[u32]) {
        for &name in names {
            if let Some(gl) = self.gl.queries().filter(|_| self.state.backlog.pool.has(name)) {
                self.drain();
                self.state.abandon();
                self.state.backlog.pool.give_up(name, gl);
            }
        }
    }
}
