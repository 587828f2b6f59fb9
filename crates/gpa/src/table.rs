//! The function table and the exported symbols: every entry of the ABI, declared once.
//!
//! Releases disagree on a few layouts and values, and one process may hold tables of several. So
//! each entry is compiled once for each [`Door`], and knows by itself who is calling.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};

use crate::boundary::{In, Out, Text, guard};
use crate::client::{Client, Door, door};
use crate::handles::Handle;
use crate::logging::{self, Callback};
use crate::release;
use crate::sessions::streams::{Capture, SpmData};
use crate::sessions::{
    context, device, enabling, library, listing, recording, results, session, streams,
};
use crate::stamp::Release;
use crate::status::{self, Outcome, Status};

/// Declares the entries in the order of the 4.x table. The 3.x table has, in the same order,
/// those with a legacy name.
macro_rules! entries {
    ($client:ident; $(
        $name:ident $(| $legacy:ident)? ($($argument:ident: $type:ty),*) -> $result:ty $body:block
    )*) => {
        /// Tables point here and not at the exported symbols, which the dynamic linker may bind
        /// to another copy of the library in the same process.
        mod private {
            use super::*;
            $(
                #[inline(never)]
                pub extern "C" fn $name<const DOOR: Door>($($argument: $type),*) -> $result {
                    let call = |#[allow(unused_variables)] $client: Client| $body;
                    <$result>::answer(stringify!($name), Client::at(DOOR), call)
                }
            )*
        }

        /// Each entry's address, and whether the 3.x table has it.
        fn entries<const DOOR: Door>() -> Vec<(usize, bool)> {
            vec![$((private::$name::<DOOR> as *const () as usize, !stringify!($($legacy)?).is_empty())),*]
        }

        $(export!(door::SYMBOL, $name, [$name] ($($argument: $type),*) -> $result);)*
        $(export!(door::LEGACY_SYMBOL, $name, [$($legacy)?] ($($argument: $type),*) -> $result);)*
    };
}

macro_rules! export {
    ($door:expr, $name:ident, [] $($signature:tt)*) => {};
    ($door:expr, $name:ident, [$symbol:ident] ($($argument:ident: $type:ty),*) -> $result:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $symbol($($argument: $type),*) -> $result {
            private::$name::<{ $door }>($($argument),*)
        }
    };
}

/// What an entry returns, made from what its body gives.
trait Answer<Given> {
    fn answer(function: &str, client: Client, call: impl FnOnce(Client) -> Given) -> Self;
}

impl Answer<Outcome> for Status {
    fn answer(function: &str, client: Client, call: impl FnOnce(Client) -> Outcome) -> Self {
        guard(function, || call(client)).known_to(client.release())
    }
}

impl Answer<Self> for *const c_char {
    fn answer(_: &str, client: Client, call: impl FnOnce(Client) -> Self) -> Self {
        call(client)
    }
}

type Name = Out<*const c_char>;
type Commands = *mut c_void;

entries! { client;
    GpaGetFuncTable | GPA_GetFuncTable(table: Out<[u32; 2]>) -> Status { fill(table) }
    GpaRegisterLoggingCallback | GPA_RegisterLoggingCallback(levels: u32, callback: Callback) -> Status {
        logging::register(levels, callback)
    }
    GpaInitialize | GPA_Initialize(flags: u32) -> Status { library::initialize(flags) }
    GpaDestroy | GPA_Destroy() -> Status { library::destroy() }

    GpaOpenContext | GPA_OpenContext(native: In<u8>, flags: u32, out: Out<Handle>) -> Status {
        context::open(native, flags, out)
    }
    GpaCloseContext | GPA_CloseContext(id: Handle) -> Status { context::close(id) }
    GpaGetSupportedSampleTypes | GPA_GetSupportedSampleTypes(id: Handle, out: Out<u32>) -> Status {
        device::sample_types(client, id, out)
    }
    GpaGetDeviceAndRevisionId | GPA_GetDeviceAndRevisionId(id: Handle, chip: Out<u32>, revision: Out<u32>) -> Status {
        device::ids(id, chip, revision)
    }
    GpaGetDeviceName | GPA_GetDeviceName(id: Handle, out: Name) -> Status { device::name(id, out) }
    GpaUpdateDeviceInformation(id: Handle, engines: u32, units: u32, simds: u32, waves: u32) -> Status {
        device::update(id, [engines, units, simds, waves])
    }

    GpaGetNumCounters | GPA_GetNumCounters(id: Handle, out: Out<u32>) -> Status {
        listing::count(client, id, out)
    }
    GpaGetCounterName | GPA_GetCounterName(id: Handle, index: u32, out: Name) -> Status {
        listing::tell(client, id, index, |it, _| out.set(it.name().as_ptr()))
    }
    GpaGetCounterIndex | GPA_GetCounterIndex(id: Handle, name: Text, out: Out<u32>) -> Status {
        listing::index(client, id, name, out)
    }
    GpaGetCounterGroup | GPA_GetCounterGroup(id: Handle, index: u32, out: Name) -> Status {
        listing::tell(client, id, index, |it, _| out.set(it.group().as_ptr()))
    }
    GpaGetCounterDescription | GPA_GetCounterDescription(id: Handle, index: u32, out: Name) -> Status {
        listing::tell(client, id, index, |it, _| out.set(it.description().as_ptr()))
    }
    GpaGetCounterDataType | GPA_GetCounterDataType(id: Handle, index: u32, out: Out<u32>) -> Status {
        listing::tell(client, id, index, |it, release| out.set(it.data_type(release)))
    }
    GpaGetCounterUsageType | GPA_GetCounterUsageType(id: Handle, index: u32, out: Out<u32>) -> Status {
        listing::tell(client, id, index, |it, release| out.set(it.usage(release)))
    }
    GpaGetCounterUuid | GPA_GetCounterUuid(id: Handle, index: u32, out: Out<u8>) -> Status {
        listing::tell(client, id, index, |it, release| out.set_all(&it.uuid(release)))
    }
    GpaGetCounterSampleType | GPA_GetCounterSampleType(id: Handle, index: u32, out: Out<u32>) -> Status {
        listing::sample_type(client, id, index, out)
    }
    GpaGetDataTypeAsStr | GPA_GetDataTypeAsStr(data_type: u32, out: Name) -> Status {
        library::data_type_name(data_type, out)
    }
    GpaGetUsageTypeAsStr | GPA_GetUsageTypeAsStr(usage: u32, out: Name) -> Status {
        library::usage_name(client, usage, out)
    }

    GpaCreateSession | GPA_CreateSession(id: Handle, sample_type: u32, out: Out<Handle>) -> Status {
        session::create(client, id, sample_type, out)
    }
    GpaDeleteSession | GPA_DeleteSession(id: Handle) -> Status { session::delete(id) }
    GpaBeginSession | GPA_BeginSession(id: Handle) -> Status { session::begin(id) }
    GpaEndSession | GPA_EndSession(id: Handle) -> Status { session::end(id) }
    GpaResetSession(id: Handle) -> Status { session::reset(id) }
    GpaAbortSession(id: Handle) -> Status { session::abort(id) }

    GpaSqttGetInstructionMask(id: Handle, out: Out<u32>) -> Status {
        out.set(streams::trace_settings(id)?.instruction_mask)
    }
    GpaSqttSetInstructionMask(id: Handle, mask: u32) -> Status {
        streams::configure(id, Capture::Trace, |it| it.instruction_mask = mask)
    }
    GpaSqttGetComputeUnitId(id: Handle, out: Out<u32>) -> Status {
        out.set(streams::trace_settings(id)?.compute_unit)
    }
    GpaSqttSetComputeUnitId(id: Handle, unit: u32) -> Status {
        streams::configure(id, Capture::Trace, |it| it.compute_unit = unit)
    }
    GpaSqttBegin(id: Handle, list: Commands) -> Status { streams::begin(id, Capture::Trace, list) }
    GpaSqttEnd(id: Handle, list: Commands) -> Status { streams::end(id, Capture::Trace, list) }
    GpaSqttGetSampleResultSize(id: Handle, out: Out<usize>) -> Status {
        streams::size(client, id, Capture::Trace, out)
    }
    GpaSqttGetSampleResult(id: Handle, room: usize, out: Out<u8>) -> Status {
        streams::result(client, id, Capture::Trace, room, out)
    }
    GpaSpmSetSampleInterval(id: Handle, clocks: u32) -> Status { streams::set_interval(id, clocks) }
    GpaSpmSetDuration(id: Handle, time: u32) -> Status { streams::set_duration(id, time) }
    GpaSpmBegin(id: Handle, list: Commands) -> Status { streams::begin(id, Capture::Stream, list) }
    GpaSpmEnd(id: Handle, list: Commands) -> Status { streams::end(id, Capture::Stream, list) }
    GpaSpmGetSampleResultSize(id: Handle, out: Out<usize>) -> Status {
        streams::size(client, id, Capture::Stream, out)
    }
    GpaSpmGetSampleResult(id: Handle, room: usize, out: Out<u8>) -> Status {
        streams::result(client, id, Capture::Stream, room, out)
    }
    GpaSpmCalculateDerivedCounters(id: Handle, data: In<SpmData>, count: u32, out: Out<u64>) -> Status {
        streams::calculate(client, id, data, count, out)
    }

    GpaEnableCounter | GPA_EnableCounter(id: Handle, index: u32) -> Status {
        enabling::enable(id, |_| Ok(index))
    }
    GpaDisableCounter | GPA_DisableCounter(id: Handle, index: u32) -> Status {
        enabling::disable(id, |_| Ok(index))
    }
    GpaEnableCounterByName | GPA_EnableCounterByName(id: Handle, name: Text) -> Status {
        enabling::enable(id, |listed| listed.find(name))
    }
    GpaDisableCounterByName | GPA_DisableCounterByName(id: Handle, name: Text) -> Status {
        enabling::disable(id, |listed| listed.find(name))
    }
    GpaEnableAllCounters | GPA_EnableAllCounters(id: Handle) -> Status { enabling::enable_all(id) }
    GpaDisableAllCounters | GPA_DisableAllCounters(id: Handle) -> Status { enabling::disable_all(id) }
    GpaGetPassCount | GPA_GetPassCount(id: Handle, out: Out<u32>) -> Status {
        enabling::pass_count(id, out)
    }
    GpaGetNumEnabledCounters | GPA_GetNumEnabledCounters(id: Handle, out: Out<u32>) -> Status {
        enabling::count(id, out)
    }
    GpaGetEnabledIndex | GPA_GetEnabledIndex(id: Handle, position: u32, out: Out<u32>) -> Status {
        enabling::index_at(id, position, out)
    }
    GpaIsCounterEnabled | GPA_IsCounterEnabled(id: Handle, index: u32) -> Status {
        enabling::is_enabled(id, index)
    }

    GpaBeginCommandList | GPA_BeginCommandList(id: Handle, pass: u32, list: Commands, kind: u32, out: Out<Handle>) -> Status {
        recording::begin_list(id, pass, list, kind, out)
    }
    GpaEndCommandList | GPA_EndCommandList(id: Handle) -> Status { recording::end_list(id) }
    GpaBeginSample | GPA_BeginSample(sample: u32, id: Handle) -> Status {
        recording::begin_sample(sample, id)
    }
    GpaEndSample | GPA_EndSample(id: Handle) -> Status { recording::end_sample(id) }
    GpaContinueSampleOnCommandList | GPA_ContinueSampleOnCommandList(sample: u32, id: Handle) -> Status {
        recording::continue_sample(sample, id)
    }
    GpaCopySecondarySamples | GPA_CopySecondarySamples(from: Handle, to: Handle, count: u32, samples: In<u32>) -> Status {
        recording::copy_samples(from, to, count, samples)
    }

    GpaGetSampleCount | GPA_GetSampleCount(id: Handle, out: Out<u32>) -> Status {
        results::sample_count(id, out)
    }
    GpaIsPassComplete | GPA_IsPassComplete(id: Handle, pass: u32) -> Status {
        results::is_pass_complete(id, pass)
    }
    GpaIsSessionComplete | GPA_IsSessionComplete(id: Handle) -> Status { results::is_complete(id) }
    GpaGetSampleResultSize | GPA_GetSampleResultSize(id: Handle, sample: u32, out: Out<usize>) -> Status {
        results::size(client, id, sample, out)
    }
    GpaGetSampleResult | GPA_GetSampleResult(id: Handle, sample: u32, room: usize, out: Out<u8>) -> Status {
        results::get(client, id, sample, room, out)
    }
    GpaGetStatusAsStr | GPA_GetStatusAsStr(code: i32) -> *const c_char { status::text(code).as_ptr() }
    GpaGetSampleId | GPA_GetSampleId(id: Handle, position: u32, out: Out<u32>) -> Status {
        results::sample_id(id, position, out)
    }

    GpaGetVersion | GPA_GetVersion(major: Out<u32>, minor: Out<u32>, build: Out<u32>, update: Out<u32>) -> Status {
        library::version(client, [major, minor, build, update])
    }
    GpaGetDeviceGeneration | GPA_GetDeviceGeneration(id: Handle, out: Out<u32>) -> Status {
        device::generation(client, id, out)
    }
    GpaGetDeviceMaxWaveSlots(id: Handle, out: Out<u32>) -> Status { device::wave_slots(id, out) }
    GpaSqttSpmBegin(id: Handle, list: Commands) -> Status { streams::begin(id, Capture::Both, list) }
    GpaSqttSpmEnd(id: Handle, list: Commands) -> Status { streams::end(id, Capture::Both, list) }
    GpaGetDeviceMaxVgprs(id: Handle, out: Out<u32>) -> Status { device::vgprs(id, out) }
    GpaGetDeviceMaxLdsBytes(id: Handle, out: Out<u32>) -> Status { device::lds_bytes(id, out) }
}

/// A table begins with its major version and its size in bytes.
const HEADER: usize = size_of::<[u32; 2]>();

/// `GpaGetFuncTable`: fills as many entries as the client's table has.
fn fill(table: Out<[u32; 2]>) -> Outcome {
    let [major, size] = table.get()?;
    let wanted = (size as usize).saturating_sub(HEADER) / size_of::<usize>();
    let Release(own_major, _) = release::named().unwrap_or(Release::NEWEST);
    let served = if matches!(major, 3 | 4) { major } else { own_major.into() };
    let entries = match (served, wanted) {
        (3, ..=46) => entries::<{ door::TABLE_3_0 }>(),
        (3, ..=48) => entries::<{ door::TABLE_3_1 }>(),
        (3, _) => entries::<{ door::TABLE_3_10 }>(),
        _ => entries::<{ door::TABLE_4 }>(),
    };
    let in_family = entries.into_iter().filter(|(_, in_3)| *in_3 || served == 4);
    let addresses: Vec<usize> = in_family.map(|(address, _)| address).collect();
    let own_size = (HEADER + size_of_val(&addresses[..])) as u32;

    table.set([served, own_size])?;
    if major != served {
        let reason = format_args!("the client's table is of release {major}, not 3 or 4");
        logging::print_unless_heard(reason);
        return Err(Status::LibLoadMajorVersionMismatch.because(reason));
    }
    if size > own_size {
        let reason = format!(
            "the client's function table has {size} bytes, and that of GPUPerfAPI {}, the newest \
             that is served, has {own_size}: upgrade gputally, or build the client against that release",
            if served == 3 { Release::LAST_OF_3 } else { Release::NEWEST }
        );
        logging::print_unless_heard(&reason);
        return Err(Status::LibLoadMinorVersionMismatch.because(reason));
    }
    table.at(HEADER).set_all(&addresses[..wanted])
}
