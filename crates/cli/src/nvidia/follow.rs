//! Reads the probes' spool files as they grow, and hands each GPU's launches to its sampler.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, io};

use gputally_attribution::RowKey;
use gputally_attribution::exact::{HAS_PEERS, IN_A_GRAPH};
use gputally_attribution::sampled::{Claim, Launch, TracerCost};
use gputally_nvidia::Driver;
use gputally_spool::{
    self as spool, Api, Device, DeviceId, Mode, Reader, Record, Work, WorkId, handover,
};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::{Run, sampling};
use crate::messages;

const POLL: Duration = Duration::from_millis(8);
/// The file names of the probes' spools begin so.
const PROBES: [&str; 3] = ["cuda-", "vulkan-", "opencl-"];

/// News of one GPU.
pub enum News {
    /// A process has loaded the probe, and may be about to use the GPU.
    Probed,
    /// The program uses it, through this API.
    Used(Box<Device>),
    Row(RowKey, Api, Box<Work>),
    Launch(Launch),
    /// Exact mode cannot measure this row, for this reason.
    LeftToSampler(RowKey, &'static str),
}

pub fn start(run: Arc<Run>) -> io::Result<JoinHandle<()>> {
    if run.settings.mode == Mode::Sampled {
        fs::write(run.folder.join(handover::SAMPLER_STARTING), "")?;
    }
    let facts = Facts::among(&run.settings.counters);
    let follow = move || Follower { files: <_>::default(), gpus: Gpus::new(run), facts }.follow();
    thread::Builder::new().name("follower".into()).spawn(follow)
}

struct Follower {
    /// `None` for a file that has ended or is damaged.
    files: FxHashMap<PathBuf, Option<File>>,
    gpus: Gpus,
    facts: Option<Facts>,
}

struct File {
    reader: Reader,
    devices: FxHashMap<DeviceId, Box<Device>>,
    rows: FxHashMap<WorkId, Row>,
}

#[derive(Clone, Copy)]
struct Row {
    uuid: [u8; 16],
    key: RowKey,
    claim: Claim,
    tracer_instructions: f64,
}

impl Follower {
    fn follow(mut self) {
        loop {
            let last = self.gpus.run.has_ended();
            self.open_new_files();
            for slot in self.files.values_mut() {
                slot.take_if(|file| !file.read(&mut self.gpus, &mut self.facts));
            }
            self.gpus.send();
            self.write_facts(last);
            if last {
                return self.gpus.join();
            }
            thread::sleep(POLL);
        }
    }

    fn write_facts(&mut self, last: bool) {
        let written = self.facts.as_mut().map(|facts| facts.write(&self.gpus.run.folder, last));
        if let Some(Err(error)) = written {
            messages::say(format_args!("the facts of launches cannot be written: {error}"));
            self.facts = None;
        }
    }

    fn open_new_files(&mut self) {
        for path in spool::files(&self.gpus.run.folder).unwrap_or_default() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if PROBES.iter().any(|probe| name.starts_with(probe)) && !self.files.contains_key(&path)
            {
                let file = |reader| File { reader, devices: <_>::default(), rows: <_>::default() };
                self.files.insert(path.clone(), Reader::open(&path).ok().map(file));
                self.gpus.all.values_mut().for_each(|gpu| gpu.news.push(News::Probed));
            }
        }
    }
}

impl File {
    /// Reads what is there, and says whether more may come.
    fn read(&mut self, gpus: &mut Gpus, facts: &mut Option<Facts>) -> bool {
        loop {
            match self.reader.next_record() {
                Ok(None) => return true,
                Ok(Some(Record::End)) | Err(_) => return false,
                Ok(Some(record)) => {
                    self.news(record, facts)
                        .into_iter()
                        .for_each(|(uuid, news)| gpus.tell(uuid, news));
                }
            }
        }
    }

    fn news(&mut self, record: Record, facts: &mut Option<Facts>) -> Option<([u8; 16], News)> {
        match record {
            Record::Device(device) if device.vendor_id == gputally_core::vendor::NVIDIA => {
                self.devices.insert(device.id, device.clone());
                Some((device.uuid?, News::Used(device)))
            }
            Record::Work(work) => {
                let device = self.devices.get(&work.device)?;
                let row = row(device, &work)?;
                facts.iter_mut().for_each(|facts| facts.add(device, row.key, &work));
                self.rows.insert(work.id, row);
                Some((row.uuid, News::Row(row.key, device.api, work)))
            }
            Record::Ran(launch) => {
                let (Row { uuid, key, claim, tracer_instructions }, span) =
                    (*self.rows.get(&launch.work)?, launch.span?);
                let (start_ns, end_ns) = (span.start_ns, span.end_ns());
                let overlapped = launch.overlapped;
                let launch = Launch {
                    row: key,
                    stack: Default::default(),
                    start_ns,
                    end_ns,
                    claim,
                    overlapped,
                    tracer: TracerCost::Known(tracer_instructions),
                };
                Some((uuid, News::Launch(launch)))
            }
            Record::Estimate(estimate) => {
                let (row, reason) = (self.rows.get(&estimate.work)?, estimate.value.reason()?);
                let reason = [IN_A_GRAPH, HAS_PEERS].into_iter().find(|known| *known == reason)?;
                Some((row.uuid, News::LeftToSampler(row.key, reason)))
            }
            _ => None,
        }
    }
}

fn row(device: &Device, work: &Work) -> Option<Row> {
    let traced_by_cupti =
        work.shape.filter(|_| device.api == Api::Cuda).zip(device.arch.as_deref());
    let added = traced_by_cupti
        .map(|(shape, arch)| gputally_nvidia::tracer_instructions(arch, shape.grid, shape.block));
    Some(Row {
        uuid: device.uuid?,
        key: RowKey::of((device.api, work.kind, &work.name, &work.symbol, work.shape)),
        // The layer leaves out copies and clears, and its regions hold other rows.
        claim: if device.api == Api::Vulkan { Claim::InProportion } else { Claim::Whole },
        tracer_instructions: added.unwrap_or(0.0),
    })
}

/// A thread for each GPU that is sampled.
struct Gpus {
    run: Arc<Run>,
    all: FxHashMap<[u8; 16], GpuThread>,
}

struct GpuThread {
    news: Vec<News>,
    sender: Sender<Vec<News>>,
    thread: JoinHandle<()>,
}

impl Gpus {
    /// A lone GPU's sampler is readied at once. Of several, only those that the program uses are taken.
    fn new(run: Arc<Run>) -> Self {
        let mut gpus = Self { run, all: FxHashMap::default() };
        match Driver::start().and_then(Driver::gpus).as_deref() {
            Ok([lone]) if gpus.run.settings.mode == Mode::Sampled => drop(gpus.thread(lone.uuid)),
            _ => drop(fs::remove_file(gpus.run.folder.join(handover::SAMPLER_STARTING))),
        }
        gpus
    }

    fn thread(&mut self, uuid: [u8; 16]) -> &mut GpuThread {
        self.all.entry(uuid).or_insert_with(|| {
            let ((sender, receiver), run) = (mpsc::channel(), Arc::clone(&self.run));
            let thread = thread::spawn(move || sampling::sample(&run, uuid, &receiver));
            GpuThread { news: Vec::new(), sender, thread }
        })
    }

    fn tell(&mut self, uuid: [u8; 16], news: News) {
        self.thread(uuid).news.push(news);
    }

    fn send(&mut self) {
        for gpu in self.all.values_mut().filter(|gpu| !gpu.news.is_empty()) {
            let _ = gpu.sender.send(std::mem::take(&mut gpu.news));
        }
    }

    /// Hanging up tells a thread that the trace is whole.
    fn join(self) {
        let threads: Vec<_> = self.all.into_values().map(|gpu| gpu.thread).collect();
        if let Some(panic) = threads.into_iter().filter_map(|thread| thread.join().err()).last() {
            std::panic::resume_unwind(panic);
        }
    }
}
