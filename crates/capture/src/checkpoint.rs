//! Keeps what has been read safe from a kill, so that the spool's segments can be deleted.
//!
//! A run's profile grows inside its spool. A checkpoint commits the launches so far together with
//! all that is in memory and each file's position. Whoever reads the spool later copies that draft,
//! and goes on from there.

use std::fs::File;
use std::path::{Path, PathBuf};

use gputally_profile::{Draft, Error, Fault, Resumed};

use crate::engine::Engine;
use crate::flow::Flow;
use crate::registry::Registry;
use crate::source::Source;
use crate::timeline::Timeline;
use crate::window::{Window, WindowState};

const DRAFT: &str = "draft";
/// Shared by those who read a live spool, so that no checkpoint is made meanwhile.
const READERS_LOCK: &str = "readers";

/// A checkpoint is made when so many bytes have been read, or several times the last one's size.
const LEAST_BYTES: u64 = 16 << 20;
const BYTES_FOR_EACH_SAVED: u64 = 4;
/// Or when so many files have ended.
const MOST_FINISHED_FILES: usize = 256;

type Saved = (Registry, Timeline, WindowState, Vec<Source>, usize);

pub(crate) fn draft_path(spool: &Path) -> PathBuf {
    spool.join(DRAFT)
}

/// Decides when checkpoints are made.
pub(crate) struct Checkpoints {
    least_bytes: u64,
    due_bytes: u64,
}

impl Checkpoints {
    /// Starts a spool's draft, and an engine that follows the spool into it.
    pub fn begin(spool: &Path, max_bytes: Option<u64>) -> Result<(Self, Engine), Error> {
        File::create(spool.join(READERS_LOCK)).map_err(|it| Fault::unwritable(it).at(spool))?;
        let window =
            Window::new(WindowState::new(max_bytes), Draft::create_durable(&draft_path(spool))?);
        let flow = Flow::new(Registry::new(), Timeline::default(), window);
        let least_bytes = max_bytes.map_or(LEAST_BYTES, |bytes| LEAST_BYTES.min(bytes / 4));
        Ok((
            Self { least_bytes, due_bytes: least_bytes },
            Engine::new(spool, flow, Vec::new(), 0, true),
        ))
    }

    pub fn is_due(&self, engine: &Engine) -> bool {
        let read = |source: &Source| Some(source.reader.as_ref()?.position() - source.position);
        let finished = engine.sources.iter().filter(|it| it.is_done() && it.reader.is_some());
        engine.sources.iter().filter_map(read).sum::<u64>() >= self.due_bytes
            || finished.filter(|it| it.fault().is_none()).count() >= MOST_FINISHED_FILES
    }

    /// Makes one and deletes what it holds, unless someone is reading the spool.
    pub fn make(&mut self, engine: &mut Engine) {
        let lock = File::options().write(true).open(engine.spool.join(READERS_LOCK));
        let tried = lock.as_ref().map(File::try_lock);
        if matches!(tried, Ok(Err(std::fs::TryLockError::WouldBlock))) || !self.save(engine) {
            return;
        }
        for source in &mut engine.sources {
            let position = source.position;
            source.reader.iter_mut().for_each(|reader| _ = reader.remove_before(position));
        }
        // A new file may take the name of one that is gone.
        if engine.remove_finished_files() {
            self.save(engine);
        }
    }

    fn save(&mut self, engine: &mut Engine) -> bool {
        let Engine { flow: Flow { registry, timeline, windows, .. }, sources, files, .. } = engine;
        let Some(window) = windows.first_mut().filter(|it| it.fault.is_none()) else {
            return false;
        };
        for source in sources.iter_mut() {
            source.position = source.reader.as_ref().map_or(source.position, |it| it.position());
        }
        let saved = (&*registry, &*timeline, &window.state, &*sources, *files);
        let Ok(bytes) = postcard::to_stdvec(&saved) else { return false };
        self.due_bytes = self.least_bytes.max(BYTES_FOR_EACH_SAVED * bytes.len() as u64);
        window.fault = window.draft.checkpoint(&bytes).err();
        window.fault.is_none()
    }
}

/// Keeps the run, if it goes on, from changing its draft and deleting segments.
pub(crate) fn hold(spool: &Path) -> Option<File> {
    File::open(spool.join(READERS_LOCK)).ok().filter(|lock| lock.lock_shared().is_ok())
}

/// An engine that goes on from the spool's last checkpoint, or from its start, into `destination`.
/// `None` if the draft was whole, and has been copied there.
pub(crate) fn resume(spool: &Path, destination: &Path) -> Result<Option<Engine>, Error> {
    let (draft, saved) = match Draft::resume(&draft_path(spool), destination)? {
        Resumed::Whole => return Ok(None),
        Resumed::Empty(draft) => (draft, None),
        Resumed::Checkpoint(draft, bytes) => {
            let why = "another release of gputally wrote it; make the profile with that release";
            let saved = postcard::from_bytes::<Saved>(&bytes);
            (draft, Some(saved.map_err(|_| Fault::NoSpool(why.into()).at(spool))?))
        }
    };
    let max_bytes = gputally_spool::Settings::load(spool).ok().and_then(|it| it.max_bytes);
    let fresh =
        || (Registry::new(), Timeline::default(), WindowState::new(max_bytes), Vec::new(), 0);
    let (registry, timeline, state, sources, files) = saved.unwrap_or_else(fresh);
    let flow = Flow::new(registry, timeline, Window::new(state, draft));
    Ok(Some(Engine::new(spool, flow, sources, files, false)))
}
