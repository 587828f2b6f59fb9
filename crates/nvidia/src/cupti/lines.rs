//! From an instruction to its source line, for cubins built with `-lineinfo`.

use std::ffi::CString;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Cupti, Place, abi, text};
use crate::platform;

/// The most memory for copies of cubins. Later ones get no lines.
const MAX_BYTES: usize = 32 << 20;

/// The loaded cubins that have line tables.
pub struct LineTables {
    cupti: &'static Cupti,
    cubins: FxHashMap<u64, Vec<u8>>,
    bytes: usize,
    known: FxHashMap<Place, Option<(String, u32)>>,
}

impl LineTables {
    /// With no cubin yet.
    pub fn new(cupti: &'static Cupti) -> Self {
        Self { cupti, cubins: <_>::default(), bytes: 0, known: <_>::default() }
    }

    /// Keeps a copy of a cubin that the driver has loaded, if it has a line table.
    pub fn add(&mut self, cubin: &[u8]) {
        if self.bytes + cubin.len() > MAX_BYTES
            || memchr::memmem::find(cubin, b".debug_line\0").is_none()
        {
            return;
        }
        let size = size_of::<abi::CubinCrc>();
        let ask =
            abi::CubinCrc { size, cubinSize: cubin.len(), cubin: cubin.as_ptr(), cubinCrc: 0 };
        // SAFETY: the cubin is live.
        if let Ok(answer) = unsafe { self.cupti.call(ask) } {
            self.cubins.entry(answer.cubinCrc).or_insert_with(|| {
                self.bytes += cubin.len();
                cubin.into()
            });
        }
    }

    /// The file and line of an instruction.
    pub fn source(&mut self, place: &Place) -> Option<(String, u32)> {
        let cubin = self.cubins.get(&place.cubin)?;
        self.known.entry(place.clone()).or_insert_with(|| look_up(self.cupti, cubin, place)).clone()
    }
}

fn look_up(cupti: &Cupti, cubin: &[u8], place: &Place) -> Option<(String, u32)> {
    let symbol = CString::new(&*place.symbol).ok()?;
    let ask = abi::SourceLine {
        size: size_of::<abi::SourceLine>(),
        cubin: cubin.as_ptr(),
        cubinSize: cubin.len(),
        functionName: symbol.as_ptr(),
        pcOffset: place.offset,
        ..abi::SourceLine::zeroed()
    };
    // SAFETY: the cubin and the name are live; the two texts are ours to free.
    let (folder, file, line) = unsafe {
        let answer = cupti.call(ask).ok()?;
        let found = (text(answer.dirName), text(answer.fileName), answer.lineNumber);
        platform::free(answer.dirName.cast());
        platform::free(answer.fileName.cast());
        found
    };
    (line > 0).then(|| (Path::new(&folder).join(file).display().to_string(), line))
}
