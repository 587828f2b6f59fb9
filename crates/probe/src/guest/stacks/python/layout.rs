//! Where CPython keeps what is read here, on 64-bit machines. From each version's headers.

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u32,
    /// How much longer an object's header is than usual. The offsets below include it.
    pub extra_header: usize,
    /// In the thread's state: its innermost frame, or in 3.11 and 3.12 its innermost C frame.
    pub thread_frame: usize,
    pub frame: FrameLayout,
    pub code: CodeLayout,
    /// The sizes of the headers of an ASCII string and of any other.
    pub string_headers: (usize, usize),
    /// The first bit of `kind` in a string's state.
    pub string_kind_bit: u32,
    /// Where each thread has its own bytecode: the frame's index, and the code's array of copies.
    pub bytecode_copies: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
pub struct FrameLayout {
    pub caller: usize,
    pub code: usize,
    /// An index up to 3.10, and then a pointer.
    pub instruction: usize,
    /// `is_entry` in 3.11, and then `owner`.
    pub entry: usize,
}

#[derive(Clone, Copy)]
pub struct CodeLayout {
    pub first_line: usize,
    pub file: usize,
    /// The qualified name, from 3.11.
    pub name: usize,
    pub line_table: usize,
    pub first_traceable: usize,
    pub bytecode: usize,
}

impl Layout {
    pub fn of(minor: u32, free_threaded: bool) -> Option<Self> {
        let (thread_frame, [caller, code, instruction, entry]) = match (minor, free_threaded) {
            (9, false) => (24, [24, 32, 104, 0]),
            (10, false) => (24, [24, 32, 96, 0]),
            (11, false) => (56, [48, 32, 56, 68]),
            (12, false) => (56, [8, 0, 56, 70]),
            (13, _) => (72, [8, 0, 56, 70]),
            (14, false) => (72, [8, 0, 56, 74]),
            (14, true) => (72, [8, 0, 56, 78]),
            _ => return None,
        };
        let extra_header = if free_threaded { 16 } else { 0 };
        let copies = minor == 14 && free_threaded;
        let fields = match minor {
            9 | 10 => [40, 104, 112, 120, 0, 0],
            11 => [72, 112, 128, 136, 168, 184],
            12 => [68, 112, 128, 136, 176, 192],
            13 => [68, 112, 128, 136, 184, 200],
            _ => [68, 112, 128, 136, 192, if copies { 216 } else { 208 }],
        };
        let [first_line, file, name, line_table, first_traceable, bytecode] =
            fields.map(|offset| offset + extra_header);
        let (ascii, other) = if minor <= 11 { (48, 72) } else { (40, 56) };
        Some(Self {
            minor,
            extra_header,
            thread_frame,
            frame: FrameLayout { caller, code, instruction, entry },
            code: CodeLayout { first_line, file, name, line_table, first_traceable, bytecode },
            string_headers: (ascii + extra_header, other + extra_header),
            string_kind_bit: if copies { 8 } else { 2 },
            bytecode_copies: copies.then_some((72, 224)),
        })
    }
}
