//! Captures on demand. An armed run has a socket in its spool, in a folder that only its user can
//! enter. The asker sends one line, gets one when the capture begins, and one with the profile.
//! When the asker stops sending, the capture ends early.

mod asker;
mod desk;
mod finding;

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::asker::ask;
pub use self::desk::Desk;

const FOLDER: &str = "captures";
const MOST_LINE_BYTES: u64 = 1 << 16;

#[derive(Serialize, Deserialize)]
struct Request {
    duration_ns: Option<u64>,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Begun,
    Refused(String),
    /// So many bytes follow.
    Profile {
        bytes: u64,
        program_ended: bool,
    },
}

/// The socket's path must be short, so it is reached through its open folder.
struct SocketPlace(File);

impl SocketPlace {
    fn open(spool: &Path) -> io::Result<Self> {
        File::open(spool.join(FOLDER)).map(Self)
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}/socket", self.0.as_raw_fd()).into()
    }
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(format!("{}\n", serde_json::json!(message)).as_bytes())
}

fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    stream.take(MOST_LINE_BYTES).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
