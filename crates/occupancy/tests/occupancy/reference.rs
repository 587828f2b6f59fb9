//! The reference tables, in the folder that `GPUTALLY_REFERENCE` names.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

pub struct Line(HashMap<String, String>);

impl Line {
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    pub fn optional(&self, column: &str) -> Option<u32> {
        Some(self.text(column)).filter(|text| !text.is_empty()).map(|text| text.parse().unwrap())
    }

    pub fn number(&self, column: &str) -> u32 {
        self.optional(column).unwrap()
    }
}

impl std::fmt::Debug for Line {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

/// The file's path, or `None` after saying that the test is skipped.
pub fn path(name: &str) -> Option<PathBuf> {
    Some(gputally_testkit::reference()?.join("occupancy").join(name))
}

pub fn table(name: &str) -> Option<Vec<Line>> {
    let file = File::open(path(name)?).unwrap();
    let text: Box<dyn Read> = match name.ends_with(".gz") {
        true => Box::new(flate2::read::GzDecoder::new(file)),
        false => Box::new(file),
    };
    let lines: Vec<Line> =
        csv::Reader::from_reader(text).deserialize().map(|line| Line(line.unwrap())).collect();
    assert!(!lines.is_empty(), "{name} has no rows");
    Some(lines)
}
