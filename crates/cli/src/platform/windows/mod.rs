//! Windows.

mod direct3d;

use std::fs::{self, File};
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io};

pub use direct3d::{HAS_DIRECT3D, direct3d_devices};

unsafe extern "system" {
    fn LockFile(file: RawHandle, start: u32, start_high: u32, bytes: u32, bytes_high: u32) -> i32;
    fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
}

/// This machine's name.
pub fn host_name() -> String {
    env::var("COMPUTERNAME").unwrap_or_default()
}

/// The places for this user's cache, best first. Both are in the user's own profile.
pub fn cache_folders() -> Vec<PathBuf> {
    let local = env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|it| it.is_absolute());
    local.into_iter().chain([env::temp_dir()]).map(|folder| folder.join("gputally")).collect()
}

/// Makes a folder for libraries. It inherits who may change it from the folder above.
pub fn make_library_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// Files here take their access from their folder.
pub fn keep_as_private_as(_folder: &Path, _model: &Path) {}

/// Takes the file's lock until it is closed, unless another process has it.
pub fn is_locked_by_another(file: &File) -> bool {
    const LOCK_VIOLATION: i32 = 33;
    // SAFETY: the handle is open.
    let locked = unsafe { LockFile(file.as_raw_handle(), 0, 0, 1, 0) };
    locked == 0 && io::Error::last_os_error().raw_os_error() == Some(LOCK_VIOLATION)
}

static ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);
static INTERRUPTIBLE: AtomicBool = AtomicBool::new(false);

/// Outlives Ctrl-C from its creation on. The console sends that to the program as well.
pub struct Supervisor(());

impl Supervisor {
    /// Starts to catch Ctrl-C.
    pub fn new() -> io::Result<Self> {
        extern "system" fn handle(_event: u32) -> i32 {
            ASKED_TO_STOP.store(true, Ordering::SeqCst);
            (!INTERRUPTIBLE.load(Ordering::SeqCst)).into()
        }
        // SAFETY: the handler only touches atomics.
        match unsafe { SetConsoleCtrlHandler(handle, 1) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(Self(())),
        }
    }

    /// Runs the program to its end, and calls `started` with its id. Returns its exit status.
    pub fn run(&mut self, command: &mut Command, started: impl FnOnce(u32)) -> io::Result<i32> {
        let mut program = command.spawn()?;
        started(program.id());
        Ok(program.wait()?.code().unwrap_or(-1))
    }

    /// Ends gputally as the program ended. An `ExitCode` holds only a byte, so for a wider status,
    /// such as that of a crash, this ends gputally at once.
    pub fn end_like_program(self, status: i32) -> ExitCode {
        u8::try_from(status).map_or_else(|_| process::exit(status), ExitCode::from)
    }

    /// Ends gputally as Ctrl-C does, if that was pressed.
    pub fn obey_stop(self) {
        const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
        if self.asked_to_stop() {
            process::exit(STATUS_CONTROL_C_EXIT.cast_signed());
        }
    }

    /// Whether the user has asked for an end.
    pub fn asked_to_stop(&self) -> bool {
        ASKED_TO_STOP.load(Ordering::SeqCst)
    }

    /// From now on Ctrl-C ends gputally.
    pub fn allow_interrupt(&self) {
        INTERRUPTIBLE.store(true, Ordering::SeqCst);
    }
}

/// A console has no jobs in the background.
pub fn is_in_foreground() -> bool {
    true
}
