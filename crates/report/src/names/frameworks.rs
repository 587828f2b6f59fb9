//! Portability layers launch all of a program's loops through a few templates of their own. Such a
//! kernel is named after the program's functor or lambda, which lies somewhere in the arguments.

use super::signature::Signature;
use super::{is_telling, own_name};

const FRAMEWORKS: [&str; 7] = ["Kokkos", "RAJA", "alpaka", "amrex", "sycl", "hipsycl", "cl"];
/// What else stands between a framework and the program's code.
const HELPERS: [&str; 3] = ["std", "camp", "cuda"];
const MOST_NESTING: usize = 6;

/// Such as `ParallelFor<Advect>`; `None` for a kernel of no framework.
pub(super) fn name(kernel: &Signature) -> Option<String> {
    let body = body(Some(kernel).filter(|it| FRAMEWORKS.contains(&it.root))?, MOST_NESTING)?;
    // Kokkos names its kernels after how their arguments travel, and their drivers after the loop.
    let driver = kernel.each_argument().next().and_then(Signature::parse);
    let pattern = driver.map(|it| it.function).filter(|it| it.starts_with("Parallel"));
    Some(format!("{}<{}>", pattern.unwrap_or(kernel.function), own_name(&body)))
}

fn body<'a>(template: &Signature<'a>, depth: usize) -> Option<Signature<'a>> {
    template.each_argument().find_map(|argument| {
        // NVCC names a lambda by the address of its function.
        let addressed = argument.strip_prefix("&(").and_then(|it| it.strip_suffix(')'));
        let argument = Signature::parse(addressed.unwrap_or(argument.trim_start_matches('&')))?;
        let is_theirs = FRAMEWORKS.contains(&argument.root) || HELPERS.contains(&argument.root);
        // Kokkos's own loops fill, copy and construct views.
        let is_own_loop = !argument.lambdas.is_empty()
            || argument.function.strip_prefix("View").is_some_and(|rest| !rest.is_empty());
        if is_own_loop || !is_theirs && is_telling(argument.function) {
            return Some(argument);
        }
        body(&argument, depth.checked_sub(1)?)
    })
}
