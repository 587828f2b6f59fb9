//! Users' own counters, from the command line.

use std::io::Write;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::{json, refusal, text};

fn file(bytes: &[u8]) -> (NamedTempFile, String) {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let path = file.path().to_str().unwrap().to_owned();
    (file, path)
}

#[test]
fn a_users_counter_is_listed_and_planned() {
    let (_file, path) =
        file(b"counter bytes_per_pixel = FetchSize / fragment_invocations\n unit bytes\n");
    let listing = json(&["counters", "bytes_per_pixel", "--arch", "gfx103", "--catalog", &path]);
    assert_eq!(listing["rows"][0]["inputs"].as_array().unwrap().len(), 5);
    let plan =
        json(&["plan", "--counters", "bytes_per_pixel", "--arch", "gfx103", "--catalog", &path]);
    assert_eq!(plan["pass_count"], json!(1));
}

#[test]
fn a_fault_gets_the_file_the_line_and_the_cause() {
    let (_file, path) = file(b"# Mine\n\ncounter busy = max(TA.BUSSY)\n unit cycles\n");
    let message = refusal(&["counters", "--arch", "gfx11", "--catalog", &path]);
    assert!(
        message.contains(&format!("{path}:3: there is no event or counter named")),
        "{message}"
    );
    assert!(message.contains("did you mean TA.BUSY"), "{message}");
}

#[test]
fn a_file_that_is_missing_or_endless_is_refused() {
    let refusal = |path| refusal(&["counters", "--arch", "queries", "--catalog", path]);
    assert!(refusal("no-such.counters").contains("cannot read the catalog no-such.counters"));
    if cfg!(unix) {
        assert!(refusal("/dev/zero").contains("over 4 MiB"));
    }
}

#[test]
fn a_description_cannot_drive_the_terminal() {
    let (_file, path) = file(b"group \x1b[2J\ncounter mine = 1\n unit items\n about \x1b[31mred\n");
    for more in [&[][..], &["mine"]] {
        let shown = text(&[&["counters", "--arch", "queries", "--catalog", &path], more].concat());
        assert!(shown.contains("red") && !shown.contains('\x1b'));
    }
}

#[test]
fn a_tag_that_no_device_can_have_is_refused() {
    for tag in ["adm", "gfx1l", "gfx111", "sm90", "h100", "amd, nvida"] {
        let (_file, path) = file(format!("when {tag}\ncounter a = 1\n unit items\n").as_bytes());
        let message = refusal(&["counters", "--arch", "gfx11", "--catalog", &path]);
        assert!(message.contains(":1: no device has the tag"), "{message}");
    }
}

#[test]
fn every_tag_that_some_device_has_is_taken_on_another() {
    let amds = gputally_amd::Gpu::targets().join(" ") + " amd gfx10.3 RDNA4";
    let nvidias = "nvidia sm_75 sm_121 TU116 gh100 gb20b";
    let (_file, path) =
        file(format!("when {amds} {nvidias}\ncounter a = 1\n unit items\n").as_bytes());
    let message = refusal(&["plan", "--arch", "queries", "--catalog", &path, "--counters", "a"]);
    assert!(message.contains("defines it only for other devices"), "{message}");
}
