//! Finds ROCm's libraries and their functions.

use std::env;
use std::ffi::c_void;
use std::path::PathBuf;

use libloading::Library;

use crate::Error;

/// Declares a struct of functions. Each has its place in the runtime's table for tools, if any.
macro_rules! functions {
    ($(#[$doc:meta])* $vis:vis struct $name:ident {
        $($function:ident $(@ $slot:expr)?; ($($argument:ty),*) $(-> $result:ty)?,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[allow(non_snake_case, reason = "the names are the library's")]
        $vis struct $name {
            $(pub(crate) $function: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $name {
            /// # Safety
            /// `find` must give the function of that name or place, which must stay loaded.
            pub(crate) unsafe fn resolve(
                find: impl Fn(&str, Option<$crate::table::Slot>) -> Option<*mut std::ffi::c_void>,
            ) -> $crate::Result<Self> {
                Ok(Self {$(
                    $function: {
                        let name = stringify!($function);
                        let found = find(name, None $(.or(Some($slot)))?);
                        let found = found.ok_or_else(|| $crate::library::lacks(name))?;
                        type Function = unsafe extern "C" fn($($argument),*) $(-> $result)?;
                        // SAFETY: the caller's promise, and the type is the header's.
                        unsafe { std::mem::transmute::<*mut std::ffi::c_void, Function>(found) }
                    },
                )*})
            }
        }
    };
}

pub fn lacks(function: &str) -> Error {
    Error::new(format!("this ROCm has no {function}"), "use ROCm 6.0 or later")
}

/// A library that is never unloaded.
#[derive(Clone, Copy)]
pub struct Loaded(&'static Library);

impl Loaded {
    /// The first of these files that loads: by the loader's search, or in ROCm's folder.
    pub fn open(names: &[&str]) -> Option<Self> {
        let root = env::var_os("ROCM_PATH").map_or_else(|| "/opt/rocm".into(), PathBuf::from);
        let folders = [PathBuf::new(), root.join("lib")].into_iter();
        let mut paths = folders.flat_map(|folder| names.iter().map(move |it| folder.join(it)));
        // SAFETY: ROCm's libraries may be loaded into any process.
        let library = paths.find_map(|path| unsafe { Library::new(path) }.ok())?;
        Some(Self(Box::leak(Box::new(library))))
    }

    pub fn find(self, name: &str) -> Option<*mut c_void> {
        // SAFETY: only the address is taken.
        unsafe { self.0.get::<*mut c_void>(name.as_bytes()) }.ok().map(|address| *address)
    }
}
