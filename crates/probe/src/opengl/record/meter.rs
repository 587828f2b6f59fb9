//! Measures one context's calls. Our queries are active only within one call of the program's, so
//! none of the program's own is ever refused.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputally_core::Query;
use gputally_opengl::raw::Target;
use gputally_spool::{
    Call, CallKind, Estimate, Issued, Notice, Record, ScopeId, Unavailable, Value, WorkId, now_ns,
};
use rustc_hash::FxHashMap;

use super::backlog::{Backlog, Count, Lost, Pending};
use super::command::Command;
use super::device::{COLUMNS, Device};
use super::driver::Live;
use super::groups::{Groups, Row, Rows};
use super::pool::TIMESTAMPS;
use super::programs::{Binding, Bound, Objects, Shared};
use crate::guest::{Entered, Recorder};

/// What the budget is charged for a query, with its reading, and for a call that runs alone.
const QUERY_COST_NS: u64 = 1_000;
const SERIAL_COST_NS: u64 = 100_000;
/// Asking for a result may flush, so amid draws it is asked only when it is this late.
const OVERDUE_NS: u64 = 50_000_000;
/// How long the end of a context waits for its work.
const PATIENCE: Duration = Duration::from_secs(1);

const DISPLACED: &str = "the program's own query of this kind was active";
const LISTED: &str = "the program's display lists have queries of their own";
const NO_ARITHMETIC: &str =
    "this context has no query for it, and it does not follow from the call's arguments";
const UNREAD: &str =
    "it ran as a display list was compiled, or its context ended before it was read";

/// All that is known of one context.
pub struct State {
    recorder: &'static Recorder,
    device: &'static Device,
    shared: Arc<Shared>,
    queue: u32,
    is_serial: bool,
    binding: Binding,
    transfers: FxHashMap<usize, Bound>,
    groups: Groups,
    rows: Rows,
    backlog: Backlog,
    asked_ns: u64,
    /// The targets on which the program has ever begun a query.
    contested: Vec<u32>,
    /// While a display list is compiled, whether it also runs.
    compiling: Option<bool>,
    lists_have_queries: bool,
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
    /// `None` if it is only counted.
    pending: Option<Pending>,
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
            device,
            shared: of,
            queue,
            is_serial,
            binding: Binding::default(),
            transfers: FxHashMap::default(),
            groups: Groups::default(),
            rows: Rows::new(to, device.id),
            backlog: Backlog::new(to, device, queue, is_serial),
            asked_ns: 0,
            contested: Vec::new(),
            compiling: None,
            lists_have_queries: false,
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
        let mut open = Open { entered, work: row.work, scope, pending: None, driver_from_ns: 0 };

        // Counting is dear on a GPU, so there it is rationed like whatever else is.
        let gate = recorder.gate();
        let is_cheap = state.is_serial && !gate.is_light();
        let can_afford = is_cheap || gate.wants_timing(start_ns) || {
            row.sightings += 1;
            gate.budget().is_rare(row.sightings)
        };
        let can_measure = state.compiling.is_none() && state.backlog.has_room();
        if can_measure && (can_afford || !gate.is_light()) {
            let (device, pool) = (state.device, &mut state.backlog.pool);
            let is_listed = matches!(command, Command::List) && state.lists_have_queries;
            let mut counts = [Count::Foreign; COLUMNS.len()];
            for (place, query) in COLUMNS.into_iter().enumerate().filter(|it| command.has(it.1)) {
                let Some(column) = device.columns[place] else { continue };
                let count = match column.target.zip(gl.queries()) {
                    _ if command.skips(query, runs) => Ok(Count::Known(0)),
                    None => (command.count(query, runs, || gl.restarts_primitives()))
                        .map(Count::Known)
                        .ok_or(NO_ARITHMETIC),
                    Some(_) if !can_afford => Ok(Count::Missed),
                    Some(_) if is_listed => Err(LISTED),
                    Some((target, _)) if is_taken(target, query, device, &state.contested, gl) => {
                        Err(DISPLACED)
                    }
                    Some((target, gl)) => Ok(pool.take(place, gl).map_or(Count::Missed, |name| {
                        gl.begin(target, name);
                        Count::Query(name)
                    })),
                };
                _ = count.inspect_err(|reason| explain(recorder, device, row, place, reason));
                counts[place] = count.unwrap_or(Count::Missed);
            }
            let stamps = gl.queries().filter(|_| device.timestamp_bits.is_some()).and_then(|it| {
                let stamps = [pool.take(TIMESTAMPS, it)?, pool.take(TIMESTAMPS, it)?];
                stamp_start(gl, stamps[0], device, state.is_serial);
                Some(stamps)
            });
            let (work, call) = (open.work, entered.id);
            open.pending = Some(Pending { work, call, issued_ns: start_ns, stamps, counts });
        }
        Some(Open { driver_from_ns: now_ns(), ..open })
    }

    #[inline]
    pub fn end(&mut self, command: Command, open: Open) {
        let Open { entered, work, scope, pending, driver_from_ns } = open;
        let (recorder, gl, state) = (self.state.recorder, self.gl, &mut *self.state);
        let mut driver_to_ns = now_ns();
        let kind = match pending {
            Some(pending) => {
                let mut counting = 0;
                for (shelf, name) in pending.queries().skip(pending.stamps.iter().len()) {
                    let target = state.device.columns.get(shelf).and_then(|it| it.as_ref()?.target);
                    match (gl.queries(), target) {
                        (Some(gl), Some(target)) => (gl.end(target), counting += 1).0,
                        (gl, _) => gl.into_iter().for_each(|gl| gl.timestamp(name)),
                    }
                }
                if state.is_serial {
                    gl.finish();
                    driver_to_ns = now_ns();
                }
                let timing = if state.is_serial { SERIAL_COST_NS } else { 2 * QUERY_COST_NS };
                recorder.spend_on_cheap_work(timing);
                if counting > 0 {
                    recorder.gate().budget().spend(driver_to_ns, counting * QUERY_COST_NS);
                }
                state.backlog.add(pending);
                CallKind::Timed(Some(1))
            }
            None => {
                state.groups.unmeasured += 1;
                CallKind::Untimed { issued: Issued::Work(work), queue: state.queue }
            }
        };
        let call = entered.finish(kind, driver_to_ns.saturating_sub(driver_from_ns));
        recorder.call(Call { scope, ..call });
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
        if state.is_serial || at_ns > oldest_ns.max(state.asked_ns) + OVERDUE_NS {
            state.asked_ns = at_ns;
            self.collect();
        }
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
        self.state.lists_have_queries |= self.state.compiling.is_some();
        let contested = &mut self.state.contested;
        if !contested.contains(&target) && contested.len() < 64 {
            contested.push(target);
        }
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

/// A CPU driver takes a timestamp when it next rasterizes, but runs the vertex stages at once. A GPU
/// that has nothing to do would take it long before the call's commands come.
#[inline]
fn stamp_start(gl: Live, name: u32, device: &Device, is_serial: bool) {
    if is_serial && !device.is_software {
        gl.finish();
    }
    gl.queries().inspect(|gl| gl.timestamp(name));
    if device.is_software {
        gl.finish();
    }
}

/// Whether beginning a query would be an error.
#[inline]
fn is_taken(target: Target, query: Query, device: &Device, contested: &[u32], gl: Live) -> bool {
    let own = [target];
    let rivals = if query == Query::SamplesPassed { &device.occlusion_targets[..] } else { &own };
    let mut used = rivals.iter().filter(|rival| contested.contains(&rival.0));
    used.any(|&rival| gl.queries().is_some_and(|gl| gl.active(rival) != 0))
}

/// Says why a row lacks a value, the first time that it does.
fn explain(recorder: &Recorder, device: &Device, row: &mut Row, place: usize, reason: &str) {
    let Some(column) = device.columns[place].filter(|_| row.explained & 1 << place == 0) else {
        return;
    };
    row.explained |= 1 << place;
    recorder.send(Record::Estimate(Estimate {
        work: row.work,
        metric: column.metric,
        value: Value::unavailable(reason),
        launches: 0,
        uncertainty: None,
        remark: None,
    }));
}
