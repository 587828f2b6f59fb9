//! `gputally top`: the live counters of GPUs, whoever is using them.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use gputally_capture::sampling::{Fault, LiveCounters, Reading, SystemClock};
use gputally_spool::Settings;

use super::format::Format;
use crate::vendors::{Vendors, refusal};

/// Well within what the sampler holds.
const DRAIN_EVERY: Duration = Duration::from_millis(200);
const LINES_PER_HEADING: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Only this GPU: its CUDA ordinal, as 0 or cuda:0 [default: all]
    #[arg(long, value_name = "D")]
    device: Option<String>,

    /// The time that each line covers
    #[arg(long, value_name = "MS", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(10..))]
    interval: u32,

    /// Stop after this many lines for each GPU [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    count: Option<usize>,

    /// Serve the counters for Prometheus at /metrics, and print nothing
    #[arg(long, value_name = "[ADDRESS:]PORT", conflicts_with = "format")]
    listen: Option<String>,

    /// A table, or one JSON object on each line
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let ordinal = args.device.as_ref().map(|device| {
        let ordinal = device.trim_start_matches("cuda:").parse::<u32>();
        ordinal.with_context(|| format!("--device {device} is not a CUDA ordinal, such as cuda:0"))
    });
    let board = args.listen.as_deref().map(crate::listen::listen).transpose()?;
    let mut gpus = open(ordinal.transpose()?).context("top needs an NVIDIA GPU's counters")?;
    ensure!(!gpus.is_empty(), "there is no such GPU; `gputally devices` lists them");

    for line in 0..args.count.unwrap_or(usize::MAX) {
        gpus.iter_mut().try_for_each(LiveCounters::poll).map_err(failure)?;
        let end = Instant::now() + Duration::from_millis(args.interval.into());
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            std::thread::sleep(left.min(DRAIN_EVERY));
            gpus.iter_mut().try_for_each(LiveCounters::poll).map_err(failure)?;
        }
        let readings: Vec<_> = gpus.iter_mut().map(LiveCounters::take_reading).collect();
        if let Some(board) = &board {
            readings.iter().for_each(|reading| board.add_reading(reading));
            continue;
        }
        match print(&readings, args.format, line % LINES_PER_HEADING == 0) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            other => other?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The GPU with this ordinal, or else all. A vendor that has none here is a fault if no other has.
fn open(ordinal: Option<u32>) -> anyhow::Result<Vec<LiveCounters>> {
    let settings = Settings { counters: LiveCounters::request(), ..Settings::default() };
    let (mut watched, mut absence) = (Vec::new(), None);
    for hardware in Vendors::all().iter().filter_map(|vendor| vendor.hardware(&settings, None)) {
        let Ok(hardware) = hardware.map_err(|why| absence = Some(why)) else { continue };
        let mut gpus = hardware.gpus().map_err(failure)?;
        gpus.retain(|(own, _)| ordinal.is_none_or(|ordinal| ordinal == *own));
        for &(ordinal, uuid) in &gpus {
            let source = hardware.find(uuid).map_err(failure)?;
            watched.push(LiveCounters::new(
                (ordinal, uuid),
                source,
                Arc::new(SystemClock),
                gpus.len(),
            ));
        }
    }
    absence.filter(|_| watched.is_empty()).map_or(Ok(watched), |why| Err(refusal(why)))
}

fn failure(fault: Fault) -> anyhow::Error {
    refusal(fault.into_notice())
}

fn print(readings: &[Reading], format: Format, heading: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if heading && matches!(format, Format::Table) {
        writeln!(out, "GPU  SM active  Tensor active  Read GB/s  Write GB/s  DRAM use  Memory GB")?;
    }
    readings.iter().try_for_each(|reading| match format {
        Format::Table => writeln!(out, "{}", table_line(reading)),
        Format::Json => writeln!(out, "{}", serde_json::json!(reading)),
    })
}

fn table_line(reading: &Reading) -> String {
    let percent = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.1}%"));
    let speed = |bytes: Option<f64>| {
        bytes.map_or("-".into(), |bytes| format!("{:.1}", bytes / reading.sampled_ns as f64))
    };
    format!(
        "{:>3}  {:>9}  {:>13}  {:>9}  {:>10}  {:>8}  {:>9}  {}",
        reading.device,
        percent(reading.sm_active_percent),
        percent(reading.tensor_active_percent),
        speed(reading.dram_read_bytes),
        speed(reading.dram_write_bytes),
        percent(reading.dram_percent_of_peak),
        reading.memory_bytes.map_or("-".into(), |bytes| format!("{:.1}", bytes as f64 / 1e9)),
        if reading.sampled_ns == 0 { "another gputally has the counters" } else { &reading.name },
    )
}
