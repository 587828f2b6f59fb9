//! What takes replacing a method to bring about or to see, such as a removed device.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use gputally_conformance::Rig;
use gputally_core::{ListKind, SampleId};
use gputally_d3d::d3d12;
use windows::Win32::Foundation::S_OK;
use windows::Win32::Graphics::Direct3D12::D3D12_QUERY_HEAP_DESC;
use windows::Win32::Graphics::Dxgi::DXGI_ERROR_DEVICE_HUNG;
use windows::core::{GUID, HRESULT, Interface};

use crate::rig11::Rig11;
use crate::rig12::Rig12;
use crate::{TIMEOUT, TRIANGLES, measure};

thread_local! {
    /// The replaced methods are every test's, so they misbehave only where this is set.
    static FAULTY: Cell<bool> = const { Cell::new(false) };
}

/// Replaces an entry of a method table, and returns the old one.
fn replace<F: Copy>(entry: *const F, new: F) -> F {
    unsafe extern "system" {
        fn VirtualProtect(address: *const c_void, bytes: usize, new: u32, old: *mut u32) -> i32;
    }
    const EXECUTE_READ_WRITE: u32 = 0x40;
    unsafe {
        assert_ne!(VirtualProtect(entry.cast(), size_of::<F>(), EXECUTE_READ_WRITE, &mut 0), 0);
        let old = entry.read_volatile();
        entry.cast_mut().write_volatile(new);
        old
    }
}

unsafe extern "system" fn removed_reason(_: *mut c_void) -> HRESULT {
    if FAULTY.get() { DXGI_ERROR_DEVICE_HUNG } else { S_OK }
}

fn results_of_a_removed_device_are_an_error<R: Rig>(rig: &R) {
    let plan = rig.context().plan(["input_vertices"]).unwrap();
    let session = rig.context().session(&plan).unwrap();
    let commands = rig.begin(ListKind::Primary).unwrap();
    let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
    list.sample(SampleId(0), || ()).and(list.end()).unwrap();
    FAULTY.set(true);
    let waited = session.end().unwrap().wait(TIMEOUT);
    assert!(waited.unwrap_err().to_string().contains("was removed (0x887A0006)"));
    assert!(rig.context().session(&plan).is_err());
}

#[test]
fn a_removed_device_is_named_on_11() {
    let rig = Rig11::new();
    replace(&rig.device.vtable().GetDeviceRemovedReason, removed_reason);
    results_of_a_removed_device_are_an_error(&rig);
}

#[test]
fn a_removed_device_is_named_on_12() {
    let rig = Rig12::new();
    replace(&rig.device.vtable().GetDeviceRemovedReason, removed_reason);
    results_of_a_removed_device_are_an_error(&rig);
}

#[test]
fn a_disjoint_time_is_unavailable_and_counts_beside_it_are_not() {
    type GetData =
        unsafe extern "system" fn(*mut c_void, *mut c_void, *mut c_void, u32, u32) -> HRESULT;
    static REAL: OnceLock<GetData> = OnceLock::new();
    unsafe extern "system" fn get_data(
        this: *mut c_void,
        query: *mut c_void,
        data: *mut c_void,
        bytes: u32,
        flags: u32,
    ) -> HRESULT {
        let status = unsafe { REAL.wait()(this, query, data, bytes, flags) };
        // Of this test's queries, only the disjoint one has 16 bytes.
        if FAULTY.get() && bytes == 16 {
            unsafe { data.cast::<u32>().add(2).write(1) };
        }
        status
    }

    let rig = Rig11::new();
    REAL.get_or_init(|| replace(&rig.immediate.vtable().GetData, get_data));
    FAULTY.set(true);
    let values = measure(&rig, rig.context(), &["time_ns", "input_vertices"], TRIANGLES);
    assert!(values[0].reason().unwrap().contains("disjoint"));
    assert_eq!(values[1].number(), Some(6.0));
}

#[test]
fn a_list_is_timed_at_the_frequency_of_the_queue_that_was_opened() {
    type GetFrequency = unsafe extern "system" fn(*mut c_void, *mut u64) -> HRESULT;
    static REAL: OnceLock<GetFrequency> = OnceLock::new();
    unsafe extern "system" fn frequency(this: *mut c_void, hertz: *mut u64) -> HRESULT {
        let status = unsafe { REAL.wait()(this, hertz) };
        if FAULTY.get() {
            unsafe { hertz.write(1) };
        }
        status
    }

    let rig = Rig12::new();
    REAL.get_or_init(|| replace(&rig.queue.vtable().GetTimestampFrequency, frequency));
    FAULTY.set(true);
    let context = unsafe { d3d12::Context::open(rig.queue.as_raw()) }.unwrap();
    FAULTY.set(false);
    let time = measure(&rig, &context, &["time_ns"], TRIANGLES)[0].number().unwrap();
    assert!(time > 0.0 && (time / 1e9).fract() == 0.0, "a tick is a second, and this is {time} ns");
}

#[test]
fn the_query_heaps_of_sessions_that_are_never_read_serve_again() {
    type Create = unsafe extern "system" fn(
        *mut c_void,
        *const D3D12_QUERY_HEAP_DESC,
        *const GUID,
        *mut *mut c_void,
    ) -> HRESULT;
    static REAL: OnceLock<Create> = OnceLock::new();
    thread_local!(static CREATED: Cell<u32> = const { Cell::new(0) });
    unsafe extern "system" fn create(
        this: *mut c_void,
        description: *const D3D12_QUERY_HEAP_DESC,
        interface: *const GUID,
        out: *mut *mut c_void,
    ) -> HRESULT {
        CREATED.set(CREATED.get() + 1);
        unsafe { REAL.wait()(this, description, interface, out) }
    }

    let rig = Rig12::new();
    let plan = rig.context.plan(["input_vertices"]).unwrap();
    REAL.get_or_init(|| replace(&rig.device.vtable().CreateQueryHeap, create));
    let record_and_drop = || {
        let session = rig.context.session(&plan).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        list.sample(SampleId(0), || rig.record(commands, &TRIANGLES)).unwrap();
        list.end().and(rig.end(commands)).unwrap();
        commands
    };
    let held_back = record_and_drop();
    (0..10).for_each(|_| rig.submit(record_and_drop()).unwrap());
    // The first is still its list's, and one more serves all the others.
    assert_eq!(CREATED.get(), 2);
    rig.submit(held_back).unwrap();
}
