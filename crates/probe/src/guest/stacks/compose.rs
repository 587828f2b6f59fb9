//! Makes one stack of a thread's native frames, its Python frames and its autograd link.

use gputally_spool::{Code, StackId};

use super::autograd::Link;
use super::loader::Role;
use super::native::NativeFrame;
use super::python::{self, PythonFrame};
use super::tree::{self, CodeId};

/// A frame of either kind.
#[derive(Clone, Copy)]
struct Step {
    /// `None` if the tree is full.
    code: Option<CodeId>,
    /// `None` for Python's.
    role: Option<Role>,
}

/// `native` is this thread's, innermost first.
pub fn stack(native: &[NativeFrame], link: Option<Link>) -> Option<StackId> {
    let python = python::interpreter().map(|python| python.frames(native)).unwrap_or_default();
    let mut steps = interleave(native, &python);
    let in_python = !python.is_empty() || link.is_some();
    let ours = steps.iter().take_while(|step| step.role == Some(Role::Driver)).count();
    steps.drain(..ours);
    steps.retain(|step| !(in_python && step.role == Some(Role::Runtime)));

    let mut tree = tree::lock();
    if let Some(link) = link {
        let engine = steps.iter().rposition(|step| step.role == Some(Role::Torch));
        let own_callers = steps.split_off(engine.map_or(0, |outermost| outermost + 1));
        let marker = Step { code: tree.code(Code::Backward), role: None };
        let frames = |stack| tree.codes_of(stack).map(|it| Step { code: Some(it), role: None });
        steps.extend(frames(link.forward).chain([marker]));
        if own_callers.iter().any(|step| step.role.is_none()) {
            steps.extend(own_callers);
        } else {
            steps.extend(frames(link.waiting));
        }
    }
    steps.iter().rev().try_fold(None, |caller, step| tree.frame(caller, step.code?).map(Some))?
}

/// Innermost first. Python's frames come just inside the native frame that runs them.
fn interleave(native: &[NativeFrame], python: &[PythonFrame]) -> Vec<Step> {
    let of_python = |frame: &PythonFrame| Step { code: frame.code, role: None };
    let mut steps = Vec::with_capacity(native.len() + python.len());
    let mut python = python.iter().peekable();
    for frame in native {
        while let Some(inner) = python.next_if(|inner| frame.extent.contains(&inner.anchor)) {
            steps.push(of_python(inner));
        }
        steps.push(Step { code: frame.code, role: Some(frame.role) });
    }
    steps.extend(python.map(of_python));
    steps
}
