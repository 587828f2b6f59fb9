//! Reads a hooked call's arguments, and tells the tracer what the program is doing.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use super::table::{Role, Sizes, UPLOAD_BUFFER, UPLOAD_IMAGE};
use super::{PLACE, Place, as_probe, imports, stand_in, within};
use crate::opengl::record::{self, Command, Meter, Thread, Vertices};

const SOURCES_OF_GROUPS: [u32; 2] = [0x8249, 0x824A];
const COMPILE_AND_EXECUTE: u32 = 0x1301;
const QUERY_RESULT: u32 = 0x8866;
const WRITE_ONLY: u32 = 0x88B9;
const MAP_READ_BIT: u32 = 1;

/// A call that the program is making.
pub struct Call<'a> {
    /// Its first arguments. An argument's upper half may hold anything, if it has only 32 bits.
    pub words: [usize; 11],
    /// Makes it.
    pub forward: &'a dyn Fn() -> usize,
}

impl Call<'_> {
    /// # Safety
    /// The arguments must be valid for a function of this role.
    pub unsafe fn make(self, role: Role) -> usize {
        if role == Role::GetProcAddress && self.words[0] != 0 {
            // SAFETY: by the contract.
            return stand_in(unsafe { CStr::from_ptr(self.pointer(0)) }, self.pass_on());
        }
        match PLACE.get() {
            Place::Overlay if role == Role::Swap => return self.pass_on(),
            Place::Program | Place::Overlay if record::is_wanted() => {}
            _ => return (self.forward)(),
        }
        as_probe(|| match self.manage_contexts(role) {
            Some(result) => result,
            None => match Thread::current() {
                // SAFETY: by the contract.
                Some(thread) => unsafe { self.trace(role, &thread) },
                None => self.pass_on(),
            },
        })
    }

    fn pass_on(&self) -> usize {
        within(Place::Driver, self.forward)
    }

    fn unsigned(&self, place: usize) -> u32 {
        self.words[place] as u32
    }

    fn signed(&self, place: usize) -> i32 {
        self.words[place] as i32
    }

    fn pointer<T>(&self, place: usize) -> *const T {
        ptr::with_exposed_provenance(self.words[place])
    }

    /// # Safety
    /// The second argument must be null, or point to as many items as the first says.
    unsafe fn array<T>(&self, count: usize, items: usize) -> &[T] {
        match usize::try_from(self.signed(count)) {
            // SAFETY: by the contract.
            Ok(count) if self.words[items] != 0 => unsafe {
                slice::from_raw_parts(self.pointer(items), count)
            },
            _ => &[],
        }
    }

    /// # Safety
    /// The argument after `length` must be null, or text of that length, or else end with a NUL.
    unsafe fn text(&self, length: usize) -> Cow<'_, str> {
        let start = length + 1;
        // SAFETY: by the contract.
        String::from_utf8_lossy(unsafe {
            match self.signed(length) {
                ..0 if self.words[start] != 0 => CStr::from_ptr(self.pointer(start)).to_bytes(),
                _ => self.array(length, start),
            }
        })
    }

    /// The same, where a length of 0 says that the text ends with a NUL.
    unsafe fn old_text(&self, length: usize) -> Cow<'_, str> {
        let mut words = self.words;
        words[length] = if self.signed(length) == 0 { usize::MAX } else { words[length] };
        let call = Call { words, ..*self };
        // SAFETY: by the contract.
        unsafe { call.text(length) }.into_owned().into()
    }

    /// `None` if the call is not about contexts. After one that fails, nothing is asked of EGL,
    /// which would forget the error.
    fn manage_contexts(&self, role: Role) -> Option<usize> {
        let switch = |context| {
            record::before_leaving(context);
            let result = self.pass_on();
            if result as u32 != 0 {
                record::made_current(self.words[0], context);
                imports::catch_up();
            }
            result
        };
        Some(match role {
            Role::MakeCurrent(place) => switch(self.words[place]),
            Role::ReleaseThread => switch(0),
            Role::CreateContext(place) => {
                let context = self.pass_on();
                record::created(context, self.words[place]);
                context
            }
            Role::DestroyContext => {
                record::destroying(self.words[1]);
                self.pass_on()
            }
            Role::CloseDisplay => {
                record::closing(self.words[0]);
                self.pass_on()
            }
            _ => return None,
        })
    }

    /// # Safety
    /// As for [`Self::make`].
    unsafe fn trace(&self, role: Role, thread: &Thread) -> usize {
        let call = || self.pass_on();
        let work = |command| thread.work(command, call);
        let before = |note: &dyn Fn(&mut Meter)| {
            thread.meter(note);
            call()
        };
        let after = |note: &dyn Fn(&mut Meter, usize)| {
            let result = call();
            thread.meter(|meter| note(meter, result));
            result
        };
        let load = |note: &dyn Fn(&mut Meter, usize)| thread.load(call, note);
        let [first, second, third] = [0, 1, 2].map(|place| self.unsigned(place));
        // SAFETY: the texts and arrays are where a function of this role has them.
        unsafe {
            match role {
                Role::Draw(sizes) => work(Command::Draw(sizes.and_then(|it| self.vertices(it)))),
                Role::DrawOther => work(Command::DrawOther),
                Role::CallList => work(Command::List),
                Role::Dispatch(is_direct) => {
                    work(Command::Dispatch(is_direct.then_some([first, second, third])))
                }
                Role::Transfer(name) => work(Command::Transfer(name)),
                Role::MakeImage(place)
                    if self.words[place] != 0 || thread.has_pixel_buffer(false) =>
                {
                    work(Command::Transfer(UPLOAD_IMAGE))
                }
                Role::MakeBuffer if self.words[2] != 0 => work(Command::Transfer(UPLOAD_BUFFER)),
                Role::MakeImage(_) | Role::MakeBuffer => thread.allocate(call),
                Role::ReadImage if thread.has_pixel_buffer(true) => {
                    work(Command::Transfer("copy image to buffer"))
                }
                Role::Begin => thread.begin_vertices(call),
                Role::End => thread.end_vertices(call),
                Role::NewList => before(&|meter| meter.begin_list(second == COMPILE_AND_EXECUTE)),
                Role::EndList => before(&|meter| meter.end_list()),
                Role::PushGroup if SOURCES_OF_GROUPS.contains(&first) => {
                    before(&|meter| meter.push_group(&self.text(2)))
                }
                Role::PushMarker => before(&|meter| meter.push_group(&self.old_text(0))),
                Role::PopGroup => before(&|meter| meter.pop_group()),
                Role::Label => before(&|meter| meter.label(first, second, &self.text(2))),
                Role::OldLabel => before(&|meter| meter.label(first, second, &self.old_text(2))),
                Role::UseProgram => before(&|meter| meter.use_program(first)),
                Role::BindPipeline => before(&|meter| meter.binding().bind_pipeline(first)),
                Role::UseStages => {
                    before(&|meter| meter.binding().use_stages(first, second, third))
                }
                Role::CreateObject => after(&|meter, name| meter.objects().forget(name as u32)),
                Role::Compile => load(&|_, _| ()),
                Role::Link => load(&|meter, _| meter.linked(first)),
                Role::CreateLinked => load(&|meter, program| {
                    let parts = self.array::<*const c_char>(1, 2).iter().filter(|it| !it.is_null());
                    let source = parts.flat_map(|&part| CStr::from_ptr(part).to_bytes()).copied();
                    meter.objects().created(program as u32, first, source.collect());
                }),
                Role::ProgramBinary => {
                    load(&|meter, _| meter.objects().loaded(first, self.array(3, 2)))
                }
                Role::ShaderBinary => {
                    load(&|meter, _| meter.objects().set_code(self.array(0, 1), self.array(4, 3)))
                }
                Role::BeginQuery(place) => {
                    before(&|meter| meter.program_begins_query(first, self.unsigned(place)))
                }
                Role::NameQuery => before(&|meter| meter.yield_queries(&[first])),
                Role::DeleteQueries => before(&|meter| meter.yield_queries(self.array(0, 1))),
                Role::Wait | Role::ReadImage => thread.wait(call),
                Role::ReadQuery if second == QUERY_RESULT => thread.wait(call),
                Role::ReadQuery | Role::Poll => after(&|meter, _| meter.collect_aside()),
                Role::Map(place, is_bits) if reads(self.unsigned(place), is_bits) => {
                    thread.wait(call)
                }
                Role::Swap => {
                    imports::catch_up();
                    thread.swap(self.words[1], || within(Place::Overlay, self.forward))
                }
                Role::EndFrame => thread.swap(0, call),
                _ => call(),
            }
        }
    }

    fn vertices(&self, sizes: Sizes) -> Option<Vertices> {
        let size = |place| u64::try_from(self.signed(place)).ok();
        Some(Vertices {
            mode: self.unsigned(0),
            count: size(sizes.vertices)?,
            instances: sizes.instances.map_or(Some(1), size)?,
            is_indexed: sizes.is_indexed,
        })
    }
}

fn reads(access: u32, is_bits: bool) -> bool {
    if is_bits { access & MAP_READ_BIT != 0 } else { access != WRITE_ONLY }
}
