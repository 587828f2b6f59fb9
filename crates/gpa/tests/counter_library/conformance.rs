//! The counter library against what GPUPerfAPI's own answers.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;

use serde_json::Value;

use crate::client::{Client, WITH_HARDWARE, chip};

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
fn every_entry_of_every_release_is_exported_under_its_own_name() {
    let Some(folder) = gputally_testkit::reference() else { return };
    let abi: Value =
        serde_json::from_slice(&std::fs::read(folder.join("gpa/abi.json")).unwrap()).unwrap();
    let client = Client::new(None, 160);
    let name = |function: &Value| function["name"].as_str().unwrap().to_owned();
    let functions = |layout: &str| {
        items(&abi["layouts"][layout]["counter_library_table"]["functions"]).iter().map(name)
    };
    let legacy = functions("3.17").map(|name| name.replace("GpaCounterLib", "GpaCounterLib_"));
    for name in functions("4.3").chain(legacy) {
        assert!(client.exports(&name), "{name}");
    }
}

#[test]
fn every_counter_is_listed_computed_and_planned_as_in_the_reference() {
    let Some(folder) = gputally_testkit::reference() else { return };
    let client = Client::new(None, 160);
    for generation in ["gfx10", "gfx103", "gfx11", "gfx12"] {
        let file =
            std::fs::File::open(folder.join(format!("gpa/4.3-vk-{generation}.json.gz"))).unwrap();
        let mut text = String::new();
        flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
        check_generation(&client, &serde_json::from_str(&text).unwrap());
    }
}

fn check_generation(client: &Client, reference: &Value) {
    let [device, revision] =
        ["device_id", "revision_id"].map(|id| number(&reference["device"][id]) as u32);
    let context = client.try_open(0, chip(device, revision), WITH_HARDWARE).unwrap();
    let counters = items(&reference["counters"]);
    let events: usize = items(&reference["blocks"])
        .iter()
        .map(|it| number(&it["instances"]) * number(&it["events"]))
        .sum();
    assert_eq!(context.count() as usize, counters.len() + events);
    let index_of = |name: &Value| context.index(name.as_str().unwrap()).unwrap();
    let raw: Vec<u32> =
        items(&reference["hardware_counters"]).iter().map(|event| index_of(&event[3])).collect();
    for counter in counters {
        let index = index_of(&counter["name"]);
        let ours: Vec<_> = context
            .inputs(index)
            .into_iter()
            .map(|event| context.index_of_event(event).unwrap())
            .collect();
        for vector in items(&counter["vectors"]) {
            let theirs = items(&counter["inputs"]).iter().map(|input| raw[number(input)]);
            let counts: HashMap<_, _> = theirs.zip(items(&vector["inputs"])).collect();
            let counts: Vec<_> = ours.iter().map(|event| counts[event].as_u64().unwrap()).collect();
            let (value, expected) =
                (context.compute(index, &counts).unwrap(), vector["result"].as_f64().unwrap());
            assert!(
                (value - expected).abs() <= 1e-11 * expected.abs().max(1.0),
                "{}",
                counter["name"]
            );
        }
    }
    let passes = context.passes(&(0..counters.len() as u32).collect::<Vec<_>>());
    assert_eq!(passes.len(), number(&reference["sets"][0]["optimum"]));
    assert!(passes.concat().into_iter().collect::<BTreeSet<_>>() == raw.into_iter().collect());
}
