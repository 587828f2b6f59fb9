//! Turns a kernel's symbol into its C++ name, in bounded time and memory.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Substitutions let a short symbol stand for a name of any length.
const MOST_GROWTH: usize = 256;
/// CUTLASS's kernels nest deeper than the demangler's default allows.
const MOST_NESTING: u32 = 256;

/// The demangled name, or the symbol itself if it is not a mangled one or is past the limits.
pub fn demangle(symbol: &str) -> String {
    // Without this test, a C kernel named `f` would become the type `float`.
    let name = symbol.starts_with("_Z").then(|| try_demangle(symbol)).flatten();
    name.unwrap_or_else(|| symbol.to_owned())
}

fn try_demangle(symbol: &str) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MOST_NESTING);
    let printing = DemangleOptions::default().recursion_limit(MOST_NESTING);
    let mut name = Bounded { text: String::new(), most: symbol.len() * MOST_GROWTH };
    let parsed = Symbol::new_with_options(symbol, &parsing).ok()?;
    parsed.structured_demangle(&mut name, &printing).ok()?;
    Some(name.text)
}

struct Bounded {
    text: String,
    most: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.push_str(text);
        if self.text.len() > self.most { Err(fmt::Error) } else { Ok(()) }
    }
}
