//! Writes what the attribution is given, so that it can be tested and tuned without a GPU.

use std::fs::File;
use std::io::{BufWriter, Write};

use gputally_attribution::sampled::{Launch, TracerCost};
use gputally_nvidia::cupti::Samples;

/// Names the file to write. See docs/development.md.
const VARIABLE: &str = "GPUTALLY_RECORD";

pub struct Recording(Option<BufWriter<File>>);

impl Recording {
    pub fn from_environment() -> Self {
        Self(
            std::env::var_os(VARIABLE).and_then(|path| File::create(path).ok()).map(BufWriter::new),
        )
    }

    pub fn line(&mut self, line: std::fmt::Arguments<'_>) {
        self.0.take_if(|file| writeln!(file, "{line}").is_err());
    }

    pub fn launch(&mut self, launch: &Launch) {
        let Launch { row, start_ns, end_ns, tracer, .. } = launch;
        let added = match tracer {
            TracerCost::Known(instructions) => instructions.to_string(),
            TracerCost::Unknown { warps } => format!("?{warps}"),
        };
        self.line(format_args!("launch {} {start_ns} {end_ns} {added}", row.0));
    }

    pub fn samples(&mut self, samples: &Samples) {
        let width = samples.values.len() / samples.spans.len().max(1);
        if self.0.is_some() && width > 0 {
            for ((start, end), values) in samples.spans.iter().zip(samples.values.chunks(width)) {
                let values: Vec<_> =
                    values.iter().map(|value| (*value as f32).to_string()).collect();
                self.line(format_args!("sample {start} {end} {}", values.join(" ")));
            }
        }
    }
}
