//! The process's stacks, each interned as its caller's stack and one more frame.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use gputally_spool::{Code, Frame, Module, ModuleId, Notice, Record, StackId};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

/// Ids of stacks are below this. A large model has about a fifth as many frames.
pub const MAX_FRAMES: u32 = (1 << 20) - 1;

/// Places in the code, which hold their names.
const MAX_CODES: usize = 1 << 18;

static TREE: LazyLock<Mutex<Tree>> = LazyLock::new(Mutex::default);

/// How many records the tree has to declare.
static RECORDS: AtomicUsize = AtomicUsize::new(0);

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeId(u32);

#[derive(Default)]
pub struct Tree {
    modules: Vec<Module>,
    codes: Vec<Code>,
    code_ids: FxHashMap<Code, CodeId>,
    frames: Vec<(Option<StackId>, CodeId)>,
    frame_ids: FxHashMap<(Option<StackId>, CodeId), StackId>,
    notices: Vec<Notice>,
}

/// No other lock is taken while this one is held, but the spool's.
pub fn lock() -> MutexGuard<'static, Tree> {
    TREE.lock()
}

impl Tree {
    /// `module.id` is ignored.
    pub fn module(&mut self, mut module: Module) -> ModuleId {
        for known in &self.modules {
            module.id = known.id;
            if *known == module {
                return known.id;
            }
        }
        let id = ModuleId(self.modules.len() as u32);
        self.modules.push(Module { id, ..module });
        RECORDS.fetch_add(1, Ordering::Relaxed);
        id
    }

    /// `None` once the tree is full.
    pub fn code(&mut self, code: Code) -> Option<CodeId> {
        if let Some(&id) = self.code_ids.get(&code) {
            return Some(id);
        }
        if self.codes.len() >= MAX_CODES {
            return self.full();
        }
        let id = CodeId(self.codes.len() as u32);
        self.codes.push(code.clone());
        self.code_ids.insert(code, id);
        Some(id)
    }

    /// The stack of `code` called from `caller`; `None` once the tree is full.
    pub fn frame(&mut self, caller: Option<StackId>, code: CodeId) -> Option<StackId> {
        if let Some(id) = self.known_frame(caller, code) {
            return Some(id);
        }
        let id = StackId(self.frames.len() as u32);
        if id.0 >= MAX_FRAMES {
            return self.full();
        }
        self.frames.push((caller, code));
        self.frame_ids.insert((caller, code), id);
        RECORDS.fetch_add(1, Ordering::Relaxed);
        Some(id)
    }

    pub fn known_frame(&self, caller: Option<StackId>, code: CodeId) -> Option<StackId> {
        self.frame_ids.get(&(caller, code)).copied()
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// A stack's frames, innermost first.
    pub fn codes_of(&self, stack: Option<StackId>) -> impl Iterator<Item = CodeId> {
        let frame = |id: Option<StackId>| Some(self.frames[id?.0 as usize]);
        std::iter::successors(frame(stack), move |&(caller, _)| frame(caller)).map(|it| it.1)
    }

    /// Each notice is given once.
    pub fn notice(&mut self, notice: Notice) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
            RECORDS.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn full<T>(&mut self) -> Option<T> {
        self.notice(Notice::without_fix(
            "some launches have no source line: the program has more distinct stacks than are kept",
        ));
        None
    }
}

/// How much of the tree one spool file holds.
#[derive(Default)]
pub struct Declared {
    records: AtomicUsize,
    /// Modules, frames and notices.
    each: Mutex<[usize; 3]>,
}

impl Declared {
    #[inline(always)]
    pub fn is_behind(&self) -> bool {
        self.records.load(Ordering::Acquire) != RECORDS.load(Ordering::Relaxed)
    }

    /// Sends what the file lacks.
    #[cold]
    pub fn catch_up(&self, mut send: impl FnMut(Record)) {
        let mut each = self.each.lock();
        let (tree, [modules, frames, notices]) = (lock(), *each);
        for module in &tree.modules[modules..] {
            send(Record::Module(Box::new(module.clone())));
        }
        for (id, &(caller, code)) in tree.frames.iter().enumerate().skip(frames) {
            let code = tree.codes[code.0 as usize].clone();
            send(Record::Frame(Box::new(Frame { id: StackId(id as u32), caller, code })));
        }
        tree.notices[notices..].iter().cloned().map(Record::Notice).for_each(send);
        *each = [tree.modules.len(), tree.frames.len(), tree.notices.len()];
        self.records.store(each.iter().sum(), Ordering::Release);
    }
}
