//! `--listen`: where metrics are served.

use std::io::ErrorKind;
use std::net::TcpListener;

use anyhow::{Context, anyhow};
use gputally_capture::prometheus::{self, Board};

use crate::messages::say;

/// Serves a new board at `[ADDRESS:]PORT`, on the loopback address unless another is named.
pub fn listen(place: &str) -> anyhow::Result<Board> {
    let (host, port) = place.trim().rsplit_once(':').unwrap_or(("", place.trim()));
    let port: u16 = port.parse().ok().with_context(|| {
        format!("--listen {place}: give a port, as in 9400, or an address too, as in 0.0.0.0:9400")
    })?;
    let host = if host.is_empty() { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
    let listener = TcpListener::bind((host, port)).map_err(|error| {
        let fix = match error.kind() {
            ErrorKind::AddrInUse => "choose another port; each rank needs its own",
            ErrorKind::PermissionDenied => "choose a port from 1024 up",
            _ => "name an address of this machine, as in 0.0.0.0:9400",
        };
        anyhow!("cannot listen on {host}:{port}: {error}; {fix}")
    })?;
    if port == 0 {
        say(format_args!("metrics are at http://{}/metrics", listener.local_addr()?));
    }
    let board = Board::default();
    prometheus::serve(listener, board.clone())?;
    Ok(board)
}
