//! The stacks of all the files of a spool, each held once, and named only when a profile is written.

mod binary;
mod names;
mod origin;

use std::sync::{Mutex, PoisonError};

use gputally_profile::{Frame, Frames, Origin};
use gputally_spool::{self as spool, Code, Module, ModuleId, StackId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// Gives each file's stacks a place that holds for the whole run.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stacks {
    modules: Vec<Module>,
    module_places: FxHashMap<(usize, ModuleId), ModuleId>,
    /// A native one's module is a place in `modules`.
    code_places: FxHashMap<Code, usize>,
    /// The caller's stack, and the code.
    stacks: Vec<(Option<usize>, usize)>,
    stack_places: FxHashMap<(Option<usize>, usize), usize>,
    places: FxHashMap<(usize, StackId), usize>,
    /// The frames at each native code that has been looked up, outermost first.
    #[serde(skip)]
    symbolised: Mutex<FxHashMap<usize, Vec<Frame>>>,
}

impl Stacks {
    pub fn add_module(&mut self, file: usize, module: Module) {
        let (id, module) = (module.id, Module { id: ModuleId(0), ..module });
        let place = self.modules.iter().position(|known| *known == module).unwrap_or_else(|| {
            self.modules.push(module);
            self.modules.len() - 1
        });
        self.module_places.insert((file, id), ModuleId(place as u32));
    }

    /// A frame whose caller or module was never declared is left out, and so has no place.
    pub fn add_frame(&mut self, file: usize, frame: spool::Frame) {
        let spool::Frame { id, caller, mut code } = frame;
        let caller = caller.map(|caller| self.place(file, caller));
        if caller == Some(None) {
            return;
        }
        if let Code::Native { module, .. } = &mut code {
            let Some(&place) = self.module_places.get(&(file, *module)) else { return };
            *module = place;
        }
        let next_code = self.code_places.len();
        let stack = (caller.flatten(), *self.code_places.entry(code).or_insert(next_code));
        let place = *self.stack_places.entry(stack).or_insert_with(|| {
            self.stacks.push(stack);
            self.stacks.len() - 1
        });
        self.places.insert((file, id), place);
    }

    /// Forgets the ids of a file that has ended, since a server may start processes without end.
    pub fn forget(&mut self, file: usize) {
        self.module_places.retain(|(of, _), _| *of != file);
        self.places.retain(|(of, _), _| *of != file);
    }

    /// The place of a stack that the file has declared.
    pub fn place(&self, file: usize, id: StackId) -> Option<usize> {
        self.places.get(&(file, id)).copied()
    }

    /// The stacks, at the same places, with their functions, files and lines.
    pub fn frames(&self) -> Frames {
        let mut codes: Vec<_> = self.code_places.iter().collect();
        codes.sort_unstable_by_key(|it| it.1);
        let codes: Vec<&Code> = codes.into_iter().map(|it| it.0).collect();
        let mut symbolised = self.symbolised.lock().unwrap_or_else(PoisonError::into_inner);
        self.symbolise(&codes, &mut symbolised);

        // The function in which nvcc wraps a launch is known by the stub that it calls.
        let calls_stub = |&(caller, code): &(Option<usize>, usize)| {
            let (callee, caller) = (symbolised.get(&code)?.first()?, self.stacks[caller?].1);
            origin::is_wrapper_of(symbolised.get(&caller)?.last()?, callee).then_some(caller)
        };
        let wrappers: FxHashSet<usize> = self.stacks.iter().filter_map(calls_stub).collect();
        let frames_of = |code: usize, in_command: bool| match codes[code] {
            Code::Native { .. } => {
                origin::with_wrappers_marked(symbolised[&code].clone(), wrappers.contains(&code))
            }
            Code::Source { file, function, line, first_line } => vec![Frame {
                origin: if in_command { Origin::User } else { origin::of_source(file) },
                function: Some(function.as_str().into()),
                file: Some(file.as_str().into()),
                line: *line,
                first_line: *first_line,
                ..Frame::default()
            }],
            Code::Backward => vec![Frame { origin: Origin::Backward, ..Frame::default() }],
        };

        let (mut table, mut in_commands) = (FrameTable::default(), Vec::new());
        for &(caller, code) in &self.stacks {
            // `python -c` and `exec` give their code one name, and only the first is outermost.
            let in_command = matches!(codes[code], Code::Source { file, .. } if file == "<string>")
                && caller.is_none_or(|caller| in_commands[caller]);
            in_commands.push(in_command);
            table.add(caller, (code, in_command), || frames_of(code, in_command));
        }
        table.frames
    }

    /// Looks up the native codes that are new, with one reading of each module.
    fn symbolise(&self, codes: &[&Code], known: &mut FxHashMap<usize, Vec<Frame>>) {
        let mut wanted = vec![Vec::new(); self.modules.len()];
        for (place, code) in codes.iter().enumerate().filter(|it| !known.contains_key(&it.0)) {
            if let Code::Native { module, address } = code {
                wanted[module.0 as usize].push((*address, place));
            }
        }
        for (module, mut wanted) in self.modules.iter().zip(wanted).filter(|it| !it.1.is_empty()) {
            wanted.sort_unstable();
            let (addresses, places): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
            known.extend(places.into_iter().zip(binary::frames_at(module, &addresses)));
        }
    }
}

/// A profile's frames being made, each held once.
#[derive(Default)]
struct FrameTable {
    frames: Frames,
    places: FxHashMap<(Frame, Option<usize>), usize>,
    /// A code's innermost frame, and whether that has no name.
    of_codes: FxHashMap<(usize, bool), (usize, bool)>,
    /// Each stack's caller and frame.
    stacks: Vec<(Option<usize>, usize)>,
}

impl FrameTable {
    /// `frames` gives the code's frames, outermost first, of which there is at least one.
    fn add(&mut self, caller: Option<usize>, code: (usize, bool), frames: impl Fn() -> Vec<Frame>) {
        let (frame, is_nameless) = *self.of_codes.entry(code).or_insert_with(|| {
            let (mut outer, mut is_nameless) = (None, false);
            for frame in frames() {
                is_nameless = frame.function.is_none() && frame.address.is_none();
                let known = self.places.entry((frame.clone(), outer));
                outer = Some(*known.or_insert_with(|| self.frames.add_frame(frame, outer)));
            }
            (outer.expect("a frame"), is_nameless)
        });
        // Nameless frames of one library, one after another, say no more than one.
        let repeated = caller.map(|it| self.stacks[it]).filter(|it| is_nameless && it.1 == frame);
        let (caller, frame) = repeated.unwrap_or((caller, frame));
        self.stacks.push((caller, frame));
        self.frames.add_stack(caller, frame);
    }
}
