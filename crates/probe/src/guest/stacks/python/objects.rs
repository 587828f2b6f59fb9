//! Reads a running code object: its file, its name and an instruction's line. They never change.

use gputally_spool::Code;

use super::layout::Layout;
use super::lines;

/// Characters of a name or a path.
const MAX_TEXT: usize = 4096;
/// Bytes of a table of lines.
const MAX_TABLE: usize = 1 << 24;

/// Where objects are read from.
pub trait Heap {
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()>;

    fn vector(&mut self, address: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    fn word_at(&mut self, base: usize, offset: usize) -> Option<usize> {
        let mut bytes = [0; 8];
        self.read(base.checked_add(offset)?, &mut bytes).map(|()| usize::from_ne_bytes(bytes))
    }

    fn int_at(&mut self, base: usize, offset: usize) -> Option<u32> {
        let mut bytes = [0; 4];
        self.read(base.checked_add(offset)?, &mut bytes).map(|()| u32::from_ne_bytes(bytes))
    }
}

/// The objects of a frame on this thread's chain, which are read in place.
pub struct OwnFrame(());

impl OwnFrame {
    /// # Safety
    /// It may be used only for [`place`], with such a frame and its code object. The frame keeps
    /// its code alive, and the code its strings and its table.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Heap for OwnFrame {
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()> {
        let from = std::ptr::with_exposed_provenance::<u8>(address);
        // SAFETY: the promise of `new`.
        unsafe { from.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
        Some(())
    }
}

/// The place that a frame is at; `None` for the interpreter's own frames, which it hides too.
pub fn place(
    heap: &mut impl Heap,
    layout: &Layout,
    frame: usize,
    code: usize,
    instruction: usize,
) -> Option<Code> {
    let offset = instruction_offset(heap, layout, frame, code, instruction)?;
    let first_line = heap.int_at(code, layout.code.first_line)? as i32;
    let [table, name, file] = [layout.code.line_table, layout.code.name, layout.code.file]
        .map(|field| heap.word_at(code, field));
    let table = bytes(heap, layout, table?)?;
    Some(Code::Source {
        file: text(heap, layout, file?)?,
        function: text(heap, layout, name?)?.rsplit("<locals>.").next().unwrap_or_default().into(),
        line: lines::line_at(layout.minor, &table, first_line, offset),
        first_line: u32::try_from(first_line).ok(),
    })
}

/// In bytes; `None` if the frame has not begun.
fn instruction_offset(
    heap: &mut impl Heap,
    layout: &Layout,
    frame: usize,
    code: usize,
    instruction: usize,
) -> Option<usize> {
    if layout.minor <= 10 {
        let index = usize::try_from(instruction as i32).ok()?;
        return Some(if layout.minor == 9 { index } else { 2 * index });
    }
    let mut bytecode = code + layout.code.bytecode;
    // An array of copies that another thread outgrows is freed only once threads are quiet, which
    // this one may be: so it is read, and trusted only if still in use.
    if let Some((index, copies)) = layout.bytecode_copies {
        let index = heap.int_at(frame, index)? as usize;
        let mut array = 0;
        while index > 0 && array != heap.word_at(code, copies)? {
            array = heap.word_at(code, copies)?;
            bytecode = heap.word_at(array, 8 + 8 * index)?;
        }
    }
    let first = 2 * heap.int_at(code, layout.code.first_traceable)? as usize;
    instruction.checked_sub(bytecode).filter(|&offset| offset >= first)
}

fn bytes(heap: &mut impl Heap, layout: &Layout, object: usize) -> Option<Vec<u8>> {
    let length = heap.word_at(object, layout.extra_header + 16)?.min(MAX_TABLE);
    heap.vector(object + layout.extra_header + 32, length)
}

fn text(heap: &mut impl Heap, layout: &Layout, object: usize) -> Option<String> {
    let length = heap.word_at(object, layout.extra_header + 16)?.min(MAX_TEXT);
    let state = heap.int_at(object, layout.extra_header + 32)? >> layout.string_kind_bit;
    let (width, compact, ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
    let data = match (compact, ascii) {
        (true, true) => object + layout.string_headers.0,
        (true, false) => object + layout.string_headers.1,
        (false, _) => heap.word_at(object, layout.string_headers.1)?,
    };
    let point = |unit: &[u8]| match *unit {
        [a] => a.into(),
        [a, b] => u16::from_ne_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]),
        _ => u32::MAX,
    };
    let units = heap.vector(data, length * width)?;
    let points = units.chunks(width.max(1)).map(point);
    Some(points.map(|it| char::from_u32(it).unwrap_or('\u{fffd}')).collect())
}
