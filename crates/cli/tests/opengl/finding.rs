//! The ways in which programs come by OpenGL's functions.

use crate::*;

const DRAWS: [&str; 2] = ["vert + shade: 1 draw 64", "whole: 1 draw 16"];

#[test]
fn work_is_seen_however_the_functions_are_linked_or_found() {
    let ways: [(&str, &[&str]); 4] = [
        ("found", &["-DLOOK_UP"]),
        ("sealed", &["-Wl,-z,now,-z,relro", "-lEGL", "-lGL"]),
        ("direct", &["-fno-plt", "-lEGL", "-lGL"]),
        ("fixed", &["-fno-pie", "-no-pie", "-lEGL", "-lOpenGL"]),
    ];
    for (name, flags) in ways {
        let run = Run::unchanged(&[], &compile("program", name, flags), &["pipelines"], &[]);
        assert_eq!(run.rows(&["samples_passed"]), DRAWS, "{name}");
    }
}

#[test]
fn a_process_without_opengl_finds_none_and_a_plug_in_that_brings_it_is_traced() {
    let bystander = compile("bystander", "bystander", &[]);
    let plug_in = compile("program", "plug-in.so", &[&["-shared", "-fPIC"], &LINKED[..]].concat());
    let run = Run::unchanged(&[], &bystander, &[plug_in.to_str().unwrap(), "pipelines"], &[]);
    assert!(run.printed.starts_with("weak 0\n0 ") && run.printed.contains("undefined symbol"));
    assert_eq!(run.rows(&["samples_passed"]), DRAWS);
}

#[test]
fn a_program_of_another_c_library_runs_as_it_does_alone() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/opengl/bystander.c");
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("opengl-musl");
    stdout(Command::new("musl-gcc").arg(source).arg("-o").arg(&built));
    assert!(Run::unchanged(&[], &built, &[], &[]).printed.starts_with("weak 0"));
}
