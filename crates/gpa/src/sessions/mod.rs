//! The entries of the session libraries, a module for each kind. They check what only the ABI
//! defines (ids, pointers, flags) and leave every rule of a session to `gputally_core`.

pub mod context;
pub mod device;
pub mod enabling;
pub mod library;
pub mod listing;
pub mod recording;
pub mod results;
pub mod session;
pub mod streams;
