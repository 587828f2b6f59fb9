//! Records a list's samples in a session of AMD's driver.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk;
use gputally_core::backend::{Readings, Recorder};
use gputally_core::{Error, Hardware, ListKind, PassPlan, Result, SampleType, Settings};

use super::request::Request;
use super::{Amd, ffi};
use crate::backend::Source;
use crate::driver::failed;

/// The hardware events of one pass.
pub(crate) struct AmdPass {
    amd: Arc<Amd>,
    request: Request,
}

impl AmdPass {
    pub fn new(
        amd: &Arc<Amd>,
        hardware: &Hardware,
        pass: &PassPlan,
        sample_type: SampleType,
        settings: &Settings,
    ) -> Result<Self> {
        Ok(Self {
            request: Request::new(amd, hardware, pass, sample_type, settings)?,
            amd: Arc::clone(amd),
        })
    }

    /// Records a sample that is never submitted, to see whether the driver refuses it.
    pub fn try_out(self) -> Result<()> {
        let amd = Arc::clone(&self.amd);
        amd.driver.with_commands(|commands| {
            let mut recorder = AmdRecorder::begin(Arc::new(self), commands)?;
            let sampled = recorder.begin_span().and_then(|()| recorder.end_span());
            let ended = recorder.end();
            recorder.own.never_submitted.store(true, Relaxed);
            sampled.and(ended)
        })
    }
}

impl Source for AmdPass {
    fn begin_list(
        self: Arc<Self>,
        commands: vk::CommandBuffer,
        _: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(AmdRecorder::begin(self, commands)?))
    }
}

/// A `VkGpaSessionAMD`.
struct Session {
    amd: Arc<Amd>,
    handle: ffi::Session,
    /// For a copy, the secondary list's session.
    source: Option<Arc<Session>>,
    ended: AtomicBool,
    never_submitted: AtomicBool,
}

impl Session {
    fn create(amd: &Arc<Amd>, source: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            handle: amd.create_session(source.map_or(0, |source| source.handle))?,
            amd: Arc::clone(amd),
            source: source.cloned(),
            ended: source.is_some().into(),
            never_submitted: false.into(),
        }))
    }

    fn is_ready(&self) -> Result<bool> {
        // SAFETY: the session has ended.
        match unsafe { (self.amd.functions.status)(self.amd.driver.device.handle(), self.handle) } {
            vk::Result::SUCCESS => Ok(true),
            vk::Result::NOT_READY => Ok(false),
            result => Err(failed("vkGetGpaSessionStatusAMD")(result)),
        }
    }

    /// The session is ready.
    fn result(&self, sample: u32) -> Result<Vec<u8>> {
        let fetch = |size: &mut usize, data| {
            // SAFETY: `data` is null, or has room for `size` bytes.
            unsafe {
                (self.amd.functions.results)(
                    self.amd.driver.device.handle(),
                    self.handle,
                    sample,
                    size,
                    data,
                )
            }
            .result()
            .map_err(failed("vkGetGpaSessionResultsAMD"))
        };
        let mut size = 0;
        fetch(&mut size, std::ptr::null_mut())?;
        let mut bytes = vec![0; size];
        fetch(&mut size, bytes.as_mut_ptr())?;
        bytes.truncate(size);
        Ok(bytes)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if *self.never_submitted.get_mut() || (*self.ended.get_mut() && self.is_ready() == Ok(true))
        {
            // SAFETY: its work has finished, or will never start.
            return unsafe { self.amd.destroy_session(self.handle) };
        }
        self.amd.abandoned.lock().push(self.handle);
        // A copy that is pending still reads its source.
        self.source.iter().for_each(|source| source.ended.store(false, Relaxed));
    }
}

struct AmdRecorder {
    pass: Arc<AmdPass>,
    commands: vk::CommandBuffer,
    own: Arc<Session>,
    /// Each span's session, and the driver's id for it there.
    spans: Vec<(Arc<Session>, u32)>,
}

impl AmdRecorder {
    fn begin(pass: Arc<AmdPass>, commands: vk::CommandBuffer) -> Result<Self> {
        let own = Session::create(&pass.amd, None)?;
        // SAFETY: the list is being recorded, and the session is new.
        let begun = unsafe { (pass.amd.functions.begin_session)(commands, own.handle) };
        begun.result().map_err(failed("vkCmdBeginGpaSessionAMD"))?;
        Ok(Self { pass, commands, own, spans: Vec::new() })
    }
}

impl Recorder for AmdRecorder {
    fn begin_span(&mut self) -> Result<()> {
        let (info, mut id) = (self.pass.request.begin_info(), 0);
        // SAFETY: the session is open on this list, and the pass keeps what `info` points to.
        let begun = unsafe {
            (self.pass.amd.functions.begin_sample)(self.commands, self.own.handle, &info, &mut id)
        };
        begun.result().map_err(failed("vkCmdBeginGpaSampleAMD"))?;
        self.spans.push((Arc::clone(&self.own), id));
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        let (_, id) = self.spans.last().ok_or(Error::SampleNotStarted)?;
        // SAFETY: that sample is open on this list.
        unsafe { (self.pass.amd.functions.end_sample)(self.commands, self.own.handle, *id) };
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        // SAFETY: the session is open on this list, with no sample open.
        let ended =
            unsafe { (self.pass.amd.functions.end_session)(self.commands, self.own.handle) };
        ended.result().map_err(failed("vkCmdEndGpaSessionAMD"))?;
        self.own.ended.store(true, Relaxed);
        Ok(())
    }

    fn copy_spans(&mut self, secondary: &mut dyn Any) -> Result<()> {
        let foreign = Error::WrongList("the secondary list is of another pass");
        let secondary = secondary.downcast_mut::<Self>().ok_or(foreign)?;
        let copy = Session::create(&self.pass.amd, Some(&secondary.own))?;
        // SAFETY: the list is being recorded, and has just executed the secondary one.
        unsafe { (self.pass.amd.functions.copy)(self.commands, copy.handle) };
        self.spans.extend(secondary.spans.iter().map(|(_, id)| (Arc::clone(&copy), *id)));
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        let runs = self.spans.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(a, b));
        for session in [&self.own].into_iter().chain(runs.map(|run| &run[0].0)) {
            if !session.is_ready()? {
                return Ok(None);
            }
        }
        let mut readings = Readings::default();
        for (session, id) in &self.spans {
            self.pass.request.decode(&self.pass.amd, session.result(*id)?, &mut readings)?;
        }
        Ok(Some(readings))
    }
}
