//! Native functions' names and files as people write them.

use std::sync::Arc;

use cpp_demangle::{DemangleOptions, Symbol};

/// Demangled, and without parameters, template arguments or a compiler's suffix such as `.cold`.
pub fn function(symbol: &str) -> Arc<str> {
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h") && symbol.contains("_ZN");
    if let Some(name) = rustc_demangle::try_demangle(symbol).ok().filter(|_| is_rust) {
        return format!("{name:#}").into();
    }
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    // Without this test, a C function named `f` would become the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let options = DemangleOptions::new().no_params().no_return_type();
    let name = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok());
    without_template_arguments(name.as_deref().unwrap_or(symbol)).into()
}

fn without_template_arguments(name: &str) -> String {
    let (mut kept, mut depth) = (String::new(), 0_u32);
    for character in name.chars() {
        let in_operator = || kept.trim_end_matches(['<', '=', '-', '>']).ends_with("operator");
        match character {
            '<' if depth > 0 || !in_operator() => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => kept.push(character),
        }
    }
    kept
}

/// Without the `.` and `..` of a build in another folder.
pub fn path(file: &str) -> Arc<str> {
    let mut parts: Vec<&str> = Vec::new();
    for part in file.split('/') {
        match (part, parts.last()) {
            (".", _) | ("", Some(_)) => {}
            ("..", Some(&last)) if last != ".." && !last.is_empty() => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/").into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_is_named_as_its_source_names_it() {
        for (symbol, name) in [
            ("f", "f"),
            ("step.constprop.0", "step"),
            ("_ZN3net5Layer7forwardEPf.cold", "net::Layer::forward"),
            ("_Z6launchIfEvPT_", "launch"),
            ("_ZN1AltERKS_", "A::operator<"),
            ("_ZN3app4draw17h0123456789abcdefE", "app::draw"),
        ] {
            assert_eq!(&*super::function(symbol), name);
        }
    }

    #[test]
    fn a_path_loses_its_detours() {
        assert_eq!(&*super::path("/app/build/./../src//main.c"), "/app/src/main.c");
        assert_eq!(&*super::path("../../main.c"), "../../main.c");
    }
}
