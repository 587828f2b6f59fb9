//! Follows a made-up server, and prints its memory and disk as it goes, and the time of a scrape:
//! `long_run FOLDER LAUNCHES MAX_BYTES`. One launch in ten is timed. It needs Linux, and no GPU.

#[path = "../../profile/tests/common/mod.rs"]
mod common;

use std::error::Error;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::Instant;

use common::*;
use gputally_capture::Follower;
use gputally_capture::prometheus::{self, Board, RunMetrics};
use gputally_spool::*;

/// With two series each, a scrape has a thousand.
const KERNELS: u64 = 500;
const LAUNCH_NS: u64 = 10_000;
const ROUND: u64 = 2000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, launches, max_bytes] = &arguments[..] else {
        return Err("FOLDER LAUNCHES MAX_BYTES".into());
    };
    let (folder, rounds) = (Path::new(folder), launches.parse::<u64>()? / ROUND);
    fs::create_dir(folder)?;
    let settings = Settings { max_bytes: Some(max_bytes.parse()?), ..Settings::default() };
    let (mut follower, board) = (Follower::new(folder, &settings, Vec::new())?, Board::default());
    follower.count_for(RunMetrics::new(board.clone(), |name, _, _| name.into()));
    let mut writer = Writer::create(folder, "probe")?;
    let kernels = (0..KERNELS as u32).map(|id| kernel(id, &format!("kernel_{id}"), 1));
    writer.write(
        [run(Mode::Sampled, &[]), process(41, None), gpu(Api::Cuda, 1)].into_iter().chain(kernels),
    )?;

    let began = Instant::now();
    for round in 1..=rounds {
        let end_ns = START_NS + round * ROUND * LAUNCH_NS;
        writer.write(
            ((round - 1) * ROUND..round * ROUND).flat_map(events).chain([Record::Settled(end_ns)]),
        )?;
        follower.catch_up(end_ns);
        if round % rounds.div_ceil(10) == 0 {
            let files = fs::read_dir(folder)?.flatten().flat_map(|entry| entry.metadata());
            let disk_mib = files.map(|file| file.len()).sum::<u64>() >> 20;
            let status = fs::read_to_string("/proc/self/status")?;
            let memory =
                status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("").trim();
            println!(
                "{:>11} launches {:>6.1?}: {disk_mib} MiB on disk, at most {memory} in memory",
                round * ROUND,
                began.elapsed()
            );
        }
    }
    scrape(board)?;
    writer.write([Record::End])?;
    println!("the profile has {} bytes", fs::metadata(follower.finish()?)?.len());
    Ok(fs::remove_dir_all(folder)?)
}

fn events(n: u64) -> impl Iterator<Item = Record> {
    let (id, work, is_timed) =
        (CallId(n as u32), WorkId((n % KERNELS) as u32), (n / KERNELS).is_multiple_of(10));
    let untimed = CallKind::Untimed { issued: Issued::Work(work), queue: 7 };
    let kind = if is_timed { CallKind::Timed(Some(1)) } else { untimed };
    let call = Call {
        id,
        thread: 123_456,
        span: span(n * LAUNCH_NS, 3000),
        kind,
        stack: None,
        scope: None,
        added_ns: 150,
    };
    let ran = Ran { call: Some(id), ..plain_launch(work.0, n * LAUNCH_NS + 4000, 5000 + n % 997) };
    [Record::Call(call)].into_iter().chain(is_timed.then_some(Record::Ran(ran)))
}

fn scrape(board: Board) -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    prometheus::serve(listener, board)?;
    let (began, mut page) = (Instant::now(), String::new());
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET /metrics HTTP/1.1\r\n\r\n")?;
    stream.read_to_string(&mut page)?;
    println!(
        "a scrape of {} series took {:.2?}",
        page.matches("\ngputally_").count(),
        began.elapsed()
    );
    Ok(())
}
