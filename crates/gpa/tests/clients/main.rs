//! The libraries as their clients see them: loaded by name, from C and from RenderDoc.

#![cfg(unix)]

mod abi;
mod c_client;
mod renderdoc;
mod setup;
