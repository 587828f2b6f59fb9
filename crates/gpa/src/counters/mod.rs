//! The counter library: AMD's counters, plans and formulas with no GPU.
//!
//! This module has the function table and the exported symbols. The table says major version 3 in
//! every release, and only `OpenCounterContext` and one entry of 3.6 differ between them.

#![allow(non_snake_case)]

mod context;
#[cfg_attr(unix, path = "either_unix.rs")]
#[cfg_attr(windows, path = "either_windows.rs")]
mod either;
mod info;
mod open;
mod passes;
pub mod spm;

use std::ffi::c_char;

use self::info::{CounterInfo, CounterParam, DerivedInfo};
use self::open::{HardwareInfo, SampleTypeQuery};
use self::passes::PassCounters;
use self::spm::SpmData;
use crate::boundary::{In, Out, guard, null};
use crate::handles::Handle;
use crate::release;
use crate::stamp::Release;
use crate::status::{Outcome, Status};

const MAJOR_VERSION: u32 = 3;
const HEADER_BYTES: usize = size_of::<[u32; 2]>();

/// Declares each entry as a private function, and exports it under its names. Tables point at the
/// private one, since the dynamic linker may bind a name to another copy of the library.
macro_rules! entries {
    ($($entry:ident [$($symbol:ident)*] $arguments:tt $body:block)*) => {
        $(entry!($entry $arguments $body); $(entry!(#[unsafe(no_mangle)] $symbol $arguments $body);)*)*
    };
}

macro_rules! entry {
    ($(#[$export:meta])? $name:ident ($($argument:ident: $type:ty),*) $body:block) => {
        $(#[$export])?
        extern "C" fn $name($($argument: $type),*) -> Status {
            guard(stringify!($name), || $body)
        }
    };
}

type Name = Out<*const c_char>;

entries! {
    version [GpaCounterLibGetVersion GpaCounterLib_GetVersion]
    (major: Out<u32>, minor: Out<u32>, build: Out<u32>, update: Out<u32>) {
        let Release(own_major, own_minor) = release::named().unwrap_or(Release::NEWEST);
        let outs = [major, minor, build, update];
        outs.iter().try_for_each(Out::check)?;
        outs.iter().zip([own_major, own_minor, 0, 0]).try_for_each(|(out, part)| out.set(part.into()))
    }
    table [GpaCounterLibGetFuncTable GpaCounterLib_GetFuncTable] (out: Out<[u32; 2]>) { fill(out) }

    open_3_6 [] (api: u32, vendor: u32, device: u32, revision: u32, flags: u32, _per_chip: u8, out: Out<Handle>) {
        open::open_3(Release(3, 6), api, HardwareInfo::of_ids(vendor, device, revision), flags, out)
    }
    open_3 [GpaCounterLib_OpenCounterContext]
    (api: u32, hardware: HardwareInfo, flags: u32, _per_chip: u8, out: Out<Handle>) {
        open::open_3(named_3().unwrap_or(Release(3, 7)), api, hardware, flags, out)
    }
    open_4 [] (api: u32, sample_type: u32, hardware: HardwareInfo, flags: u32, out: Out<Handle>) {
        open::open_4(api, sample_type, hardware, flags, out)
    }
    open_either [GpaCounterLibOpenCounterContext]
    (api: u32, second: either::Second, third: either::Third, fourth: u32, out: Out<Handle>) {
        either::open(api, second, third, fourth, out)
    }
    close [GpaCounterLibCloseCounterContext GpaCounterLib_CloseCounterContext] (id: Handle) {
        context::OPEN.remove(id).map(drop)
    }

    count [GpaCounterLibGetNumCounters GpaCounterLib_GetNumCounters] (id: Handle, out: Out<u32>) {
        out.set(context::OPEN.get(id)?.len())
    }
    name [GpaCounterLibGetCounterName GpaCounterLib_GetCounterName] (id: Handle, index: u32, out: Name) {
        context::tell(id, index, |entry, _| out.set(entry.described.name().as_ptr()))
    }
    index [GpaCounterLibGetCounterIndex GpaCounterLib_GetCounterIndex]
    (id: Handle, wanted: In<CounterParam>, out: Out<u32>) {
        out.check()?;
        out.set(info::find(&*context::OPEN.get(id)?, wanted)?)
    }
    group [GpaCounterLibGetCounterGroup GpaCounterLib_GetCounterGroup] (id: Handle, index: u32, out: Name) {
        context::tell(id, index, |entry, _| out.set(entry.described.group().as_ptr()))
    }
    description [GpaCounterLibGetCounterDescription GpaCounterLib_GetCounterDescription]
    (id: Handle, index: u32, out: Name) {
        context::tell(id, index, |entry, _| out.set(entry.described.description().as_ptr()))
    }
    data_type [GpaCounterLibGetCounterDataType GpaCounterLib_GetCounterDataType]
    (id: Handle, index: u32, out: Out<u32>) {
        context::tell(id, index, |entry, context| out.set(entry.described.data_type(context.release)))
    }
    usage [GpaCounterLibGetCounterUsageType GpaCounterLib_GetCounterUsageType]
    (id: Handle, index: u32, out: Out<u32>) {
        context::tell(id, index, |entry, context| out.set(entry.described.usage(context.release)))
    }
    uuid [GpaCounterLibGetCounterUuid GpaCounterLib_GetCounterUuid] (id: Handle, index: u32, out: Out<u8>) {
        context::tell(id, index, |entry, context| out.set_all(&entry.described.uuid(context.release)))
    }
    sample_type [GpaCounterLibGetCounterSampleType GpaCounterLib_GetCounterSampleType]
    (id: Handle, index: u32, out: Out<u32>) {
        context::tell(id, index, |_, context| out.set(context.sample_type_code()))
    }
    counter_info [GpaCounterLibGetCounterInfo GpaCounterLib_GetCounterInfo]
    (id: Handle, index: u32, out: Out<*const CounterInfo>) {
        context::tell(id, index, |entry, context| out.set(entry.info(context).counter()))
    }
    derived_info [GpaCounterLib_GetDerivedCounterInfo] (id: Handle, index: u32, out: Out<*const DerivedInfo>) {
        context::tell(id, index, |entry, context| out.set(entry.info(context).derived()?))
    }

    compute [GpaCounterLibComputeDerivedCounterResult GpaCounterLib_ComputeDerivedCounterResult]
    (id: Handle, index: u32, counts: In<u64>, count: u32, out: Out<f64>) {
        context::compute(id, index, counts, count, out)
    }
    pass_count [GpaCounterLibGetPassCount GpaCounterLib_GetPassCount]
    (id: Handle, indices: In<u32>, count: u32, out: Out<u32>) {
        passes::count(id, indices, count, out)
    }
    by_pass [GpaCounterLibGetCountersByPass GpaCounterLib_GetCountersByPass]
    (id: Handle, count: u32, indices: In<u32>, passes: Out<u32>, sizes: Out<u32>, lists: In<PassCounters>) {
        passes::list(id, (indices, count), passes, sizes, lists)
    }
    sample_types [GpaCounterLibGetSupportedSampleTypes] (api: u32, query: In<SampleTypeQuery>, out: Out<u32>) {
        open::sample_types(api, query, out)
    }
    compute_stream [GpaCounterlibComputeDerivedSpmCounterResults]
    (id: Handle, data: In<SpmData>, count: u64, indices: In<u32>, out: Out<f64>) {
        spm::compute(id, data, count, indices, out)
    }
}

/// Refuses a null array before its count is looked at, as GPUPerfAPI does.
fn not_null<T: Copy>(array: In<T>) -> Outcome {
    if array.pointer().is_null() { Err(null("an array")) } else { Ok(()) }
}

/// The release that `gputally gpa` named, if it is of the 3.x family.
fn named_3() -> Option<Release> {
    release::named().filter(|release| release.0 == 3)
}

/// The newest table, with these in the two places where releases differ.
fn functions(open: *const (), info: *const ()) -> [*const (); 19] {
    [
        version as _,
        table as _,
        open,
        close as _,
        count as _,
        name as _,
        index as _,
        group as _,
        description as _,
        data_type as _,
        usage as _,
        uuid as _,
        sample_type as _,
        info,
        compute as _,
        pass_count as _,
        by_pass as _,
        sample_types as _,
        compute_stream as _,
    ]
}

/// Fills as much of the client's table as it says it has.
fn fill(out: Out<[u32; 2]>) -> Outcome {
    let [major, bytes] = out.get()?;
    if major != MAJOR_VERSION {
        return Err(
            Status::LibLoadMajorVersionMismatch.because("the table's major version is not 3")
        );
    }
    let entries = (bytes as usize).saturating_sub(HEADER_BYTES) / size_of::<*const ()>();
    let functions = match entries {
        16 if release::named().is_none_or(|named| named <= Release(3, 6)) => {
            functions(open_3_6 as _, derived_info as _)
        }
        ..=17 if named_3().is_some() => functions(open_3 as _, counter_info as _),
        ..=17 => functions(open_either as _, counter_info as _),
        _ => functions(open_4 as _, counter_info as _),
    };
    let own_bytes = HEADER_BYTES + size_of_val(&functions);
    if bytes as usize > own_bytes {
        return Err(Status::LibLoadMinorVersionMismatch.because("the table is newer than 4.3's"));
    }
    out.set([MAJOR_VERSION, own_bytes as u32])?;
    out.at(HEADER_BYTES).set_all(&functions[..entries])
}
