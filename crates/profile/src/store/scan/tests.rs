//! SQLite itself says what each table holds.

use std::fs;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rusqlite::types::Value;
use rusqlite::{Connection, Result, params_from_iter};

use super::{Pages, Scan};

const COLUMNS: usize = 5;

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        2 => Just(Value::Null),
        8 => (any::<i64>(), 0..64).prop_map(|(number, shift)| Value::Integer(number >> shift)),
        2 => any::<f64>().prop_map(Value::Real),
        2 => ".{0,9}".prop_map(Value::Text),
        1 => (0..5000_usize).prop_map(|bytes| Value::Blob((0..bytes).map(|at| at as u8).collect())),
    ]
}

/// With a late column, ids of every length, and holes. Returns its root.
fn write(path: &Path, page_bytes: u32, records: &[Vec<Value>]) -> Result<(u32, Vec<Vec<Value>>)> {
    let database = Connection::open(path)?;
    database.execute_batch(&format!(
        "PRAGMA page_size = {page_bytes}; PRAGMA synchronous = OFF; BEGIN; CREATE TABLE t (a, b, c);
         INSERT INTO t (rowid, a) VALUES (-5, 1), (1 << 60, 2)"
    ))?;
    for (at, record) in records.iter().enumerate() {
        let rowid = Value::Integer((at as i64).pow(6));
        let values = params_from_iter([&rowid].into_iter().chain(record));
        database.execute("INSERT INTO t (rowid, a, b, c) VALUES (?, ?, ?, ?)", values)?;
    }
    database.execute_batch(
        "ALTER TABLE t ADD d; UPDATE t SET d = a WHERE rowid % 3 = 0;
         DELETE FROM t WHERE rowid % 7 = 0; COMMIT",
    )?;
    let root = database.query_row("SELECT rootpage FROM sqlite_schema", [], |it| it.get(0))?;
    let mut all = database.prepare("SELECT rowid, * FROM t")?;
    let all = all.query_map([], |it| (0..COLUMNS).map(|column| it.get(column)).collect())?;
    Ok((root, all.collect::<Result<_>>()?))
}

fn scanned(path: &Path, root: u32) -> Result<Vec<Vec<Value>>> {
    let pages = Pages::open(path).unwrap();
    let (mut scan, mut all) = (Scan::new(&pages, Some(root)), Vec::new());
    while let Some(record) = scan.next()? {
        all.push((0..COLUMNS).map(|column| record.get(column)).collect::<Result<_>>()?);
    }
    Ok(all)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn a_scan_gives_what_sqlite_does(
        records in vec(vec(value(), 3), 0..900),
        page_bytes in prop::sample::select(&[512, 4096, 65536][..]),
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (root, expected) = write(file.path(), page_bytes, &records).unwrap();
        prop_assert_eq!(scanned(file.path(), root).unwrap(), expected);
    }
}

#[test]
fn any_changed_byte_gives_an_error_or_no_more_records() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let record = |at: usize| vec![Value::Integer(3), Value::Blob(vec![2; at % 9 * 70]), 1.5.into()];
    let (root, expected) = write(file.path(), 512, &Vec::from_iter((0..12).map(record))).unwrap();
    let (whole, mut errors) = (fs::read(file.path()).unwrap(), 0);
    let mut writer = file.as_file();
    let mut set = |at: usize, byte: u8| {
        std::io::Seek::seek(&mut writer, std::io::SeekFrom::Start(at as u64)).unwrap();
        std::io::Write::write_all(&mut writer, &[byte]).unwrap();
    };
    for (at, &own) in whole.iter().enumerate().skip(512) {
        for byte in [root as u8, 0xff] {
            set(at, byte);
            match scanned(file.path(), root) {
                Ok(records) => assert!(records.len() <= expected.len() + 1, "{at}"),
                Err(_) => errors += 1,
            }
        }
        set(at, own);
    }
    assert!(errors > 100, "{errors}");
}
