//! The JSON file that Triton keeps beside each binary in its cache. It has the launch, which the
//! binary lacks: all of a Triton kernel's shared memory is dynamic.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;

use super::Error;
use super::image::{Found, Image};

/// Triton writes one or two kilobytes.
const LARGEST_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
pub struct TritonLaunch {
    name: Option<String>,
    shared: u32,
    num_warps: u32,
}

impl TritonLaunch {
    /// `None` if there is no such file, or it is not Triton's.
    pub fn beside(binary: &Path) -> Result<Option<Self>, Error> {
        let path = binary.with_extension("json");
        let mut text = Vec::new();
        if path != binary && path.is_file() {
            let within = |cause: io::Error| Error::from(cause).within(path.display());
            let file = File::open(&path).map_err(within)?;
            DecodeReaderBytes::new(file)
                .take(LARGEST_BYTES)
                .read_to_end(&mut text)
                .map_err(within)?;
        }
        let has = |field: &[u8]| memchr::memmem::find(&text, field).is_some();
        if !has(b"\"num_warps\"") {
            return Ok(None);
        }
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        serde_json::from_slice(text).map_err(|cause| Error::corrupt(cause).within(path.display()))
    }

    pub fn apply_to(&self, image: &mut Image) {
        let Image::Machine { kernels, .. } = image else { return };
        let is_only = kernels.len() == 1;
        let is_meant = |found: &&mut Found| is_only || Some(&found.symbol) == self.name.as_ref();
        for found in kernels.iter_mut().filter(is_meant) {
            let threads = self.num_warps.checked_mul(found.kernel.wave_size.unwrap_or(32));
            found.required_workgroup = found.required_workgroup.or(threads);
            found.kernel.dynamic_shared_bytes = self.shared;
        }
    }
}
