//! Our header and symbols against the reference's record of GPUPerfAPI's own. The C client then
//! checks the library against our header.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use gputally_gpa::stamp::{Library, Release};
use serde_json::Value;

use crate::setup::{cc, folder_with, run, source};

fn reference() -> Option<Value> {
    let file = gputally_testkit::reference()?.join("gpa/abi.json");
    Some(serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The functions of a release's table, in order.
fn functions<'a>(abi: &'a Value, release: &Value) -> &'a [Value] {
    let all = abi["layouts"][text(&release["layout"])]["function_table"]["functions"].as_array();
    &all.unwrap()[..release["table_entries"].as_u64().unwrap() as usize]
}

/// C that compiles only if the header's table, values and structures are those of the release.
fn assertions(abi: &Value, release: &Value, declared: &BTreeSet<&str>) -> String {
    let layout = &abi["layouts"][text(&release["layout"])];
    let mut c = String::from("#include <vulkan/vulkan_core.h>\n#include \"gputally_gpa.h\"\n");
    let mut equal = |what: String, value: &dyn std::fmt::Display| {
        writeln!(c, "_Static_assert({what} == {value}, \"\");").unwrap();
    };
    equal("sizeof(GpaFunctionTable)".into(), &release["table_size"]);
    for (index, function) in functions(abi, release).iter().enumerate() {
        let name = text(&function["name"]);
        let arguments: Vec<_> =
            function["args"].as_array().unwrap().iter().map(|it| text(&it[1])).collect();
        let arguments = if arguments.is_empty() { "void".into() } else { arguments.join(",") };
        let signature = format!("{} (*)({arguments})", text(&function["returns"]));
        equal(format!("offsetof(GpaFunctionTable, {name})"), &(8 + 8 * index));
        equal(format!("__builtin_types_compatible_p({name}PtrType, {signature})"), &1);
    }
    let values = entries(&layout["enums"]).flat_map(|(_, values)| entries(values));
    for (name, value) in values.filter(|(name, _)| declared.contains(name.as_str())) {
        equal(name.clone(), release["enum_values_that_differ"].get(name).unwrap_or(value));
    }
    for (name, shape) in entries(&layout["structs"]).filter(|it| declared.contains(it.0.as_str())) {
        equal(format!("sizeof({name})"), &shape["size"]);
        for field in shape["fields"].as_array().unwrap() {
            equal(format!("offsetof({name}, {})", text(&field[0])), &field[2]);
        }
    }
    c
}

#[test]
fn the_header_has_the_layout_and_values_of_every_release() {
    let Some(abi) = reference() else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("assertions.c");
    for (name, release) in entries(&abi["releases"]) {
        let number: Release = name.parse().unwrap();
        let header =
            run(cc(number).args(["-E", "-DVK_VERSION_1_0"]).arg(source("include/gputally_gpa.h")));
        let declared = header.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let c = assertions(&abi, release, &declared);
        assert!(c.contains("kGpaStatusErrorSessionNotEnded ==") && c.contains("sizeof(GpaUuid)"));
        fs::write(&file, c).unwrap();
        run(cc(number).arg("-fsyntax-only").arg(&file));
    }
}

#[test]
fn every_function_of_every_release_is_exported_under_its_prefixes() {
    let Some(abi) = reference() else { return };
    let folder = folder_with(Library::Vulkan, None);
    let library = folder.path().join(Library::Vulkan.file_name());
    let symbols = run(Command::new("nm").args(["-D", "--defined-only"]).arg(library));
    let symbols: BTreeSet<_> = symbols.split_whitespace().collect();
    for (_, release) in entries(&abi["releases"]) {
        for prefix in release["export_prefixes"].as_array().unwrap() {
            for function in functions(&abi, release) {
                let name = text(&function["name"]).replacen("Gpa", text(prefix), 1);
                assert!(symbols.contains(name.as_str()), "{name} is not exported");
            }
        }
    }
}

#[test]
fn releases_are_read_as_users_write_them() {
    for (text, release) in [("3.0", (3, 0)), ("v3.17-tag", (3, 17)), (" 4.3.0.2 ", (4, 3))] {
        assert_eq!(text.parse(), Ok(Release(release.0, release.1)));
    }
    for text in ["", "3", "2.23", "3.18", "4.4", "3.273", "3,17", "latest"] {
        assert!(text.parse::<Release>().unwrap_err().contains("3.0 to 3.17"), "{text}");
    }
}
