//! The line of an instruction, from a code object's table. CPython's own function may need the GIL.

/// `offset` is in bytes from the start of the bytecode.
pub fn line_at(minor: u32, table: &[u8], first_line: i32, offset: usize) -> Option<u32> {
    let delta = match minor {
        9 => Some(by_starts(table, offset)),
        10 => by_lengths(table, offset),
        _ => by_locations(table, offset),
    };
    u32::try_from(i64::from(first_line) + delta?).ok().filter(|&line| line > 0)
}

/// Pairs of steps, in bytecode and in lines, to where the next line starts.
fn by_starts(table: &[u8], offset: usize) -> i64 {
    let mut start = 0;
    let passed = table.chunks_exact(2).take_while(|pair| {
        start += usize::from(pair[0]);
        start <= offset
    });
    passed.map(|pair| i64::from(pair[1] as i8)).sum()
}

/// Pairs of a stretch's length and its step in lines, where -128 means that it has no line.
fn by_lengths(table: &[u8], offset: usize) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for pair in table.chunks_exact(2) {
        let step = Some(pair[1] as i8).filter(|&step| step != i8::MIN);
        line += i64::from(step.unwrap_or(0));
        end += usize::from(pair[0]);
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// Entries that each begin with the one byte whose top bit is set, which holds a form and a length.
fn by_locations(table: &[u8], offset: usize) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        end += 2 * (usize::from(entry[0] & 7) + 1);
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, least first; the lowest bit of all is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let mut value = 0;
    for (place, byte) in bytes.iter().take(6).enumerate() {
        value |= i64::from(byte & 63) << (6 * place);
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
