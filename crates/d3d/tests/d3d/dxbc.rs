//! Packs shader tokens into Direct3D's container. Wine's compiler has no geometry or tessellation
//! shaders, so the workloads' shaders are written as tokens.

/// One entry of a signature.
#[derive(Clone, Copy)]
pub struct Element {
    pub name: &'static str,
    pub index: u32,
    pub system_value: u32,
    pub register: u32,
    /// The components that it has, and in the second byte those that are read or not written.
    pub masks: u32,
    pub stream: u32,
}

/// A shader of model 5.0. `signatures` are chunks, each with its tag.
pub fn container(stage: u32, signatures: &[(&[u8; 4], &[Element])], code: &[u32]) -> Vec<u8> {
    let header = [stage << 16 | 0x50, code.len() as u32 + 2];
    let mut chunks: Vec<_> =
        signatures.iter().map(|(tag, all)| (*tag, signature(tag, all))).collect();
    chunks.push((b"SHEX", bytes(&[&header, code].concat())));

    let (mut offsets, mut body) = (Vec::new(), Vec::new());
    let start = 32 + 4 * chunks.len();
    for (tag, chunk) in chunks {
        offsets.push((start + body.len()) as u32);
        body.extend([&tag[..], &bytes(&[chunk.len() as u32]), &chunk].concat());
    }
    let sizes = [1, (start + body.len()) as u32, offsets.len() as u32];
    let hashed = [bytes(&sizes), bytes(&offsets), body].concat();
    [&b"DXBC"[..], &bytes(&checksum(&hashed)), &hashed].concat()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn signature(tag: &[u8; 4], elements: &[Element]) -> Vec<u8> {
    const FLOAT: u32 = 3;
    let has_streams = tag == b"OSG5";
    let names_start = 8 + elements.len() * if has_streams { 28 } else { 24 };
    let (mut words, mut names) = (vec![elements.len() as u32, 8], Vec::new());
    for it in elements {
        words.extend(has_streams.then_some(it.stream));
        let name = (names_start + names.len()) as u32;
        words.extend([name, it.index, it.system_value, FLOAT, it.register, it.masks]);
        names.extend(it.name.bytes().chain([0]));
    }
    names.resize(names.len().next_multiple_of(4), 0);
    [bytes(&words), names].concat()
}

/// MD5, but with the length at both ends of the last block.
fn checksum(data: &[u8]) -> [u32; 4] {
    let bits = data.len() as u32 * 8;
    let (whole, rest) = data.split_at(data.len() / 64 * 64);
    let mut padded = whole.to_vec();
    if rest.len() < 56 {
        padded.extend([&bits.to_le_bytes(), rest, &[0x80]].concat());
    } else {
        padded.extend([rest, &[0x80]].concat());
        padded.resize(whole.len() + 64, 0);
        padded.extend(bits.to_le_bytes());
    }
    padded.resize(padded.len().next_multiple_of(64) - 4, 0);
    padded.extend((bits >> 2 | 1).to_le_bytes());
    padded.chunks(64).fold([0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476], md5_block)
}

fn md5_block(state: [u32; 4], block: &[u8]) -> [u32; 4] {
    const SHIFTS: [[u32; 4]; 4] =
        [[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]];
    let [mut a, mut b, mut c, mut d] = state;
    for step in 0..64 {
        let (mixed, word) = match step / 16 {
            0 => (b & c | !b & d, step),
            1 => (d & b | !d & c, 5 * step + 1),
            2 => (b ^ c ^ d, 3 * step + 5),
            _ => (c ^ (b | !d), 7 * step),
        };
        let word = u32::from_le_bytes(block[word % 16 * 4..][..4].try_into().unwrap());
        let constant = ((step as f64 + 1.0).sin().abs() * 2f64.powi(32)) as u32;
        let sum = a.wrapping_add(mixed).wrapping_add(constant).wrapping_add(word);
        (a, d, c, b) = (d, c, b, b.wrapping_add(sum.rotate_left(SHIFTS[step / 16][step % 4])));
    }
    std::array::from_fn(|index| state[index].wrapping_add([a, b, c, d][index]))
}
