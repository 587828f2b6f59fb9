//! Holds the hooks against Khronos's registry of Vulkan's commands.

use std::collections::BTreeMap;

use gputally_testkit::{python, run};
use serde::Deserialize;

use super::TABLES;

/// The tables whose commands are calls of a row, and whose render passes are regions.
const WITH_ROWS: [&str; 4] = ["work", "transfers", "other_work", "passes"];
/// Parts of the names of actions that only leave a mark, or begin or end a mode.
const INSTANT: [&str; 7] = [
    "BeginQuery",
    "EndQuery",
    "ConditionalRendering",
    "WriteTimestamp",
    "Marker",
    "Checkpoint",
    "VideoCoding",
];
/// Those of other profilers, whose objects a twin must not use again.
const NOT_HOOKED: [&str; 3] = ["Gpa", "INTEL", "ShaderInstrumentation"];

#[derive(Deserialize)]
struct Command {
    tasks: Vec<String>,
    /// Each parameter's size, and whether it is a float.
    parameters: Vec<(usize, bool)>,
}

#[test]
fn every_command_has_a_hook_of_its_shape_and_every_action_has_a_row() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vulkan/registry.py");
    let registry: BTreeMap<String, Command> =
        serde_json::from_str(&run(python().arg(script))).unwrap();
    let mut hooks = BTreeMap::new();
    for (table, signatures) in TABLES {
        for (names, types) in *signatures {
            let parameters = Vec::from_iter(types.iter().map(|&(it, size)| (size, it == "f32")));
            for name in *names {
                assert_eq!(parameters, registry[*name].parameters, "{name}");
                assert_eq!(hooks.insert(*name, *table), None, "{name} is hooked twice");
            }
        }
    }
    let mut actions = 0;
    for (name, command) in registry.iter().filter(|(name, _)| name.starts_with("vkCmd")) {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let table = hooks.get(name.as_str());
        assert_eq!(table.is_none(), has(&NOT_HOOKED), "{name}");
        let is_instant = has(&INSTANT) || name == "vkCmdBeginCustomResolveEXT";
        if command.tasks.iter().any(|task| task == "action") && !is_instant && table.is_some() {
            assert!(table.is_some_and(|table| WITH_ROWS.contains(table)), "{name} has no row");
            actions += 1;
        }
    }
    assert!(actions > 100, "{actions}");
}
