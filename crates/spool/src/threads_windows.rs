//! On Windows, no program closes handles that it did not open, and threads take no signals.

/// Runs `work` at once: the caller may hold the loader's lock, under which no thread starts.
pub(crate) fn spawn_apart(work: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
    work();
    Ok(())
}
