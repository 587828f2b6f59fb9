//! Damaged spools, and files that are not what they should be.

use std::fs;

use gputally_capture::build;
use gputally_profile::{Draft, Fault, Profile, is_profile};
use gputally_spool::*;

use crate::common::*;

/// A spool whose one writer has three launches and no end, and its segment.
fn unfinished() -> (Spool, std::path::PathBuf) {
    let spool = Spool::new();
    let mut writer = spool.writer("probe");
    writer.write([process(41, None), gpu(Api::Cuda, 1), kernel(0, "k", 1)]).unwrap();
    (0..3).for_each(|n| writer.write([launch(0, n, 10)]).unwrap());
    let segment = segments(&files(&spool.folder()).unwrap()[0]).unwrap().remove(0);
    (spool, segment)
}

/// A segment is zeros past its records.
fn last_written(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte != 0).unwrap()
}

fn edit(path: &std::path::Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// What opening a profile says after a change to its bytes.
fn refusal(change: impl FnOnce(&mut Vec<u8>)) -> String {
    let spool = everything();
    drop(spool.build());
    edit(&spool.path("profile"), change);
    Profile::open(&spool.path("profile")).unwrap_err().to_string()
}

#[test]
fn a_writer_that_did_not_finish_keeps_its_records() {
    let (spool, _) = unfinished();
    let profile = gputally_capture::open(&spool.folder()).unwrap();
    assert_eq!(profile.summary().rows[0].calls, 3);
    assert!(profile.summary().notices[0].cause.contains("process 41 (python) may be missing"));
}

#[test]
fn a_damaged_frame_is_named_and_other_files_are_unharmed() {
    let (spool, file) = unfinished();
    edit(&file, |bytes| {
        let last = last_written(bytes);
        bytes[last] ^= 1
    });
    spool.file("second", [gpu(Api::Cuda, 1), kernel(0, "k", 1), launch(0, 9, 10)]);
    let profile = spool.build();
    assert_eq!(profile.summary().rows[0].calls, 3);
    assert!(
        profile.summary().notices[0].cause.contains("probe-0.records: it is damaged from byte")
    );
}

#[test]
fn undeclared_ids_and_dropped_records_are_counted() {
    let records = [gpu(Api::Cuda, 1), kernel(0, "k", 1), launch(5, 0, 1), counted(0, 1, &[(9, 9)])];
    let profile = Spool::of(records.into_iter().chain([dropped(4), dropped(3)])).build();
    let notices = &profile.summary().notices;
    assert!(profile.summary().rows.is_empty());
    assert_eq!(profile.summary().run.dropped, 7);
    assert!(notices[0].cause.starts_with("7 launches of the program are missing"));
    assert!(notices[1].cause.ends_with("2 of its records make no sense"));
}

#[test]
fn a_folder_without_records_and_another_releases_spool_are_refused() {
    let message = |spool: &Spool| gputally_capture::open(&spool.folder()).unwrap_err().to_string();
    assert!(message(&Spool::new()).contains("holds no records"));
    let (spool, _) = unfinished();
    edit(&files(&spool.folder()).unwrap()[0], |bytes| bytes[15] += 1);
    assert!(message(&spool).contains("another release"));
}

#[test]
fn a_truncated_a_foreign_and_a_newer_file_are_told_apart() {
    assert!(refusal(|bytes| bytes.truncate(bytes.len() - 1)).contains("truncated"));
    assert!(refusal(|bytes| bytes.truncate(40)).contains("truncated"));
    assert!(refusal(Vec::clear).contains("is empty"));
    assert!(refusal(|bytes| *bytes = b"name,calls\n".into()).contains("not a gputally profile"));
    assert!(refusal(|bytes| *bytes = vec![0x1f, 0x8b, 8]).contains("unpack it"));
    assert!(refusal(|bytes| bytes[68..72].fill(0)).contains("another program's SQLite"));
    assert!(refusal(|bytes| bytes[63] = 9).contains("newer gputally (format 9;"));
    assert!(refusal(|bytes| bytes[4096..].fill(0xAA)).contains("damaged"));
}

#[test]
fn a_damaged_column_name_is_an_error() {
    let message = refusal(|bytes| {
        while let Some(column) = bytes.windows(10).position(|text| text == b"overlapped") {
            bytes[column + 1] = 0xFF;
        }
    });
    assert!(message.contains("damaged"), "{message}");
}

#[test]
fn only_a_profile_or_an_empty_file_is_replaced() {
    let spool = everything();
    let path = spool.path("out");
    fs::write(&path, "thesis").unwrap();
    assert!(matches!(build(&spool.folder(), &path).unwrap_err().fault, Fault::Occupied));
    assert_eq!(fs::read(&path).unwrap(), b"thesis");
    fs::write(&path, "").unwrap();
    drop(build(&spool.folder(), &path).unwrap());
    edit(&path, |bytes| bytes.truncate(5000));
    assert!(is_profile(&path));
    assert_eq!(build(&spool.folder(), &path).unwrap().summary().rows.len(), 4);
}

#[test]
fn an_abandoned_build_leaves_the_old_profile_and_nothing_else() {
    let spool = everything();
    drop(spool.build());
    let before = fs::read(spool.path("profile")).unwrap();
    drop(Draft::create(&spool.path("profile")).unwrap());
    assert_eq!(fs::read(spool.path("profile")).unwrap(), before);
    assert_eq!(fs::read_dir(spool.path("")).unwrap().count(), 2);
}
