//! A program that is not ours, by GLX and by EGL on X11. It looks all of its functions up.

use crate::*;

/// What a command prints under a display of its own, and then under gputally with its report.
fn on_display(command: &[&str], variables: Variables) -> (String, String, Json) {
    let folder = TempDir::new().unwrap();
    let profile = folder.path().join("profile");
    let both = r#"G=$1 P=$2; shift 2; "$@" && echo AGAIN && "$G" run -o "$P" -- "$@""#;
    let mut display = on_cpu("xvfb-run", variables);
    display.args(["-a", "-s", "-screen 0 800x600x24 -extension MIT-SHM", "sh", "-c", both, "sh"]);
    let printed = stdout(display.arg(env!("CARGO_BIN_EXE_gputally")).arg(&profile).args(command));
    let (native, traced) = printed.split_once("AGAIN\n").unwrap();
    (native.into(), traced.into(), report(&profile, &[]))
}

#[test]
fn glmark2_has_the_counts_of_its_scenes_and_the_same_pictures() {
    let pictures = compile("pictures", "pictures.so", &["-shared", "-fPIC"]);
    let preload = format!("LD_PRELOAD=$LD_PRELOAD:{} exec \"$0\" \"$@\"", pictures.display());
    let scenes = ["-b", "effect2d:nframes=6", "-b", "conditionals:grid-size=9:nframes=5"];
    for (program, pixels) in [("glmark2", "76800"), ("glmark2-es2", "-")] {
        let command = [&["sh", "-c", &preload, program, "-s", "320x240"], &scenes[..]].concat();
        let (native, traced, report) = on_display(&command, &[]);
        // A quad fills the window, and then a grid has 9 x 9 cells of two triangles.
        let rows = rows(&report, &["input_vertices", "input_primitives", "samples_passed"]);
        assert!(rows[3].starts_with("vert + frag: 5 draw 486 162 "), "{rows:?}");
        assert_eq!(rows[4], format!("vert + frag: 6 draw 6 2 {pixels}"));
        assert_eq!(report["coverage"]["whole"], true);
        assert_eq!(report["steps"]["found_by"], "frames");
        // The second scene turns with the time. EGL sends its pictures another way.
        if program == "glmark2" {
            let [native, traced] = [&native, &traced].map(|printed| {
                Vec::from_iter(printed.lines().filter(|it| it.starts_with("picture")).take(5))
            });
            assert!(native.len() == 5 && native[4] != "picture 00000000", "{native:?}");
            assert_eq!(native, traced);
        }
    }
}

#[test]
#[ignore = "draws each of glmark2's scenes twice"]
fn glmark2_validates_its_pictures_as_it_does_alone() {
    for variables in [&[], AS_GPU] {
        let (native, traced, report) = on_display(&["glmark2", "--validate"], variables);
        assert!(native.matches("Success").count() > 20, "{native}");
        assert_eq!((native, &report["coverage"]["whole"]), (traced, &true.into()));
    }
}
