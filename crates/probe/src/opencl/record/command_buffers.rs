//! The command buffers of `cl_khr_command_buffer`. A command in one has no event, and the buffer's
//! own event need not span its commands, so they are counted and not timed.

use std::sync::{Arc, Once};

use gputally_opencl::cl::{self, Handle, Object};
use gputally_spool::{CallKind, Issued, Member, Notice, Record, Unavailable};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Command, Device, Tracer};

pub struct CommandBuffers {
    all: Mutex<FxHashMap<Handle, CommandBuffer>>,
    explained: Once,
    missed: Once,
}

impl Default for CommandBuffers {
    fn default() -> Self {
        Self { all: Mutex::default(), explained: Once::new(), missed: Once::new() }
    }
}

struct CommandBuffer {
    /// Its first queue, and that one's device.
    queue: u32,
    device: Arc<Device>,
    members: Vec<Member>,
    references: u64,
}

impl CommandBuffers {
    pub fn created(&self, tracer: &Tracer, buffer: Handle, queue: Object<cl::Queue>) {
        if let Some((lane, device)) = tracer.queue(queue) {
            let new =
                CommandBuffer { queue: lane.queue, device, members: Vec::new(), references: 1 };
            self.all.lock().insert(buffer, new);
        }
    }

    pub fn change_references(&self, buffer: Handle, by: i64) {
        let mut all = self.all.lock();
        let Some(CommandBuffer { references, .. }) = all.get_mut(&buffer) else { return };
        *references = references.saturating_add_signed(by);
        if *references == 0 {
            all.remove(&buffer);
        }
    }

    /// Notes a command even while the gate is closed, since the buffer may run in a later window.
    pub fn add(
        &self,
        tracer: &Tracer,
        buffer: Handle,
        queue: Option<Object<cl::Queue>>,
        command: Command,
    ) {
        let named = queue.and_then(|queue| tracer.queue(queue)).map(|(_, device)| device);
        let first = || self.all.lock().get(&buffer).map(|it| it.device.clone());
        let Some(device) = named.or_else(first) else { return };
        let member = Member { stack: tracer.recorder.site(), ..tracer.member(&device, command) };
        self.all.lock().entry(buffer).and_modify(|it| it.members.push(member));
    }

    /// `queue` is the one that the call named, in place of the buffer's own.
    pub fn enqueued(
        &self,
        tracer: &Tracer,
        buffer: Handle,
        queue: Option<Object<cl::Queue>>,
        (start_ns, driver_ns): (u64, u64),
    ) {
        let recorder = tracer.recorder;
        let named = queue.and_then(|queue| tracer.queue(queue)).map(|(lane, _)| lane.queue);
        let all = self.all.lock();
        let Some(CommandBuffer { queue, device, members, .. }) = all.get(&buffer) else {
            let way = "a command buffer that another extension made";
            return self.missed.call_once(|| tracer.untraced(start_ns, way));
        };
        self.explained.call_once(|| {
            recorder.notice(Notice::new(
                "kernels and copies in OpenCL command buffers are counted and not timed",
                "to time them, enqueue them one by one",
            ));
            let reason = "OpenCL gives no times for the commands in a command buffer".into();
            let (device, metric) = (device.id, "time_ns".into());
            recorder.send(Record::Unavailable(Unavailable { device, metric, reason }));
        });
        let (issued, queue) = (Issued::Bundle(recorder.bundle(members)), named.unwrap_or(*queue));
        drop(all);
        recorder
            .call(recorder.enter(start_ns).finish(CallKind::Untimed { issued, queue }, driver_ns));
    }
}
