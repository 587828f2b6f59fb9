//! A driver that has `GL_AMD_performance_monitor` and nothing else. It checks each call against the
//! extension's rules, and counts planted values. Each thread has its own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};

use gputally_opengl::{Context, WindowSystem};

pub const U32: u32 = 0x1405;
pub const U64: u32 = 0x8BC2;
pub const PERCENT: u32 = 0x8BC3;
/// Counter ids are not their places in the group.
const FIRST_ID: u32 = 1000;

#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub instances: u32,
    pub max_active: usize,
    /// Each counter's name and type.
    pub counters: Vec<(String, u32)>,
}

impl Group {
    pub fn numbered(name: &str, instances: u32, max_active: usize, events: usize) -> Self {
        let counters = (0..events).map(|event| (format!("{name}_{event:04}"), U64)).collect();
        Self { name: name.into(), instances, max_active, counters }
    }
}

#[derive(Default)]
pub struct Driver {
    /// Whether it is AMD's own, which has instances and clock modes.
    pub amds_own: bool,
    pub groups: Vec<Group>,
    /// The values of the group `GPIN`.
    pub chip: Vec<u32>,
    pub clock_modes: Vec<u32>,
    pub faults: Vec<&'static str>,
    pub monitors: HashMap<u32, Monitor>,
    pub active: Option<u32>,
    pub last_name: u32,
}

#[derive(Default)]
pub struct Monitor {
    /// Groups, instances and counters, each by its place.
    selected: Vec<[u32; 3]>,
    work: u64,
    polls_until_ready: u32,
}

thread_local!(static DRIVER: RefCell<Driver> = RefCell::default());

pub fn with<T>(change: impl FnOnce(&mut Driver) -> T) -> T {
    DRIVER.with_borrow_mut(change)
}

pub fn open(driver: Driver) -> Context {
    DRIVER.set(driver);
    unsafe { Context::open_through(WindowSystem { current_context, proc_address }) }.unwrap()
}

/// Does so many units of work.
pub fn work(units: u64) {
    with(|it| it.active.and_then(|name| it.monitors.get_mut(&name)).map(|it| it.work += units));
}

/// What an event counts for a unit of work. A percentage is a quarter of this, whatever the work.
pub fn planted(group: &str, instance: u32, event: u32) -> u64 {
    group.bytes().map(u64::from).sum::<u64>() % 50 + u64::from(1 + 3 * instance + 7 * event)
}

impl Driver {
    fn require(&mut self, holds: bool, fault: &'static str) {
        self.faults.extend((!holds).then_some(fault));
    }

    /// In the opposite order to that selected, which the extension allows.
    fn result(&self, monitor: &Monitor) -> Vec<u32> {
        let record = |&[group, instance, event]: &[u32; 3]| {
            let Group { name, counters, .. } = &self.groups[group as usize];
            let count = planted(name, instance, event) * monitor.work;
            let mut words = vec![group];
            words.extend(self.amds_own.then_some(instance));
            words.push(FIRST_ID + event);
            match counters[event as usize].1 {
                _ if name == "GPIN" => words.push(self.chip[event as usize]),
                U64 => words.extend([count as u32, (count >> 32) as u32]),
                U32 => words.push(count as u32),
                _ => words.push((planted(name, instance, event) as f32 / 4.0).to_bits()),
            }
            words
        };
        monitor.selected.iter().rev().flat_map(record).collect()
    }
}

extern "system" fn current_context() -> *mut c_void {
    DRIVER.with(|driver| driver.as_ptr().cast())
}

unsafe extern "system" fn proc_address(name: *const c_char) -> *mut c_void {
    (match unsafe { CStr::from_ptr(name) }.to_str().unwrap() {
        "glGetString" => string as *const (),
        "glGetIntegerv" | "glFlush" => nothing as _,
        "glFinish" => finish as _,
        "glGetPerfMonitorGroupsAMD" => groups as _,
        "glGetPerfMonitorGroups2AMD" => instanced_groups as _,
        "glGetPerfMonitorCountersAMD" => counters as _,
        "glGetPerfMonitorGroupStringAMD" => group_name as _,
        "glGetPerfMonitorCounterStringAMD" => counter_name as _,
        "glGetPerfMonitorCounterInfoAMD" => counter_type as _,
        "glGenPerfMonitorsAMD" => generate as _,
        "glDeletePerfMonitorsAMD" => delete as _,
        "glSelectPerfMonitorCountersAMD" => select as _,
        "glSelectPerfMonitorCounters2AMD" => select_instance as _,
        "glBeginPerfMonitorAMD" => begin as _,
        "glEndPerfMonitorAMD" => end as _,
        "glGetPerfMonitorCounterDataAMD" => data as _,
        "glSetGpaDeviceClockModeAMDX" => set_clocks as _,
        _ => std::ptr::null(),
    }) as *mut c_void
}

extern "system" fn nothing() {}

extern "system" fn string(name: u32) -> *const c_char {
    let text = match (name, with(|it| it.amds_own)) {
        (0x1F00, true) => c"ATI Technologies Inc.",
        (0x1F00, false) => c"AMD",
        (0x1F02, true) => c"2.1.0 Compatibility Profile Context 24.10.240812",
        (0x1F02, false) => c"2.1 Mesa 25.0.250101",
        (0x1F03, _) => c"GL_ARB_multitexture GL_AMD_performance_monitor",
        _ => c"Simulated",
    };
    text.as_ptr()
}

/// Writes as many values as there is room for, if the pointer is not null.
unsafe fn give<T>(to: *mut T, room: i32, values: impl IntoIterator<Item = T>) {
    for (index, value) in
        values.into_iter().take(room as usize).enumerate().filter(|_| !to.is_null())
    {
        unsafe { to.add(index).write(value) };
    }
}

unsafe extern "system" fn groups(count: *mut i32, room: i32, ids: *mut u32) {
    let all = with(|it| it.groups.len() as u32);
    unsafe {
        give(count, 1, [all as i32]);
        give(ids, room, 0..all);
    }
}

unsafe extern "system" fn instanced_groups(
    count: *mut i32,
    room: i32,
    ids: *mut u32,
    instances: *mut u32,
) {
    unsafe { groups(count, room, ids) };
    with(|it| {
        it.require(it.amds_own, "a private call on Mesa");
        unsafe { give(instances, room, it.groups.iter().map(|group| group.instances)) }
    });
}

unsafe extern "system" fn counters(
    group: u32,
    count: *mut i32,
    most: *mut i32,
    room: i32,
    ids: *mut u32,
) {
    with(|it| unsafe {
        let group = &it.groups[group as usize];
        give(count, 1, [group.counters.len() as i32]);
        give(most, 1, [group.max_active as i32]);
        give(ids, room, (FIRST_ID..).take(group.counters.len()));
    });
}

unsafe extern "system" fn group_name(group: u32, room: i32, _: *mut i32, text: *mut u8) {
    with(|it| unsafe { give(text, room, it.groups[group as usize].name.bytes().chain([0])) });
}

fn counter(group: u32, id: u32) -> (String, u32) {
    with(|it| it.groups[group as usize].counters[(id - FIRST_ID) as usize].clone())
}

unsafe extern "system" fn counter_name(group: u32, id: u32, room: i32, _: *mut i32, text: *mut u8) {
    unsafe { give(text, room, counter(group, id).0.bytes().chain([0])) }
}

unsafe extern "system" fn counter_type(group: u32, id: u32, _: u32, kind: *mut u32) {
    unsafe { give(kind, 1, [counter(group, id).1]) }
}

unsafe extern "system" fn generate(count: i32, names: *mut u32) {
    let fresh = |it: &mut Driver| {
        it.last_name += 1;
        it.monitors.insert(it.last_name, Monitor::default());
        it.last_name
    };
    unsafe { give(names, count, std::iter::repeat_with(|| with(fresh))) }
}

unsafe extern "system" fn delete(count: i32, names: *const u32) {
    for name in unsafe { std::slice::from_raw_parts(names, count as usize) } {
        with(|it| {
            let known = it.monitors.remove(name).is_some();
            it.require(known && it.active != Some(*name), "deleting an unknown or active monitor");
        });
    }
}

unsafe extern "system" fn select(monitor: u32, on: u8, group: u32, count: i32, ids: *const u32) {
    unsafe { select_instance(monitor, on, group, 0, count, ids) }
}

unsafe extern "system" fn select_instance(
    monitor: u32,
    on: u8,
    group: u32,
    instance: u32,
    count: i32,
    ids: *const u32,
) {
    let ids = unsafe { std::slice::from_raw_parts(ids, count as usize) };
    with(|it| {
        let selected = &mut it.monitors.get_mut(&monitor).unwrap().selected;
        selected.extend(ids.iter().map(|id| [group, instance, id - FIRST_ID]));
        let active = selected.iter().filter(|other| other[..2] == [group, instance]).count();
        let Group { instances, max_active, .. } = it.groups[group as usize];
        it.require(on == 1 && instance < instances, "selecting an instance that is not there");
        it.require(active <= max_active, "too many counters of one group");
    });
}

extern "system" fn begin(monitor: u32) {
    with(|it| {
        let earlier = it.active.replace(monitor);
        it.require(earlier.is_none(), "two monitors at once");
        let names = it.monitors[&monitor]
            .selected
            .iter()
            .map(|[group, ..]| &it.groups[*group as usize].name);
        let mut masks = names
            .filter(|name| name.starts_with("SQ"))
            .map(|name| name.split_once('_').map(|it| it.1));
        let first = masks.next();
        let one_mask = masks.all(|mask| Some(mask) == first);
        it.require(one_mask, "two stage masks at once");
    });
}

extern "system" fn end(monitor: u32) {
    with(|it| {
        let active = it.active.take();
        it.require(active == Some(monitor), "ending a monitor that is not active");
        it.monitors.get_mut(&monitor).unwrap().polls_until_ready = 3;
    });
}

extern "system" fn finish() {
    with(|it| it.monitors.values_mut().for_each(|monitor| monitor.polls_until_ready = 0));
}

unsafe extern "system" fn data(
    monitor: u32,
    what: u32,
    bytes: i32,
    to: *mut u32,
    written: *mut i32,
) {
    let words = with(|it| {
        let polls = &mut it.monitors.get_mut(&monitor).unwrap().polls_until_ready;
        *polls = polls.saturating_sub(u32::from(what == 0x8BC4));
        let ready = *polls == 0;
        it.require(ready || what == 0x8BC4, "reading a result that is not ready");
        let result = it.result(&it.monitors[&monitor]);
        match what {
            0x8BC4 => vec![ready.into()],
            0x8BC5 => vec![4 * result.len() as u32],
            _ => result,
        }
    });
    unsafe {
        give(written, 1, [bytes.min(4 * words.len() as i32)]);
        give(to, bytes / 4, words);
    }
}

unsafe extern "system" fn set_clocks(mode: *mut u32) -> u32 {
    with(|it| it.clock_modes.push(unsafe { *mode }));
    1
}
