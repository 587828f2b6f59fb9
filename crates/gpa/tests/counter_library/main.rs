//! The counter library, as its clients call it.

mod client;
mod conformance;

use std::ptr::{null, null_mut};

use client::{
    Chip, Client, Context, DerivedInfo, Handle, HwCounter, SpmData, VULKAN, WITH_HARDWARE, call,
    chip,
};
use gputally_gpa::stamp::Release;

const NULL_POINTER: i32 = -1;
const CONTEXT_NOT_OPEN: i32 = -2;
const COUNTER_NOT_FOUND: i32 = -5;
const ALREADY_ENABLED: i32 = -6;
const FAILED: i32 = -23;
const HARDWARE_NOT_SUPPORTED: i32 = -24;
const INVALID_PARAMETER: i32 = -27;

fn rx_7900_xtx() -> Chip {
    chip(0x744c, 0xc8)
}

fn event(block: u32, instance: u32, number: u32, mask: u32) -> HwCounter {
    HwCounter { is_timer: false, place: [block, instance, number, mask] }
}

#[test]
fn a_table_is_filled_only_as_far_as_the_client_has_it() {
    for (bytes, entries) in [(136, 16), (144, 17), (160, 19)] {
        let client = Client::new(None, bytes);
        assert_eq!(client.table[1..].iter().take_while(|entry| **entry != 0).count(), entries);
    }
    let client = Client::new(None, 160);
    assert_eq!(client.get_table(null_mut()), NULL_POINTER);
    assert_eq!(client.get_table([4 | 160 << 32].as_mut_ptr()), -29);
    assert_eq!(client.get_table([3 | 168 << 32].as_mut_ptr()), -30);
}

#[test]
fn several_contexts_are_open_at_once_each_with_its_own_chip() {
    let client = Client::new(None, 160);
    let chips = [rx_7900_xtx(), chip(0x731f, 0xc1), chip(0x7480, 0xcf)];
    let contexts = chips.map(|chip| client.try_open(0, chip, 0).unwrap());
    assert_eq!(contexts.each_ref().map(Context::count), [118, 143, 118]);
    assert_eq!(call!(client, CloseCounterContext(contexts[1].id)), 0);
    let units =
        |context: &Context| context.inputs(context.index("TexUnitBusyCycles").unwrap()).len();
    assert_eq!([units(&contexts[0]), units(&contexts[2])], [96, 32]);
    assert_eq!(contexts[1].index("GPUTime"), Err(CONTEXT_NOT_OPEN));
}

#[test]
fn a_3_x_client_is_served_whether_or_not_its_release_is_named() {
    for named in [None, Some(Release(3, 17))] {
        let client = Client::new(named, 144);
        let mut id: Handle = null_mut();
        assert_eq!(
            call!(client, OpenCounterContext(5, rx_7900_xtx(), WITH_HARDWARE, 1_u8, &raw mut id)),
            0
        );
        let context = Context { client: &client, id };
        assert!(context.count() > 200_000);
        let mut uuid = [0xff_u8; 32];
        assert_eq!(
            call!(client, GetCounterUuid(id, context.index("GPUTime").unwrap(), uuid.as_mut_ptr())),
            0
        );
        assert_eq!(uuid[..12], [0xf2, 0x38, 0xd3, 0xcb, 0, 0, 0, 0, 0x6c, 0xde, 0x14, 0x7b]);
        assert_eq!(uuid[24..], [0xff; 8]);
    }
}

#[test]
fn a_4_0_client_has_a_table_of_the_same_size_and_its_own_form() {
    let client = Client::new(None, 144);
    assert_eq!(client.try_open(0, rx_7900_xtx(), 0).unwrap().count(), 118);
}

#[test]
fn a_3_6_client_opens_by_ids_and_gets_derived_info() {
    let client = Client::new(None, 136);
    let (mut id, mut info): (Handle, *const DerivedInfo) = (null_mut(), null());
    assert_eq!(call!(client, OpenCounterContext(5, 0x1002, 0x731f, 0xc1, 0, 1_u8, &raw mut id)), 0);
    let index = Context { client: &client, id }.index("TexUnitBusy").unwrap();
    assert_eq!(call!(client, GetCounterInfo(id, index, &raw mut info)), 0);
    // SAFETY: the library gave a structure that lives as long as the context.
    assert_eq!(unsafe { ((*info).count, (*info).usage) }, (41, 1));
}

#[test]
fn attributes_change_the_constants() {
    let client = Client::new(None, 160);
    let attributes = [[7, 25_000_000]];
    let chip = Chip { attributes: attributes.as_ptr(), attribute_count: 1, ..rx_7900_xtx() };
    let context = client.try_open(0, chip, 0).unwrap();
    assert_eq!(context.compute(context.index("gputime").unwrap(), &[50]), Ok(2000.0));
}

#[test]
fn a_division_by_zero_gives_0() {
    let client = Client::new(None, 160);
    let context = client.try_open(0, rx_7900_xtx(), 0).unwrap();
    let busy = context.index("GPUBusy").unwrap();
    assert_eq!([[5, 20], [5, 0]].map(|counts| context.compute(busy, &counts)), [Ok(25.0), Ok(0.0)]);
}

#[test]
fn raw_events_are_found_described_and_planned() {
    let client = Client::new(None, 160);
    let context = client.try_open(0, rx_7900_xtx(), WITH_HARDWARE).unwrap();
    let busy = context.index_of_event(event(8, 24, 15, 7)).unwrap();
    assert_eq!(context.name(busy), "TA24_PERF_SEL_TA_BUSY");
    assert_eq!(context.index("TA24_PERF_SEL_TA_BUSY"), Ok(busy));
    assert_eq!(context.inputs(busy), [event(8, 24, 15, 7)]);
    assert_eq!(
        context.passes(&[busy, busy + 1, busy + 2]).iter().map(Vec::len).collect::<Vec<_>>(),
        [2, 1]
    );
    assert_eq!(context.index_of_event(event(8, 96, 15, 7)), Err(COUNTER_NOT_FOUND));
    let threads = context.inputs(context.index("CSThreadsLaunched").unwrap());
    assert!(threads.iter().all(|input| input.place[3] == 6), "only compute waves: {threads:?}");
}

#[test]
fn a_stream_gives_each_counter_at_each_timestamp() {
    let client = Client::new(None, 160);
    let context = client.try_open(1, rx_7900_xtx(), 0).unwrap();
    let indices = ["L2CacheHit", "L2CacheMissCount"].map(|name| context.index(name).unwrap());
    let inputs = context.inputs(indices[0]);
    let [requests, misses] = [inputs[0].place[2], inputs[24].place[2]];
    let events = [[38, 0, 2, misses], [38, 0, 0, requests], [38, 5, 4, requests]];
    let (timestamps, values) = ([1_u64, 2], [6_u16, 10, 2, 10, 2, 30]);
    let mut results = [0.0_f64; 4];
    let mut compute = |counts| {
        let data = SpmData {
            counts,
            timestamps: timestamps.as_ptr(),
            events: events.as_ptr(),
            values: values.as_ptr(),
        };
        call!(
            client,
            ComputeDerivedSpmCounterResults(
                context.id,
                &raw const data,
                2_u64,
                indices.as_ptr(),
                results.as_mut_ptr()
            )
        )
    };
    for bad in [[2, 3, 5, 2], [2, 3, 6, 3], [2, 1, 2, 2], [0, 0, 0, 2]] {
        assert_eq!(compute(bad), INVALID_PARAMETER, "{bad:?}");
    }
    assert_eq!(compute([2, 3, 6, 2]), 0);
    assert_eq!(results, [75.0, 75.0, 2.0, 10.0]);
}

#[test]
fn sample_types_are_told_without_a_context() {
    let client = Client::new(None, 160);
    let types = |api: u32, device: u32| {
        let (query, mut types) = ([0x1002, device, 0xc1, 0, 0, 0, 0], 0_u32);
        (call!(client, GetSupportedSampleTypes(api, query.as_ptr(), &raw mut types)), types)
    };
    assert_eq!(
        [types(VULKAN, 0x731f), types(2, 0x731f), types(VULKAN, 0x73df)],
        [(0, 7), (0, 1), (0, 5)]
    );
    assert_eq!(types(VULKAN, 0x1234).0, HARDWARE_NOT_SUPPORTED);
}

#[test]
fn bad_calls_get_a_status_and_the_context_stays_usable() {
    let client = Client::new(None, 160);
    assert_eq!(client.try_open(0, chip(0x1234, 0), 0).err(), Some(HARDWARE_NOT_SUPPORTED));
    assert_eq!(client.try_open(0, rx_7900_xtx(), 1).err(), Some(INVALID_PARAMETER));
    assert_eq!(client.try_open(2, rx_7900_xtx(), 0).err(), Some(INVALID_PARAMETER));
    let context = client.try_open(0, rx_7900_xtx(), 0).unwrap();
    assert_eq!(call!(client, GetNumCounters(context.id, null_mut::<u32>())), NULL_POINTER);
    assert_eq!(call!(client, GetNumCounters(null::<u8>(), &mut 0_u32)), NULL_POINTER);
    assert_eq!(call!(client, GetNumCounters(16_usize, &mut 0_u32)), CONTEXT_NOT_OPEN);
    assert_eq!(call!(client, GetCounterName(context.id, 118, &mut 0_usize)), COUNTER_NOT_FOUND);
    assert_eq!(context.index("TA0_PERF_SEL_TA_BUSY"), Err(COUNTER_NOT_FOUND));
    assert_eq!([context.compute(0, &[1, 2]), context.compute(118, &[1])], [Err(FAILED); 2]);
    assert_eq!(
        [&[][..], &[0, 0]].map(|it| context.pass_count(it)),
        [Err(INVALID_PARAMETER), Err(ALREADY_ENABLED)]
    );
    assert_eq!(context.pass_count(&(0..118).collect::<Vec<_>>()), Ok(10));
}
