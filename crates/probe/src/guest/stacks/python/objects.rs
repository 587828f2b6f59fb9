//! Reads a running code object: its file, its name and an instruction's line. They never change.

use std::{ptr, slice};

use gputally_spool::Code;

use super::super::peek;
use super::layout::Layout;
use super::lines;

/// Characters of a name or a path.
const MAX_TEXT: usize = 4096;

/// The place that a frame is at; `None` for the interpreter's own frames, which it hides too.
///
/// # Safety
/// The frame must be on this thread's chain, and `code` its code object.
pub unsafe fn place(layout: &Layout, frame: usize, code: usize) -> Option<Code> {
    // SAFETY: the frame keeps its code alive, and the code its strings and its table.
    unsafe {
        let offset = instruction_offset(layout, frame, code)?;
        let first_line: i32 = peek(code + layout.code.first_line);
        let table = bytes(layout, peek(code + layout.code.line_table));
        let name = text(layout, peek(code + layout.code.name));
        Some(Code::Source {
            file: text(layout, peek(code + layout.code.file)),
            function: name.rsplit("<locals>.").next().unwrap_or_default().into(),
            line: lines::line_at(layout.minor, table, first_line, offset),
            first_line: u32::try_from(first_line).ok(),
        })
    }
}

/// In bytes; `None` if the frame has not begun.
unsafe fn instruction_offset(layout: &Layout, frame: usize, code: usize) -> Option<usize> {
    let at = frame + layout.frame.instruction;
    // SAFETY: as for `place`. An array of copies that another thread outgrows is freed only once
    // threads are quiet, which this one may be: so it is read, and trusted only if still in use.
    unsafe {
        if layout.minor <= 10 {
            let index = usize::try_from(peek::<i32>(at)).ok()?;
            return Some(if layout.minor == 9 { index } else { 2 * index });
        }
        let mut bytecode = code + layout.code.bytecode;
        if let Some((index, copies)) = layout.bytecode_copies {
            let index = peek::<u32>(frame + index) as usize;
            let mut array = 0;
            while index > 0 && array != peek::<usize>(code + copies) {
                array = peek(code + copies);
                bytecode = peek(array + 8 + 8 * index);
            }
        }
        let first = 2 * peek::<u32>(code + layout.code.first_traceable) as usize;
        peek::<usize>(at).checked_sub(bytecode).filter(|&offset| offset >= first)
    }
}

unsafe fn bytes<'a>(layout: &Layout, object: usize) -> &'a [u8] {
    let object = object + layout.extra_header;
    // SAFETY: the caller gives a live `bytes`.
    unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(object + 32), peek(object + 16)) }
}

unsafe fn text(layout: &Layout, object: usize) -> String {
    // SAFETY: the caller gives a live `str`.
    unsafe {
        let length = peek::<usize>(object + layout.extra_header + 16).min(MAX_TEXT);
        let state = peek::<u32>(object + layout.extra_header + 32) >> layout.string_kind_bit;
        let (width, compact, ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
        let data = match (compact, ascii) {
            (true, true) => object + layout.string_headers.0,
            (true, false) => object + layout.string_headers.1,
            (false, _) => peek(object + layout.string_headers.1),
        };
        let point = |place: usize| match width {
            1 => peek::<u8>(data + place).into(),
            2 => peek::<u16>(data + 2 * place).into(),
            4 => peek::<u32>(data + 4 * place),
            _ => u32::MAX,
        };
        (0..length).map(|it| char::from_u32(point(it)).unwrap_or('\u{fffd}')).collect()
    }
}
