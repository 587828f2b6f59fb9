//! Whose code a frame is: the user's, a library's, or generated.

use std::path::Path;

use gputally_profile::{Frame, Origin};

/// Where systems keep their headers and libraries. `/usr/src/app` and `/opt/app` are users'.
const SYSTEM_FOLDERS: [&str; 15] = [
    "/gnu/store/",
    "/lib/",
    "/lib64/",
    "/nix/store/",
    "/opt/amdgpu",
    "/opt/cuda",
    "/opt/intel/",
    "/opt/nvidia/",
    "/opt/rocm",
    "/rustc/",
    "/usr/include/",
    "/usr/lib",
    "/usr/local/cuda",
    "/usr/local/include/",
    "/usr/local/lib",
];

/// Where package managers and toolchains put what they fetch.
const PACKAGE_FOLDERS: [&str; 16] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/lib64/python3",
    "/.cargo/git/",
    "/.cargo/registry/",
    "/cargo/registry/",
    "/rustlib/src/",
    "/include/c++/",
    "-linux/include/",
    "/sysroot/usr/",
    "/_deps/",
    "/.conan",
    "/vcpkg_installed/",
    "/libtorch/",
    "/huggingface/modules/",
];

const GENERATED: [&str; 7] = [
    "/torchinductor_",
    "/torch_compile_cache/",
    "/.triton/",
    "/__triton_launcher",
    "/__autograph_generated_file",
    "/tmpxft_",
    ".cudafe1.",
];

/// What a prompt or a notebook calls the code that is typed in.
const TYPED_IN: [&str; 3] = ["<stdin", "<python-input-", "<ipython-input-"];

/// How the functions begin that a program's own binary holds for others.
const LINKED_IN: [&str; 5] = ["_start", "__libc_", "__cudart", "libcudart_static", "std::"];

pub fn of_source(file: &str) -> Origin {
    if file.starts_with("<frozen ") {
        Origin::Library
    } else if file.starts_with('<') {
        if TYPED_IN.iter().any(|it| file.starts_with(it)) {
            Origin::User
        } else {
            Origin::Generated
        }
    } else if GENERATED.iter().any(|it| file.contains(it)) || is_named_by_inductor(file) {
        Origin::Generated
    } else if SYSTEM_FOLDERS.iter().any(|it| file.starts_with(it))
        || PACKAGE_FOLDERS.iter().any(|it| file.contains(it))
    {
        Origin::Library
    } else {
        Origin::User
    }
}

/// `torch.compile` names a file by its hash, wherever its cache is: `ab/cab….py`.
fn is_named_by_inductor(file: &str) -> bool {
    let mut parts = file.rsplit('/');
    let (stem, folder) = (parts.next().and_then(|name| name.split('.').next()), parts.next());
    stem.is_some_and(|it| it.len() == 52 && it.starts_with('c') && it.get(1..3) == folder)
}

/// An executable is the program, wherever it is installed, unless it is an interpreter.
pub fn of_module(path: &str) -> Origin {
    let name = path.rsplit('/').next().unwrap_or(path);
    let prefix =
        Path::new(path).ancestors().filter(|it| it.ends_with("lib")).find_map(Path::parent);
    if ["python", "libpython", "pypy", "libpypy"].iter().any(|it| name.starts_with(it)) {
        Origin::Library
    } else if !name.contains(".so") {
        Origin::User
    } else if prefix.is_some_and(|prefix| prefix.join("conda-meta").is_dir()) {
        Origin::Library
    } else {
        of_source(path)
    }
}

/// `frame.origin` is that of its module.
pub fn of_native(frame: &Frame) -> Origin {
    let function = frame.function.as_deref().unwrap_or_default();
    // A static CUDA runtime has symbols and no lines.
    let is_cuda =
        function.strip_prefix("cuda").is_some_and(|it| it.starts_with(char::is_uppercase));
    match &frame.file {
        _ if frame.origin != Origin::User => frame.origin,
        _ if function.contains("__device_stub_") => Origin::Generated,
        Some(file) => of_source(file),
        None if is_cuda || LINKED_IN.iter().any(|it| function.starts_with(it)) => Origin::Library,
        None => Origin::User,
    }
}

/// nvcc turns `kernel<<<…>>>()` into a call of a function that has the kernel's name and line, and
/// that calls a stub named after it.
pub fn is_wrapper_of(caller: &Frame, callee: &Frame) -> bool {
    let name = caller.function.as_deref().and_then(|function| function.rsplit("::").next());
    let stub =
        callee.function.as_deref().and_then(|function| function.split_once("__device_stub_"));
    name.zip(stub).is_some_and(|(name, (_, kernel))| {
        kernel == name
            || kernel.starts_with("_Z") && kernel.contains(&format!("{}{name}", name.len()))
    })
}

/// Marks nvcc's wrappers among inlined frames. `is_wrapper` is about the innermost.
pub fn with_wrappers_marked(mut frames: Vec<Frame>, is_wrapper: bool) -> Vec<Frame> {
    for place in 0..frames.len() {
        let wraps = |callee| is_wrapper_of(&frames[place], callee);
        if frames[place].origin == Origin::User && frames.get(place + 1).map_or(is_wrapper, wraps) {
            frames[place].origin = Origin::Generated;
        }
    }
    frames
}

#[cfg(test)]
mod tests {
    use gputally_profile::Origin::*;

    #[test]
    fn a_file_is_the_users_unless_it_is_installed_or_generated() {
        let hashed = format!("/scratch/ab/cab{}.py", "x".repeat(49));
        for (file, origin) in [
            ("/home/me/train.py", User),
            ("/usr/src/app/main.c", User),
            ("/tmp/ipykernel_7/123.py", User),
            ("<stdin>", User),
            ("/home/me/.venv/lib/python3.12/site-packages/torch/_tensor.py", Library),
            ("/opt/conda/lib/python3.11/threading.py", Library),
            ("<frozen runpy>", Library),
            ("/usr/include/c++/12/bits/invoke.h", Library),
            ("/usr/local/cuda-13.0/include/cuda_runtime.h", Library),
            ("/tmp/torchinductor_me/x/y.py", Generated),
            ("<eval_with_key>.3", Generated),
            (&hashed, Generated),
        ] {
            assert_eq!(super::of_source(file), origin, "{file}");
        }
    }
}
