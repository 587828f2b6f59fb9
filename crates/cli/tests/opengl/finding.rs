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
fn calls_that_go_through_another_preloaded_tool_are_traced_once_and_still_reach_it() {
    let looking = compile("program", "looking", &["-DLOOK_UP"]);
    for (lookups, program, draws) in
        [("-ULOOKUPS", &*PROGRAM, 20), ("-DLOOKUPS", &*PROGRAM, 20), ("-DLOOKUPS", &looking, 0)]
    {
        let tool = compile("tool", "tool.so", &["-shared", "-fPIC", lookups, "-lOpenGL"]);
        let preload = [("LD_PRELOAD", tool.to_str().unwrap())];
        let run = Run::unchanged(&[], program, &["windows"], &preload);
        assert!(
            run.printed.ends_with(&format!("saw {draws} draws and 20 swaps\n")),
            "{}",
            run.printed
        );
        assert_eq!(
            run.rows(&["samples_passed"]),
            ["clear attachments: 20 copy -", "red: 20 draw 64"]
        );
        assert_eq!(run.report["steps"]["found_by"], "frames");
        run.assert_is_whole();
    }
}

#[test]
fn a_program_of_another_c_library_runs_as_it_does_alone() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/opengl/bystander.c");
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("opengl-musl");
    stdout(Command::new("musl-gcc").arg(source).arg("-o").arg(&built));
    assert!(Run::unchanged(&[], &built, &[], &[]).printed.starts_with("weak 0"));
}
