//! Tells a run's observers of the probes' records, and writes their results to the spool.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gputally_attribution::RowKey;
use gputally_capture::sampling::{LaunchNews, News, Observer};
use gputally_spool::{self as spool, DeviceId, Reader, Record, Span, WorkId, Writer};
use rustc_hash::FxHashMap;

/// By this long after a launch, those beside it have been traced too.
const SETTLE_NS: u64 = 200_000_000;

pub struct Feed(Sender<()>, JoinHandle<()>);

type File = (Option<Reader>, FxHashMap<DeviceId, DeviceId>, FxHashMap<WorkId, WorkId>);

impl Feed {
    pub fn start(folder: &Path, mut observers: Vec<Box<dyn Observer>>) -> Self {
        let ((stop, stopped), folder) = (mpsc::channel(), folder.to_owned());
        let thread = thread::spawn(move || {
            let (mut files, mut ids) = (FxHashMap::default(), FxHashMap::default());
            let mut made = vec![Vec::new(); observers.len()];
            let mut goes_on = !observers.is_empty();
            while goes_on {
                goes_on = stopped.recv_timeout(Duration::from_millis(8))
                    == Err(RecvTimeoutError::Timeout);
                let news = read(&folder, &mut files, &mut ids);
                for (observer, made) in observers.iter_mut().zip(&mut made) {
                    observer.hear(&news);
                    made.extend(observer.results());
                }
            }
            for ((observer, mut made), number) in observers.into_iter().zip(made).zip(0..) {
                made.extend(observer.finish().into_iter().chain([Record::End]));
                let _ = Writer::create(&folder, &format!("sampler-{number}"))
                    .and_then(|mut it| it.write(made));
            }
        });
        Self(stop, thread)
    }

    pub fn finish(self) {
        drop(self.0);
        let _ = self.1.join();
    }
}

fn read(
    folder: &Path,
    files: &mut FxHashMap<PathBuf, File>,
    ids: &mut FxHashMap<RowKey, u32>,
) -> Vec<News> {
    let mut news = Vec::new();
    for path in spool::files(folder).unwrap_or_default() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !name.starts_with("run") && !files.contains_key(&path) {
            files.insert(path.clone(), (Reader::open(&path).ok(), <_>::default(), <_>::default()));
            news.push(News::Probed);
        }
    }
    let mut id_of = |key| {
        let next = ids.len() as u32;
        *ids.entry(key).or_insert(next)
    };
    for (reader, devices, rows) in files.values_mut() {
        while let Some(record) = reader.as_mut().and_then(|it| it.next_record().ok()?) {
            news.extend(match record {
                Record::Device(mut device) => {
                    let id = DeviceId(id_of(RowKey::of((device.api, device.uuid))));
                    devices.insert(std::mem::replace(&mut device.id, id), id);
                    vec![
                        News::Device(device.into()),
                        News::Complete(id, Span::between(0, u64::MAX)),
                    ]
                }
                Record::Work(mut work) => {
                    work.device = devices.get(&work.device).copied().unwrap_or(work.device);
                    let key = (work.device, work.kind, &work.name, &work.symbol, work.shape);
                    let id = WorkId(id_of(RowKey::of(key)));
                    rows.insert(std::mem::replace(&mut work.id, id), id);
                    vec![News::Row(Arc::from(work))]
                }
                Record::Ran(ran) => {
                    let Some((&row, span)) = rows.get(&ran.work).zip(ran.span) else { continue };
                    let (stack, issued_ns, overlapped) = (None, None, ran.overlapped);
                    let launch = LaunchNews {
                        row,
                        stack,
                        issued_ns,
                        span,
                        timed: true,
                        instrumented: true,
                        overlapped,
                    };
                    news.push(News::Launch(launch));
                    continue;
                }
                _ => continue,
            });
        }
    }
    news.push(News::Settled(spool::now_ns() - SETTLE_NS));
    news
}
