//! What a context's draws and dispatches run, and what to call it: the program's labels, or else
//! hashes of the shaders, which are the same in every run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gputally_spool::Shader;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::driver::{Attached, Live};
use crate::guest::Recorder;

/// In pipeline order: each stage's type, its bit in a program pipeline, and its name.
const STAGES: [(u32, u32, &str); 8] = [
    (0x8B31, 0x01, "vert"),
    (0x8E88, 0x08, "tesc"),
    (0x8E87, 0x10, "tese"),
    (0x8DD9, 0x04, "geom"),
    (0x955A, 0x80, "task"),
    (0x9559, 0x40, "mesh"),
    (0x8B30, 0x02, "frag"),
    (0x91B9, 0x20, "comp"),
];
const TESSELLATION: usize = 2;
const GEOMETRY: usize = 3;
const COMPUTE: usize = 7;

/// By `KHR_debug` and by `EXT_debug_label`. Programs and shaders share their numbers.
const PROGRAMS_AND_SHADERS: [u32; 4] = [0x82E2, 0x82E1, 0x8B40, 0x8B48];
const PIPELINES: [u32; 2] = [0x82E4, 0x8A4F];

/// Past so many, a table of objects begins anew.
const MOST_OBJECTS: usize = 1 << 17;
const MOST_LABEL_CHARACTERS: usize = 256;

/// The programs and shaders of the contexts that share them.
#[derive(Default)]
pub struct Shared {
    objects: Mutex<FxHashMap<u32, Object>>,
    changes: AtomicU64,
}

#[derive(Default)]
struct Object {
    label: Option<Box<str>>,
    /// A shader's, if it was given as a binary.
    binary: Option<Code>,
    /// A program's.
    stages: Vec<Stage>,
    is_linked: bool,
    /// Whether it has been seen in use since it was linked. One that failed is never in use.
    is_confirmed: bool,
    /// What it is alone, once that is known.
    bound: Option<Bound>,
}

#[derive(Clone)]
struct Code {
    hash: u64,
    /// Empty unless shaders are kept.
    bytes: Arc<[u8]>,
    has_fixed_size: bool,
}

#[derive(Clone)]
struct Stage {
    /// Its place in [`STAGES`]. A program's own binary holds stages that are not known.
    order: Option<usize>,
    label: Option<Box<str>>,
    code: Code,
}

/// What a draw or a dispatch runs.
#[derive(Clone)]
pub struct Bound {
    pub name: Arc<str>,
    /// The recorder's key for it.
    pub key: u64,
    pub workgroup: Option<u32>,
    pub may_tessellate: bool,
    pub may_have_geometry: bool,
}

/// A change to the shared objects.
pub struct Objects<'a> {
    all: MutexGuard<'a, FxHashMap<u32, Object>>,
    keeps_code: bool,
}

impl Shared {
    pub fn change(&self, recorder: &Recorder) -> Objects<'_> {
        let all = self.objects.lock();
        self.changes.fetch_add(1, Relaxed);
        Objects { all, keeps_code: recorder.settings().keep_shaders }
    }
}

impl Objects<'_> {
    /// The number now stands for a new object.
    pub fn forget(&mut self, name: u32) {
        self.all.remove(&name);
    }

    pub fn set_code(&mut self, shaders: &[u32], binary: &[u8]) {
        let code = self.code(binary);
        shaders.iter().for_each(|&name| entry(&mut self.all, name).binary = Some(code.clone()));
    }

    pub fn linked(&mut self, program: u32, shaders: Vec<Attached>) {
        let stage = |Attached { name, sort, source }| {
            let object = self.all.get(&name);
            let binary = object.and_then(|it| it.binary.clone()).filter(|_| source.is_empty());
            Stage {
                order: STAGES.iter().position(|it| it.0 == sort),
                label: object.and_then(|it| it.label.clone()),
                code: binary.unwrap_or_else(|| self.code(&source)),
            }
        };
        let mut stages: Vec<_> = shaders.into_iter().map(stage).collect();
        stages.sort_by_key(|stage| (stage.order, stage.code.hash));
        let (object, is_linked) = (entry(&mut self.all, program), true);
        *object = Object { label: object.label.take(), stages, is_linked, ..Object::default() };
    }

    /// A program that was made straight from one shader's source.
    pub fn created(&mut self, program: u32, sort: u32, source: Vec<u8>) {
        self.forget(program);
        self.linked(program, vec![Attached { name: 0, sort, source }]);
    }

    /// A program that was given the driver's own binary.
    pub fn loaded(&mut self, program: u32, binary: &[u8]) {
        self.keeps_code = false;
        self.linked(program, vec![Attached { name: 0, sort: 0, source: binary.into() }]);
    }

    fn code(&self, bytes: &[u8]) -> Code {
        // FNV-1a. Profiles are compared by these names, so it must never change.
        let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
        let hash = bytes.iter().chain(&[0; 4]).fold(0xcbf2_9ce4_8422_2325, step);
        let has_fixed_size = !String::from_utf8_lossy(bytes).contains("local_size_variable");
        Code { hash, bytes: if self.keeps_code { bytes } else { &[] }.into(), has_fixed_size }
    }
}

fn entry<T: Default>(objects: &mut FxHashMap<u32, T>, name: u32) -> &mut T {
    if objects.len() >= MOST_OBJECTS {
        objects.clear();
    }
    objects.entry(name).or_default()
}

#[derive(Default)]
struct Pipeline {
    label: Option<Box<str>>,
    /// For each stage.
    programs: [u32; STAGES.len()],
}

/// The program or the program pipeline that one context uses.
#[derive(Default)]
pub struct Binding {
    /// `None` if the driver must be asked.
    program: Option<u32>,
    pipeline: u32,
    pipelines: FxHashMap<u32, Pipeline>,
    /// For draws and for dispatches, as of so many changes to the shared objects.
    known: [Option<(u64, Bound)>; 2],
}

impl Binding {
    pub fn use_program(&mut self, program: Option<u32>) {
        if self.program != program || program.is_none() {
            (self.program, self.known) = (program, Default::default());
        }
    }

    pub fn bind_pipeline(&mut self, pipeline: u32) {
        (self.pipeline, self.known) = (pipeline, Default::default());
    }

    pub fn use_stages(&mut self, pipeline: u32, bits: u32, program: u32) {
        let stages = entry(&mut self.pipelines, pipeline).programs.iter_mut().zip(STAGES);
        stages.filter(|(_, stage)| bits & stage.1 != 0).for_each(|(own, _)| *own = program);
        self.known = Default::default();
    }

    pub fn label(&mut self, mut objects: Objects, sort: u32, name: u32, text: &str) {
        let text: String = text.chars().take(MOST_LABEL_CHARACTERS).collect();
        let label = Some(text.into_boxed_str()).filter(|text| !text.is_empty());
        if PIPELINES.contains(&sort) {
            entry(&mut self.pipelines, name).label = label;
        } else if PROGRAMS_AND_SHADERS.contains(&sort) {
            let object = entry(&mut objects.all, name);
            (object.label, object.bound) = (label, None);
        }
    }

    #[inline]
    pub fn bound(&mut self, computes: bool, shared: &Shared, gl: Live, to: &Recorder) -> &Bound {
        let (changes, place) = (shared.changes.load(Relaxed), usize::from(computes));
        if self.known[place].as_ref().is_none_or(|(as_of, _)| *as_of != changes) {
            self.known[place] = Some((changes, self.find(computes, shared, gl, to)));
        }
        &self.known[place].as_ref().expect("it has just been found").1
    }

    fn find(&mut self, computes: bool, shared: &Shared, gl: Live, recorder: &Recorder) -> Bound {
        let mut objects = shared.objects.lock();
        let is_sure = |it: &u32| *it == 0 || objects.get(it).is_some_and(|it| it.is_confirmed);
        let program = self.program.filter(is_sure).unwrap_or_else(|| gl.current_program());
        self.program = Some(program);
        let pipeline = self.pipelines.get(&self.pipeline);
        match (objects.get_mut(&program).filter(|it| it.is_linked), pipeline) {
            (Some(Object { label, stages, is_confirmed, bound, .. }), _) => {
                *is_confirmed = true;
                let describe = || describe(label.as_deref(), stages, program, gl, recorder);
                bound.get_or_insert_with(describe).clone()
            }
            _ if program != 0 => describe(Some("unknown program"), &[], 0, gl, recorder),
            (_, None) => describe(Some("fixed function"), &[], 0, gl, recorder),
            (_, Some(Pipeline { label, programs })) => {
                let mut stages = Vec::new();
                for order in (0..STAGES.len()).filter(|&order| (order == COMPUTE) == computes) {
                    let Some(object) = objects.get(&programs[order]) else { continue };
                    let own =
                        object.stages.iter().filter(|it| it.order.is_none_or(|it| it == order));
                    let label = |stage: &Stage| object.label.clone().or(stage.label.clone());
                    stages.extend(own.map(|it| Stage { label: label(it), ..it.clone() }));
                }
                describe(label.as_deref(), &stages, programs[COMPUTE], gl, recorder)
            }
        }
    }
}

/// `program` is the one that has the compute shader, if there is one.
fn describe(label: Option<&str>, stages: &[Stage], program: u32, gl: Live, to: &Recorder) -> Bound {
    let sort = |stage: &Stage| stage.order.map_or("binary", |order| STAGES[order].2);
    let name = |stage: &Stage| match &stage.label {
        Some(label) => label.to_string(),
        None => format!("{} {:08x}", sort(stage), stage.code.hash >> 32),
    };
    let mut names: Vec<_> = stages.iter().map(name).collect();
    names.dedup();
    let name = label.map_or_else(|| names.join(" + "), String::from);
    let name = if name.is_empty() { "unknown program".into() } else { name };
    let shader = |stage: &Stage| Shader {
        stage: sort(stage).into(),
        entry: "main".into(),
        hash: stage.code.hash,
    };
    let shaders: Vec<_> = stages.iter().map(|it| (shader(it), &*it.code.bytes)).collect();
    let is_sized = |stage: &Stage| stage.order == Some(COMPUTE) && stage.code.has_fixed_size;
    let may_have = |order| {
        name == "unknown program" || stages.iter().any(|it| it.order.is_none_or(|it| it == order))
    };
    Bound {
        key: to.pipeline(&name, &shaders),
        workgroup: (!stages.is_empty() && stages.iter().all(is_sized))
            .then(|| gl.workgroup_of(program))
            .flatten(),
        may_tessellate: may_have(TESSELLATION),
        may_have_geometry: may_have(GEOMETRY),
        name: name.into(),
    }
}

impl Bound {
    /// What stands for the program of work that runs none.
    pub fn command(name: &str, recorder: &Recorder) -> Self {
        let (key, name) = (recorder.pipeline(name, &[]), name.into());
        Self { name, key, workgroup: None, may_tessellate: false, may_have_geometry: false }
    }
}
