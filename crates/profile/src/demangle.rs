//! Turns a kernel's symbol into its C++ name, in bounded time and memory.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Substitutions let a short symbol stand for a name of any length.
const MAX_NAME_BYTES: usize = 4 << 20;
/// CUTLASS's kernels nest deeper than the demangler's default allows.
const MAX_NESTING: u32 = 256;

/// The demangled name, or the symbol itself if it is not a mangled one or is past the limits.
pub(crate) fn demangle(symbol: &str) -> String {
    // Without this test, a C kernel named `f` would become the type `float`.
    let name = symbol.starts_with("_Z").then(|| try_demangle(symbol)).flatten();
    name.unwrap_or_else(|| symbol.to_owned())
}

fn try_demangle(symbol: &str) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MAX_NESTING);
    let printing = DemangleOptions::default().recursion_limit(MAX_NESTING);
    let mut name = Bounded(String::new());
    Symbol::new_with_options(symbol, &parsing)
        .ok()?
        .structured_demangle(&mut name, &printing)
        .ok()?;
    Some(name.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
