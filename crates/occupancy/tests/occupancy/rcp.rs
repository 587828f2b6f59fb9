//! `.occupancy` files.

use std::io::{self, Read};

use gputally_occupancy::rcp::{Dispatch, File};
use proptest::prelude::*;
use serde_json::json;

use crate::calculator::{any_answer, ask, seeded};
use crate::reference;

/// One kernel with 84 VGPRs on Fiji: 3 waves on each of 4 SIMDs, of which 2 groups of 5 use 10.
const FILE: &str = include_str!("../fixtures/fiji.occupancy");

fn parse(text: &str) -> File {
    File::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

fn written(file: &File) -> String {
    let mut bytes = Vec::new();
    file.write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The file with its column names and rows changed, but not its settings.
fn with_table(change: impl Fn(&str) -> String) -> String {
    FILE.lines()
        .map(|line| if line.starts_with('#') { line.into() } else { change(line) } + "\n")
        .collect()
}

#[test]
fn a_file_made_from_answers_is_the_one_that_arithmetic_gives() {
    let mut file = File::default();
    (file.profiler_version, file.application, file.arguments) =
        ("5.6.7219".into(), "demo".into(), "-n 4".into());
    for (name, vgprs, lds) in [("sum<int, 4>", 84, 2048), ("scan", 64, 0)] {
        let answer =
            ask(json!({"arch": "Fiji", "workgroup": 320, "vgprs": vgprs, "sgprs": 30, "lds": lds}));
        let mut dispatch = Dispatch::new(&answer, name, "Fiji");
        (dispatch.thread, dispatch.compute_units, dispatch.global_size) = (7, 64, 6400);
        file.dispatches.push(dispatch);
    }
    assert_eq!(written(&file), FILE);
    assert_eq!(parse(FILE), file);
}

#[test]
fn files_as_they_are_really_saved_give_the_clean_files_result() {
    let semicolons = |line: &str| line.replace(',', ";").replace("37.5", "37,5");
    let variants = [
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "\r\n"),
        FILE.replace('\n', "\r"),
        FILE.replace('\n', "\n\n"),
        format!("My kernels\n{FILE},,,\n"),
        FILE.replace("37.5", "37,5"),
        FILE.replace("37.5", "\"37,5\""),
        FILE.replace("Kernel Name", "KERNEL NAME"),
        FILE.replace("# Application=demo", "\"# Application=demo\",,,"),
        with_table(semicolons),
        with_table(|line| if line.starts_with('7') { semicolons(line) } else { line.into() }),
        with_table(|line| line.replace(',', "\t")),
        with_table(|line| line.replace(',', " | ")),
        with_table(|line| format!("{line},")),
        with_table(|line| line.rsplit(',').collect::<Vec<_>>().join(",")),
        with_table(|line| line.rsplitn(3, ',').last().unwrap().into()),
    ];
    for variant in variants {
        assert!(File::is_recognized(variant.as_bytes()), "{variant}");
        assert_eq!(parse(&variant), parse(FILE), "{variant}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(File::parse(&utf16).unwrap(), parse(FILE));
}

#[test]
fn a_wrong_file_is_refused_with_the_line_and_the_cause() {
    for (text, message) in [
        (String::new(), "no line names the columns"),
        (
            FILE.replace("Size of wavefront", "Size"),
            "line 6: the column \"Size of wavefront\" is missing",
        ),
        (FILE.replace(",2048,", ",2.048,"), "line 7: \"Amount of LDS used\" is \"2.048\""),
        (FILE.replace("&comma;", ","), "line 7: "),
        (FILE[..FILE.len() - 20].into(), "line 8: it has 20 fields for 26 columns"),
    ] {
        let error = File::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(parse(&FILE.replace("KernelCount=2", "KernelCount=5")).missing_dispatches, 3);
}

#[test]
fn endless_input_that_is_no_table_is_refused_at_once() {
    let error = |head: &str, byte| File::read(head.as_bytes().chain(io::repeat(byte))).unwrap_err();
    assert!(error("", 0).to_string().starts_with("line 1: it has NUL bytes"));
    assert!(error(FILE, 0).to_string().starts_with("line 9: it has NUL bytes"));
    assert!(error(FILE, b'x').to_string().contains("longer than 4 MiB"));
    assert!(error("", b'\n').to_string().contains("no line names the columns"));
}

#[test]
fn rcps_own_file_is_read_and_the_calculator_agrees_with_it() {
    let Some(path) = reference::path("hawaii_mixed_separators.occupancy") else { return };
    let file = File::parse(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!((file.dispatches.len(), &*file.arguments), (4, "--size=4096"));
    let first = &file.dispatches[0];
    assert_eq!((first.thread, first.generation, first.sgpr_limited_waves), (1000, 7, 28));

    let rows = file.rows();
    let summary = rows.iter().map(|row| (&*row.name, row.recorded.unwrap().dispatches));
    assert!(summary.eq([("transpose", 1), ("reduce<float, 256>", 1), ("smooth", 2)]));
    for row in rows {
        assert_eq!(row.occupancy.unwrap().fraction(), row.recorded.unwrap().occupancy);
    }
}

#[test]
fn an_unknown_device_is_answered_by_its_generation() {
    let rows = parse(&FILE.replace("Fiji", "Prototype")).rows();
    assert_eq!(rows[0].occupancy.as_ref().unwrap().resident_waves(), 10);
    let rows = parse(&FILE.replace("Fiji", "Prototype").replace(",8,4\n", ",6,4\n")).rows();
    assert!(rows[0].occupancy.is_err());
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_written_file_reads_back_with_every_field_equal(
        answer in any_answer(),
        texts in prop::array::uniform4(r#"([-=+@#,;|"& \t\r\n\x00\x1b\x07\u{9b}\u{202e}a-cé<>]|&#27;|&comma;|&amp;|&nbsp|Kernel Name){0,12}"#),
    ) {
        let mut file = File::default();
        file.profiler_version = "5.6".into();
        (file.application, file.arguments) = (texts[0].clone(), texts[1].clone());
        file.dispatches = vec![Dispatch::new(&answer, &texts[2], &texts[3]); 2];
        let text = written(&file);
        prop_assert_eq!(parse(&text), file);
        let is_raw = text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}');
        prop_assert!(!is_raw);
        let mut cells = text.lines().skip(6).flat_map(|line| line.split(','));
        prop_assert!(!cells.any(|cell| cell.starts_with(['=', '+', '-', '@'])));
    }
}
