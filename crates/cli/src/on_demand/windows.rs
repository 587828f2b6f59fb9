//! Captures are asked for over a Unix socket.

use std::path::Path;

use gputally_capture::Remote;

const REFUSAL: &str = "captures on demand need Linux; use --delay and --duration";

pub enum Desk {}

impl Desk {
    pub fn open(_spool: &Path, _remote: &Remote) -> anyhow::Result<Self> {
        anyhow::bail!(REFUSAL)
    }

    pub fn close(self) -> bool {
        match self {}
    }
}

pub fn ask(_pid: u32, _duration_ns: Option<u64>, _output: &Path) -> anyhow::Result<()> {
    anyhow::bail!(REFUSAL)
}
