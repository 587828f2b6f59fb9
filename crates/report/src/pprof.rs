//! GPU time by stack in pprof's format. The field numbers are those of its `profile.proto`.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use gputally_profile::{Figure, Frame, Row};
use prost::Message;
use rustc_hash::FxHashMap;

use crate::names::ShortNames;
use crate::text::printable;
use crate::{Report, sites};

/// Writes a sample for each site, whose innermost frame is the work that it launched.
///
/// Its values are the launches, the time, and each metric that adds up and is known for every site.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let sites: Vec<_> = summary.work().into_iter().flat_map(|row| report.sites_of(row)).collect();
    let is_known = |&metric: &usize| {
        let cells = || sites.iter().map(|(_, part)| &part.cells[metric]);
        // A sample cannot say that its value is withheld, so such values must be few.
        let total = |is_counted: fn(&Figure) -> bool| -> f64 {
            let totals = sites.iter().filter_map(|(_, part)| {
                Some(summary.figure(part, metric)?.times(part.calls as f64))
            });
            totals.filter(is_counted).map(|figure| figure.number).sum()
        };
        summary.metrics[metric].additive
            && total(|figure| figure.given().is_none()) <= 0.1 * total(|_| true)
            && cells().all(|cell| cell.value.number().is_some() || cell.is_inapplicable())
            && cells().any(|cell| cell.value.number().is_some())
    };
    let metrics: Vec<_> = (1..summary.metrics.len()).filter(is_known).collect();

    let (mut tables, names) = (Tables::default(), ShortNames::new(&summary.rows));
    tables.string("");
    let further =
        metrics.iter().map(|&it| (&*summary.metrics[it].name, &*summary.metrics[it].unit));
    for (name, unit) in
        [("launches", "count"), ("gpu_time", "nanoseconds")].into_iter().chain(further)
    {
        let kind = ValueType { name: tables.string(name), unit: tables.string(unit) };
        tables.profile.sample_type.push(kind);
    }
    for (stack, part) in sites {
        let mut location_id = vec![tables.location(&names.of(part), None)];
        let frames = stack.frames.iter().rev();
        location_id.extend(frames.map(|frame| tables.location(&sites::name(frame), Some(frame))));
        let totals = [0].iter().chain(&metrics).map(|&metric| total(part, metric));
        let value = [part.calls as i64].into_iter().chain(totals).collect();
        tables.profile.sample.push(Sample { location_id, value });
    }
    tables.profile.default_sample_type = tables.string("gpu_time");
    tables.profile.time_nanos = summary.run.start_ns.unwrap_or(0) as i64;
    tables.profile.duration_nanos = summary.run.duration_ns().unwrap_or(0) as i64;

    let mut packed = GzEncoder::new(out, Compression::fast());
    packed.write_all(&tables.profile.encode_to_vec())?;
    packed.finish().map(drop)
}

fn total(part: &Row, metric: usize) -> i64 {
    (part.cells[metric].value.number().unwrap_or(0.0) * part.calls as f64).round() as i64
}

/// A profile being made, with each string, function and location held once.
#[derive(Default)]
struct Tables {
    profile: Profile,
    strings: FxHashMap<String, i64>,
    functions: FxHashMap<[i64; 3], u64>,
    locations: FxHashMap<(u64, i64), u64>,
}

impl Tables {
    fn string(&mut self, text: &str) -> i64 {
        if let Some(&place) = self.strings.get(text) {
            return place;
        }
        self.profile.string_table.push(printable(text).into());
        let next = self.strings.len() as i64;
        *self.strings.entry(text.into()).or_insert(next)
    }

    fn location(&mut self, name: &str, frame: Option<&Frame>) -> u64 {
        let file = frame.and_then(|frame| frame.file.as_deref().or(frame.module.as_deref()));
        let [line, start_line] = [frame.and_then(|it| it.line), frame.and_then(|it| it.first_line)]
            .map(|line| i64::from(line.unwrap_or(0)));
        let (name, filename) = (self.string(name), self.string(file.unwrap_or_default()));
        let Profile { function, location, .. } = &mut self.profile;
        let function_id =
            *self.functions.entry([name, filename, start_line]).or_insert_with(|| {
                function.push(Function {
                    id: function.len() as u64 + 1,
                    name,
                    filename,
                    start_line,
                });
                function.len() as u64
            });
        *self.locations.entry((function_id, line)).or_insert_with(|| {
            let line = vec![Line { function_id, line }];
            location.push(Location { id: location.len() as u64 + 1, line });
            location.len() as u64
        })
    }
}

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    filename: i64,
    #[prost(int64, tag = "5")]
    start_line: i64,
}
