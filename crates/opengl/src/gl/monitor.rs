//! `GL_AMD_performance_monitor`, and the private calls with which AMD's own driver extends it to
//! the instances of a block. Their forms are those that GPUPerfAPI uses.

use std::ffi::c_char;
use std::ptr::null_mut;

use super::{Current, Gl};
use crate::platform::owned;

const COUNTER_TYPE: u32 = 0x8BC0;
const RESULT_AVAILABLE: u32 = 0x8BC4;
const RESULT_SIZE: u32 = 0x8BC5;
const RESULT: u32 = 0x8BC6;
const UNSIGNED_INT: u32 = 0x1405;
const FLOAT: u32 = 0x1406;
const UNSIGNED_INT64: u32 = 0x8BC2;
const PERCENTAGE: u32 = 0x8BC3;
const LONGEST_NAME: usize = 255;
const CLOCKS_SET: u32 = 1;

/// A group of counters that share a limit.
#[derive(Clone)]
pub struct Group {
    /// The driver's id.
    pub id: u32,
    /// The driver's name.
    pub name: String,
    /// How many instances can be selected.
    pub instances: u32,
    /// How many counters each instance counts at once.
    pub max_active: u32,
    /// The ids of the counters.
    pub counters: Vec<u32>,
}

/// One counter, as it is selected and as a result names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The group's id.
    pub group: u32,
    /// The instance, which is 0 except on AMD's own driver.
    pub instance: u32,
    /// The counter's id.
    pub counter: u32,
}

/// How a counter's value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// One word.
    U32,
    /// Two words.
    U64,
    /// A float.
    Float,
    /// A float from 0 to 100.
    Percent,
}

pub(super) struct Functions {
    groups: unsafe extern "system" fn(*mut i32, i32, *mut u32),
    counters: unsafe extern "system" fn(u32, *mut i32, *mut i32, i32, *mut u32),
    group_name: unsafe extern "system" fn(u32, i32, *mut i32, *mut c_char),
    counter_name: unsafe extern "system" fn(u32, u32, i32, *mut i32, *mut c_char),
    counter_info: unsafe extern "system" fn(u32, u32, u32, *mut u32),
    generate: unsafe extern "system" fn(i32, *mut u32),
    delete: unsafe extern "system" fn(i32, *const u32),
    select: unsafe extern "system" fn(u32, u8, u32, i32, *const u32),
    begin: unsafe extern "system" fn(u32),
    end: unsafe extern "system" fn(u32),
    data: unsafe extern "system" fn(u32, u32, i32, *mut u32, *mut i32),
    instanced: Option<Instanced>,
    set_clocks: Option<unsafe extern "system" fn(*mut [u32; 3]) -> u32>,
}

struct Instanced {
    groups: unsafe extern "system" fn(*mut i32, i32, *mut u32, *mut u32),
    select: unsafe extern "system" fn(u32, u8, u32, u32, i32, *const u32),
}

impl Functions {
    pub(super) fn load(gl: &Gl) -> Option<Self> {
        let has = gl.features.has("AMD_performance_monitor");
        // No extension announces the private calls, and a loader gives an address for any name.
        let private = has && is_amds_own(&gl.current().ok()?.names());
        // SAFETY: each field has the type of its function.
        unsafe {
            let groups = gl.function(private, "glGetPerfMonitorGroups2", "AMD");
            let select = gl.function(private, "glSelectPerfMonitorCounters2", "AMD");
            Some(Self {
                groups: gl.function(has, "glGetPerfMonitorGroups", "AMD")?,
                counters: gl.function(has, "glGetPerfMonitorCounters", "AMD")?,
                group_name: gl.function(has, "glGetPerfMonitorGroupString", "AMD")?,
                counter_name: gl.function(has, "glGetPerfMonitorCounterString", "AMD")?,
                counter_info: gl.function(has, "glGetPerfMonitorCounterInfo", "AMD")?,
                generate: gl.function(has, "glGenPerfMonitors", "AMD")?,
                delete: gl.function(has, "glDeletePerfMonitors", "AMD")?,
                select: gl.function(has, "glSelectPerfMonitorCounters", "AMD")?,
                begin: gl.function(has, "glBeginPerfMonitor", "AMD")?,
                end: gl.function(has, "glEndPerfMonitor", "AMD")?,
                data: gl.function(has, "glGetPerfMonitorCounterData", "AMD")?,
                instanced: groups.zip(select).map(|(groups, select)| Instanced { groups, select }),
                set_clocks: gl.function(private, "glSetGpaDeviceClockMode", "AMDX"),
            })
        }
    }
}

/// Since 2022, AMD's own driver has ended its version with a date: `4.6.0 ... 22.10.220528`.
fn is_amds_own([vendor, _, version]: &[String; 3]) -> bool {
    let date = version.rsplit('.').next().and_then(|date| date.parse::<u32>().ok());
    crate::device::vendor_id(vendor) == gputally_core::vendor::AMD
        && !version.contains("Mesa")
        && date.is_some_and(|date| (200_000..1_000_000).contains(&date))
}

/// The monitor functions of a context that is current.
#[derive(Clone, Copy)]
pub struct Monitors<'g>(&'g Functions, Current<'g>);

impl<'g> Current<'g> {
    /// The monitor functions, if the context has the extension.
    pub fn monitors(self) -> Option<Monitors<'g>> {
        Some(Monitors(self.gl.monitors.as_ref()?, self))
    }
}

impl Monitors<'_> {
    /// Whether counters are selected, and results named, by instance.
    pub fn has_instances(self) -> bool {
        self.0.instanced.is_some()
    }

    /// Every group.
    pub fn groups(self) -> Vec<Group> {
        let list = |count: &mut i32, room, ids, instances| {
            // SAFETY: the context is current, and both arrays have `room` places.
            unsafe {
                match &self.0.instanced {
                    Some(instanced) => (instanced.groups)(count, room, ids, instances),
                    None => (self.0.groups)(count, room, ids),
                }
            }
        };
        let mut count = 0;
        list(&mut count, 0, null_mut(), null_mut());
        let (mut ids, mut instances) = (vec![0; length(count)], vec![1; length(count)]);
        list(&mut 0, ids.len() as i32, ids.as_mut_ptr(), instances.as_mut_ptr());
        ids.into_iter().zip(instances).map(|(id, instances)| self.group(id, instances)).collect()
    }

    fn group(self, id: u32, instances: u32) -> Group {
        let (mut count, mut max_active) = (0, 0);
        // SAFETY: the context is current, the group is the driver's, and the sizes are true.
        unsafe {
            (self.0.counters)(id, &mut count, &mut max_active, 0, null_mut());
            let mut counters = vec![0; length(count)];
            (self.0.counters)(id, &mut 0, &mut 0, counters.len() as i32, counters.as_mut_ptr());
            let name = name(|room, text| (self.0.group_name)(id, room, null_mut(), text));
            Group { id, name, instances, max_active: length(max_active) as u32, counters }
        }
    }

    /// The name of one of a group's counters.
    pub fn counter_name(self, group: u32, counter: u32) -> String {
        // SAFETY: the context is current, and `name` gives that much room.
        name(|room, text| unsafe { (self.0.counter_name)(group, counter, room, null_mut(), text) })
    }

    /// How one of a group's counters is stored, if in a way that the extension defines.
    pub fn storage(self, group: u32, counter: u32) -> Option<Storage> {
        let mut kind = 0;
        // SAFETY: the context is current, and the type is one word.
        unsafe { (self.0.counter_info)(group, counter, COUNTER_TYPE, &mut kind) };
        match kind {
            UNSIGNED_INT => Some(Storage::U32),
            UNSIGNED_INT64 => Some(Storage::U64),
            FLOAT => Some(Storage::Float),
            PERCENTAGE => Some(Storage::Percent),
            _ => None,
        }
    }

    /// Makes a monitor of these counters and begins it. No other may be active.
    pub fn begin(self, counters: impl Iterator<Item = Address>) -> u32 {
        let mut monitor = 0;
        // SAFETY: the context is current, and each list is one counter long.
        unsafe {
            (self.0.generate)(1, &mut monitor);
            for Address { group, instance, counter } in counters {
                match &self.0.instanced {
                    Some(instanced) => (instanced.select)(monitor, 1, group, instance, 1, &counter),
                    None => (self.0.select)(monitor, 1, group, 1, &counter),
                }
            }
            (self.0.begin)(monitor);
        }
        monitor
    }

    /// Ends the active monitor.
    pub fn end(self, monitor: u32) {
        // SAFETY: the context is current.
        unsafe { (self.0.end)(monitor) }
    }

    /// The words of an ended monitor's result, if it is ready.
    pub fn result(self, monitor: u32) -> Option<Vec<u32>> {
        let get = |name, words: usize| {
            let (mut data, mut written) = (vec![0; words], 0);
            // SAFETY: the context is current, and the size is the buffer's.
            unsafe {
                (self.0.data)(monitor, name, 4 * words as i32, data.as_mut_ptr(), &mut written)
            };
            (data, length(written) / 4)
        };
        if get(RESULT_AVAILABLE, 1).0[0] == 0 {
            return None;
        }
        let (mut words, written) = get(RESULT, length(get(RESULT_SIZE, 1).0[0] as i32) / 4);
        words.truncate(written);
        Some(words)
    }

    /// Waits until every ended monitor has its result.
    pub fn finish(self) {
        // SAFETY: that is the function's type, and the context is current.
        unsafe {
            let finish = self.1.gl.function::<unsafe extern "system" fn()>(true, "glFinish", "");
            finish.inspect(|finish| finish());
        }
    }

    /// Deletes monitors that are not active.
    pub fn delete(self, monitors: &[u32]) {
        // SAFETY: the context is current, and the count is the slice's.
        unsafe { (self.0.delete)(monitors.len() as i32, monitors.as_ptr()) }
    }

    /// Sets one of the clock modes of AMD's own driver, and says whether that worked.
    pub fn set_clocks(self, mode: u32) -> Option<bool> {
        // SAFETY: the context is current. The mode is followed by room for two ratios.
        Some(unsafe { self.0.set_clocks?(&mut [mode, 0, 0]) } == CLOCKS_SET)
    }
}

fn length(count: i32) -> usize {
    count.try_into().unwrap_or(0)
}

fn name(get: impl FnOnce(i32, *mut c_char)) -> String {
    let mut text = [0; LONGEST_NAME + 1];
    get(LONGEST_NAME as i32, text.as_mut_ptr());
    // SAFETY: the last byte is still NUL.
    unsafe { owned(text.as_ptr()) }
}
