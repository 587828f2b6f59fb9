//! What scripts rely on. `promised.json` has the first release's outputs for a profile that it
//! stored: later releases may add to them, and must keep the rest.

use std::fs::File;
use std::path::Path;

use gputally_profile::Profile;
use gputally_profile::diff::Comparison;
use gputally_report::diff::{self, Outcome};
use gputally_report::{Report, csv};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value as Json, json};

use crate::{json_of, output};

/// These stay text, and their wording is free.
const PROSE: [&str; 4] = ["short_name", "title", "evidence", "advice"];

fn stored() -> Report {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../profile/tests/data");
    Report::new(Profile::open(&data.join("version-1.gputally")).unwrap())
}

fn assert_keeps(part: &str, actual: &Json) {
    let promised: Json = serde_json::from_str(include_str!("promised.json")).unwrap();
    compare(promised.get(part).unwrap(), Some(actual), part);
}

fn compare(promised: &Json, actual: Option<&Json>, path: &str) {
    let actual = actual.unwrap_or_else(|| panic!("{path} is gone"));
    match promised {
        Json::Object(fields) => fields.iter().for_each(|(key, value)| {
            compare(value, actual.get(key), &format!("{path}/{key}"));
        }),
        Json::Array(items) => items.iter().enumerate().for_each(|(at, item)| {
            compare(item, actual.get(at), &format!("{path}/{at}"));
        }),
        _ if PROSE.iter().any(|key| path.ends_with(key)) => assert!(actual.is_string(), "{path}"),
        _ => assert_eq!(actual, promised, "{path}"),
    }
}

#[test]
fn the_json_keeps_every_field_and_value() {
    assert_keeps("report", &json_of(&stored()));
}

#[test]
fn the_json_of_a_diff_keeps_every_field() {
    let report = stored();
    let comparison = &Comparison::of_profiles(&report.profile, &report.profile).unwrap();
    let verdicts = &[comparison.judge(&"calls>=+0".parse().unwrap()).unwrap()];
    let text = output(|out| diff::json::write(Outcome { comparison, verdicts, top: 0 }, out));
    assert_keeps("diff", &serde_json::from_str(&text).unwrap());
}

#[test]
fn the_csv_keeps_every_column() {
    let text = output(|out| csv::write(&stored(), out));
    let mut reader = ::csv::Reader::from_reader(text.as_bytes());
    let first: std::collections::HashMap<String, String> =
        reader.deserialize().next().unwrap().unwrap();
    assert_keeps("csv", &json!(first));
}

#[test]
fn the_parquet_files_keep_every_column_and_its_type() {
    let columns = |write: fn(&Report, &File) -> std::io::Result<()>| {
        let file = tempfile::tempfile().unwrap();
        write(&stored(), &file).unwrap();
        let reader = SerializedFileReader::new(file).unwrap();
        let columns = reader.metadata().file_metadata().schema_descr().columns().iter();
        Json::from_iter(columns.map(|it| (it.name(), it.physical_type().to_string())))
    };
    use gputally_report::parquet::{write_launches, write_rows};
    assert_keeps("parquet_rows", &columns(|report, file| write_rows(report, file)));
    assert_keeps("parquet_launches", &columns(|report, file| write_launches(report, file)));
}
