//! Turns a kernel's symbol into its C++ name, in bounded time and memory. `cpp_demangle` does
//! the work, and each module here makes up for one of its gaps.

mod constraints;
mod declarators;

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Substitutions let a short symbol stand for a name of any length.
const MOST_GROWTH: usize = 256;
/// CUTLASS's kernels nest deeper than the demangler's default allows.
const MOST_NESTING: u32 = 256;

/// The demangled name, or the symbol itself if it is not a mangled one or is past the limits.
pub fn demangle(symbol: &str) -> String {
    // Without this test, a C kernel named `f` would become the type `float`.
    if !symbol.starts_with("_Z") {
        return symbol.to_owned();
    }
    let name = try_demangle(symbol).or_else(|| without_constraints(symbol));
    let Some(name) = name else { return symbol.to_owned() };
    // The demangler writes a comma before an empty pack.
    let name = name.replace(">, >", "> >").replace(", >", ">").replace(", )", ")");
    // SYCL gives a kernel the symbol of its class's `typeid`.
    declarators::put_in_place(name.strip_prefix("typeinfo name for ").unwrap_or(&name))
}

fn without_constraints(symbol: &str) -> Option<String> {
    let constraints::Rewritten { symbol, clause } = constraints::rewrite(symbol)?;
    try_demangle(&symbol).or_else(|| {
        // A clause ends the symbol, or else its template arguments, and takes the parameters along.
        let head = &symbol[..clause?];
        let closed = || ["E", "EE"].iter().find_map(|end| try_demangle(&[head, end].concat()));
        try_demangle(head).or_else(|| Some(closed()? + "(…)"))
    })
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
