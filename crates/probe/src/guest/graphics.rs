//! What the APIs that draw have in common: frames, labels, pipelines and shaders.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use gputally_spool::{
    BundleId, CallKind, Mark, MarkKind, Member, Notice, Pipeline, Record, ScopeId, Shader,
    UntimedStretch, now_ns,
};
use rustc_hash::FxHashSet;

use super::Recorder;
use super::labels::Counters;
use super::repeats::Repeats;

/// The most that `--keep-shaders` keeps of one shader, and of one process's.
const MOST_SHADER_BYTES: usize = 15 << 20;
const MOST_CODE_BYTES: usize = 64 << 20;
/// Past so many, the pipelines are forgotten, and declared anew when they are next seen.
const MOST_PIPELINES: usize = 1 << 18;

#[derive(Default)]
pub struct Declared {
    counters: Counters,
    pipelines: FxHashSet<u64>,
    shaders: FxHashSet<u64>,
    code_bytes: usize,
    repeats: Repeats,
}

impl Recorder {
    /// Makes the call that presents a frame, which ends when the call returns.
    pub fn present<T>(&self, call: impl FnOnce() -> T) -> T {
        self.around(CallKind::Display, call, |_| self.mark(MarkKind::Frame))
    }

    /// Says that a frame or a submission ends now.
    pub fn mark(&self, kind: MarkKind) {
        if self.gate().is_open() {
            self.event(Record::Mark(Mark { kind, at_ns: now_ns(), done_ns: None }));
        }
    }

    /// Says when the GPU was done with the untimed work that the host had issued by `at_ns`.
    pub fn mark_done(&self, at_ns: u64, done_ns: Option<u64>) {
        self.event(Record::Mark(Mark { kind: MarkKind::Submission, at_ns, done_ns }));
    }

    /// Says that so many untimed launches, issued by `at_ns`, took no longer than this.
    pub fn took(&self, at_ns: u64, launches: u64, duration_ns: u64) {
        self.event(Record::UntimedStretch(UntimedStretch { at_ns, launches, duration_ns }));
    }

    /// The bundle of these untimed launches, if they are worth one. Otherwise each needs a record.
    pub fn repeated(&self, members: &[Member]) -> Option<BundleId> {
        let is_worth_it = self.graphics.lock().repeats.admit(members);
        is_worth_it.then(|| self.bundle(members))
    }

    /// The [`scope`](Self::scope) of a debug label.
    pub fn label(&self, parent: Option<ScopeId>, text: &str) -> Option<ScopeId> {
        self.scope(parent, &self.label_name(text))
    }

    /// Labels that differ only by a counter share a name, unless `--range` names them.
    pub fn label_name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let has_number = text.bytes().any(|byte| byte.is_ascii_digit());
        if !has_number || self.settings().ranges.iter().any(|name| name == text) {
            return text.into();
        }
        self.graphics.lock().counters.remove_from(text, |record| self.send(record)).into()
    }

    /// Declares a pipeline if it is new, and gives the key for its rows' resources. Each shader
    /// comes with its code, which is sent only under `--keep-shaders`, and unless it is empty.
    pub fn pipeline(&self, name: &str, shaders: &[(Shader, &[u8])]) -> u64 {
        let mut hasher = rustc_hash::FxHasher::default();
        name.hash(&mut hasher);
        shaders.iter().for_each(|(shader, _)| shader.hash(&mut hasher));
        let (key, mut declared) = (hasher.finish(), self.graphics.lock());
        if declared.pipelines.len() >= MOST_PIPELINES {
            declared.pipelines.clear();
        }
        if declared.pipelines.insert(key) {
            shaders.iter().for_each(|(shader, code)| self.keep(shader.hash, code, &mut declared));
            let shaders = shaders.iter().map(|(shader, _)| shader.clone()).collect();
            self.send(Record::Pipeline(Box::new(Pipeline { key, name: name.into(), shaders })));
        }
        key
    }

    fn keep(&self, hash: u64, code: &[u8], declared: &mut Declared) {
        if !self.settings().keep_shaders || code.is_empty() || !declared.shaders.insert(hash) {
            return;
        }
        if code.len() > MOST_SHADER_BYTES || declared.code_bytes + code.len() > MOST_CODE_BYTES {
            return self.notice(Notice::without_fix(
                "some shaders were not kept: a profile holds 64 MiB of a process's, and 15 MiB of one",
            ));
        }
        declared.code_bytes += code.len();
        self.send(Record::ShaderCode(hash, code.into()));
    }
}
