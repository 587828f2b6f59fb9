//! The layout of a spool file: [`MAGIC`], then frames. A frame is a little-endian `u32` length, a
//! `u32` CRC-32, and that many bytes of records in postcard's encoding.

/// The last byte is the version. A spool is read only by the release that wrote it.
pub(crate) const MAGIC: &[u8; 16] = b"gputally spool\n\x01";
pub(crate) const HEADER_BYTES: usize = 8;
pub(crate) const EXTENSION: &str = "records";

/// The largest frame, and so the largest record: room for a kernel name of several megabytes.
pub const MAX_FRAME_BYTES: usize = 16 << 20;
