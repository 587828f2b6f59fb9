//! What a reader gets of a writer's records, however the writer fares.

use std::fs;
use std::path::{Path, PathBuf};

use gputally_spool::*;
use proptest::prelude::*;

fn mark(at_ns: u64) -> Record {
    Record::Mark(Mark { kind: MarkKind::Frame, at_ns, done_ns: None })
}

fn notice(bytes: usize) -> Record {
    Record::Notice(Notice::without_fix("x".repeat(bytes)))
}

fn head_in(folder: &Path) -> PathBuf {
    files(folder).unwrap().remove(0)
}

fn drain(reader: &mut Reader) -> Vec<Record> {
    std::iter::from_fn(|| reader.next_record().unwrap()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn calls_read_back_alike_whether_or_not_their_numbers_fit_the_short_frame(
        numbers in prop::collection::vec(
            prop::array::uniform8(prop_oneof![0..300_u32, any::<u32>(), Just(u32::MAX)]),
            2000,
        ),
    ) {
        let call = |&[id, thread, time, work, queue, stack, scope, added_ns]: &[u32; 8]| Call {
            id: CallId(id),
            thread,
            span: Span { start_ns: u64::from(time) << 30 | 5, duration_ns: u64::from(time) * 2 },
            kind: CallKind::Untimed { issued: Issued::Work(WorkId(work)), queue },
            stack: (id % 2 == 0).then_some(StackId(stack)),
            scope: (id % 3 == 0).then_some(ScopeId(scope)),
            added_ns,
        };
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(folder.path(), "probe").unwrap();
        numbers.iter().for_each(|numbers| writer.append_call(&call(numbers)));
        let read = drain(&mut Reader::open(writer.path()).unwrap());
        prop_assert_eq!(read, Vec::from_iter(numbers.iter().map(call).map(Record::Call)));
    }

    #[test]
    fn records_of_any_size_cross_segments_while_those_that_were_read_are_removed(
        rounds in prop::collection::vec(prop::collection::vec(0..70_000_usize, 0..5), 1..8),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create_as_guest(folder.path(), "probe").unwrap();
        let head = head_in(folder.path());
        let mut reader = Reader::follow(&head).unwrap();
        for sizes in rounds {
            let records: Vec<_> = sizes.into_iter().flat_map(|it| [notice(it), mark(1)]).collect();
            writer.write(records.clone()).unwrap();
            prop_assert!(drain(&mut reader) == records);
            reader.remove_before(reader.position()).unwrap();
            // The one being written, and perhaps the next.
            prop_assert!(segments(&head).unwrap().len() <= 2);
        }
    }
}

#[test]
fn a_writer_is_live_until_it_ends_or_is_gone_and_all_is_read() {
    for (last, state) in [(Record::End, WriterState::Ended), (mark(2), WriterState::Gone)] {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(folder.path(), "probe").unwrap();
        let mut reader = Reader::open(&head_in(folder.path())).unwrap();
        assert_eq!((drain(&mut reader), reader.state()), (vec![], WriterState::Live));
        writer.write([mark(1), last.clone()]).unwrap();
        drop(writer);
        assert_eq!(reader.state(), WriterState::Live);
        assert_eq!((drain(&mut reader), reader.state()), (vec![mark(1), last], state));
        reader.remove().unwrap();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}

#[test]
fn another_reader_goes_on_from_a_position_whose_past_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), "probe").unwrap();
    writer.write([notice(200_000), mark(1)]).unwrap();
    let mut first = Reader::open(&head_in(folder.path())).unwrap();
    first.next_record().unwrap();
    first.remove_before(first.position()).unwrap();

    let mut second = Reader::open(&head_in(folder.path())).unwrap();
    assert!(matches!(second.next_record(), Err(ReadError::Damaged(0))));
    second.skip_to(first.position()).unwrap();
    assert_eq!(drain(&mut second), [mark(1)]);
}

#[test]
fn a_loss_is_told_while_it_lasts_and_costs_no_declaration() {
    let outer = tempfile::tempdir().unwrap();
    let (folder, away) = (outer.path().join("spool"), outer.path().join("away"));
    fs::create_dir(&folder).unwrap();
    let mut writer = Writer::create(&folder, "probe").unwrap();
    fs::rename(&folder, &away).unwrap();
    assert!(writer.write((1..=10_000).map(mark).chain([notice(3)])).is_err());
    fs::rename(&away, &folder).unwrap();

    let mut reader = Reader::open(&head_in(&folder)).unwrap();
    let mut records = drain(&mut reader);
    let Some(Record::Gap(gap)) = records.pop() else { panic!("the loss is not told") };
    let first_lost = records.len() as u64 + 1;
    assert_eq!(records, Vec::from_iter((1..first_lost).map(mark)));
    assert_eq!((gap.cause, gap.from_ns, gap.to_ns), (GapCause::NoRoom, first_lost, None));

    writer.write([Record::End]).unwrap();
    let [held, declaration, Record::Gap(closed), Record::End] = &drain(&mut reader)[..] else {
        panic!("the loss has no end")
    };
    assert_eq!((held, declaration), (&mark(first_lost), &notice(3)));
    assert!(closed.from_ns == first_lost && closed.to_ns.is_some());
}

#[test]
fn a_changed_byte_or_a_short_segment_is_damage_and_what_came_before_is_kept() {
    // Each frame takes 9 bytes.
    let changes: [fn(&mut Vec<u8>); 2] = [|bytes| bytes[26] ^= 1, |bytes| bytes.truncate(22)];
    for change in changes {
        let folder = tempfile::tempdir().unwrap();
        Writer::create(folder.path(), "probe").unwrap().write((1..5).map(mark)).unwrap();
        let head = head_in(folder.path());
        let segment = segments(&head).unwrap().remove(0);
        let mut bytes = fs::read(&segment).unwrap();
        change(&mut bytes);
        fs::write(segment, bytes).unwrap();

        let mut reader = Reader::open(&head).unwrap();
        assert!([1, 2].into_iter().all(|at| reader.next_record().unwrap() == Some(mark(at))));
        assert!(matches!(reader.next_record(), Err(ReadError::Damaged(18))));
    }
}

#[test]
fn other_files_and_other_releases_are_named_as_such() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("probe-0.records");
    for (bytes, cause) in [(&b"gputally spool\n\x01"[..], "another release"), (b"", "not a")] {
        fs::write(&path, bytes).unwrap();
        assert!(Reader::open(&path).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn the_launcher_and_a_probe_see_each_others_words() {
    let folder = tempfile::tempdir().unwrap();
    let launcher = Control::create(folder.path(), false).unwrap();
    let probe = Control::open(folder.path()).unwrap();
    assert_eq!((probe.is_open(), launcher.unrecorded()), (false, None));
    launcher.set_open(true);
    [9, 7].into_iter().for_each(|ns| launcher.ask_timing_until(ns));
    (0..2).for_each(|_| probe.add_unrecorded());
    assert_eq!((probe.is_open(), probe.timing_until_ns()), (true, 9));
    let unrecorded = launcher.unrecorded().unwrap();
    assert_eq!((unrecorded.processes, unrecorded.first_pid), (2, std::process::id()));
}

#[test]
#[cfg(target_os = "linux")]
fn neither_a_writer_nor_its_reader_holds_a_descriptor() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(folder.path(), "probe").unwrap();
    writer.write([notice(100_000)]).unwrap();
    let mut reader = Reader::follow(&head_in(folder.path())).unwrap();
    assert_eq!((drain(&mut reader).len(), reader.state()), (1, WriterState::Live));
    let mut open =
        fs::read_dir("/proc/self/fd").unwrap().flat_map(|it| it.unwrap().path().read_link());
    assert!(!open.any(|path| path.starts_with(folder.path())));
}
