//! The run's side: takes requests, and sends each its profile.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::TryRecvError;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Context;
use gputally_capture::{Remote, WindowEnd};

use super::{Answer, FOLDER, Request, SocketPlace, receive, send};

/// An asker that says or takes nothing for this long is given up.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

/// Where an armed run is asked for captures.
pub struct Desk {
    place: SocketPlace,
    is_closed: Arc<AtomicBool>,
    /// It returns whether anyone asked.
    thread: JoinHandle<bool>,
}

impl Desk {
    pub fn open(spool: &Path, remote: &Remote) -> anyhow::Result<Self> {
        let folder = spool.join(FOLDER);
        let bind = || {
            DirBuilder::new().mode(0o700).create(&folder)?;
            let place = SocketPlace::open(spool)?;
            UnixListener::bind(place.path()).map(|listener| (place, listener))
        };
        let (place, listener) = bind().with_context(|| {
            format!("--armed needs a socket in {}; name a local disk with -o", spool.display())
        })?;
        let (is_closed, remote) = (Arc::new(AtomicBool::new(false)), remote.clone());
        let has_closed = Arc::clone(&is_closed);
        let thread = thread::spawn(move || {
            let askers = listener.incoming().take_while(|_| !has_closed.load(Relaxed));
            thread::scope(|scope| {
                let mut count = 0;
                for asker in askers.filter_map(|it| it.inspect_err(|_| thread::sleep(PAUSE)).ok()) {
                    count += 1;
                    let (path, remote) = (folder.join(count.to_string()), &remote);
                    scope.spawn(move || {
                        let _ = attend(&asker, &path, remote);
                        let _ = fs::remove_file(path);
                    });
                }
                count > 0
            })
        });
        Ok(Self { place, is_closed, thread })
    }

    /// Takes no more requests, and waits until the last profile is sent. Returns whether any came.
    pub fn close(self) -> bool {
        self.is_closed.store(true, Relaxed);
        // The program may have removed the socket, and the thread then never wakes.
        UnixStream::connect(self.place.path()).is_err() || self.thread.join().unwrap_or(true)
    }
}

fn attend(mut asker: &UnixStream, path: &Path, remote: &Remote) -> io::Result<()> {
    asker.set_read_timeout(Some(PATIENCE))?;
    asker.set_write_timeout(Some(PATIENCE))?;
    let Request { duration_ns } = receive(&mut BufReader::new(asker))?;
    let (own, ended) = (path.to_owned(), path.to_owned());
    let opened = remote.ask(move |follower| follower.open_window(&own, duration_ns));
    let answered = match opened.ok_or(ErrorKind::BrokenPipe)? {
        Ok(answered) => answered,
        Err(refusal) => return send(asker, &Answer::Refused(refusal.to_string())),
    };
    // Whatever becomes of the asker, the window must be closed.
    let mut is_awaited =
        asker.set_read_timeout(Some(PAUSE)).and_then(|()| send(asker, &Answer::Begun)).is_ok();
    let written = loop {
        if !is_awaited {
            remote.ask(move |follower| follower.end_window(&ended));
            break answered.recv().ok();
        }
        match answered.try_recv() {
            Err(TryRecvError::Empty) => {}
            written => break written.ok(),
        }
        let is_silent =
            |it: io::Error| matches!(it.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
        is_awaited = asker.read(&mut [0]).is_err_and(is_silent);
    };
    match written.ok_or(ErrorKind::BrokenPipe)? {
        Err(error) => send(asker, &Answer::Refused(error.to_string())),
        Ok(end) => {
            let mut profile = File::open(path)?;
            let (bytes, program_ended) =
                (profile.metadata()?.len(), end == WindowEnd::ProgramEnded);
            send(asker, &Answer::Profile { bytes, program_ended })?;
            io::copy(&mut profile, &mut asker).map(drop)
        }
    }
}
