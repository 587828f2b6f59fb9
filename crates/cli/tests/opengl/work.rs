//! Rows, counts, lines and frames.

use crate::*;

const COUNTS: [&str; 4] =
    ["input_vertices", "input_primitives", "samples_passed", "compute_invocations"];

/// The samples are the scissor's pixels, for each instance. The dispatch is 3 x 2 groups of 8 x 4.
pub const FRAMES: [&str; 9] = [
    "clear attachments: 12 copy - - - -",
    "red: 12 draw 6 2 128 -",
    "scene/blit image: 12 copy - - - -",
    "scene/cull: 12 dispatch - - - 192",
    "scene/cull: 12 region 0 0 0 192",
    "scene/trees: 12 draw 30 10 160 -",
    "scene/trees: 12 region 30 10 160 0",
    "scene: 12 region 30 10 160 192",
    "vert + frag: 12 draw 6 2 2304 -",
];

#[test]
fn each_call_has_its_row_its_counts_and_its_line() {
    let run = Run::of(&["frames"], &[]);
    assert_eq!(run.rows(&COUNTS), FRAMES);
    run.assert_is_whole();
    let red = run.row("red");
    assert_eq!([&red["quality"]["time_ns"], &red["quality"]["samples_passed"]], ["exact"; 2]);
    assert_eq!(red["metrics"]["geometry_invocations"].as_f64(), Some(0.0));
    let line = include_str!("program.c").lines().position(|it| it.contains("the quad's line"));
    assert_eq!(red["sites"][0]["line"], line.unwrap() + 1);
    assert_eq!(red["sites"][0]["function"], "quad");

    let total = |chosen: &dyn Fn(&Json) -> bool| -> f64 {
        let rows = every_row(&run.report).filter(|row| chosen(row));
        rows.map(|row| row["total_time_ns"].as_f64().unwrap()).sum()
    };
    let is_within = |row: &Json| row["name"].as_str().unwrap().starts_with("scene/");
    let parts = total(&|row| is_within(row) && row["kind"] != "region");
    assert!(parts > 0.0 && (total(&|row| row["name"] == "scene") / parts - 1.0).abs() < 1e-6);

    let by_program = rows(&run.report_with(&["--group-by", "pipeline"]), &["input_vertices"]);
    assert!(by_program.contains(&"red: 24 draw 18".into()), "{by_program:?}");
}

#[test]
fn a_planted_hitch_is_the_slowest_frame() {
    let steps = &Run::of(&["frames"], &[]).report["steps"];
    assert_eq!((&steps["found_by"], &steps["count"]), (&"frames".into(), &12.into()));
    assert_eq!(steps["slowest"][0]["index"], 7);
    assert!(steps["slowest"][0]["time_ns"].as_f64() > Some(7e8));
}

#[test]
fn results_that_come_late_are_the_same_and_their_times_are_shared_unless_isolated() {
    for (flag, quality) in [("--trace-all", "shared"), ("--isolate", "exact")] {
        let run = Run::unchanged(&[flag], &PROGRAM, &["frames"], AS_GPU);
        assert_eq!(run.rows(&COUNTS), FRAMES);
        assert!(run.row("red")["quality"]["time_ns"].as_str().unwrap().starts_with(quality));
    }
}

#[test]
fn opengl_es_has_times_and_the_counts_that_follow_from_arguments() {
    let run = Run::of(&["frames", "es"], &[]);
    let without_samples = FRAMES.map(|row| {
        let mut words: Vec<_> = row.split(' ').collect();
        let samples = words.len() - 2;
        words[samples] = "-";
        words.join(" ")
    });
    assert_eq!(run.rows(&COUNTS), without_samples);
    assert!(run.row("red")["metrics"]["time_ns"].as_f64() > Some(0.0));
    assert!(run.row("red")["quality"]["samples_passed"].to_string().contains("OpenGL ES has no"));
}

#[test]
fn the_programs_queries_bindings_and_errors_stay_its_own() {
    for variables in [&[], AS_GPU] {
        let run = Run::of(&["queries"], variables);
        assert!(run.printed.contains("samples 64, error 0\nany 1, error 0\nvertices 6, error 0\n"));
        assert!(run.printed.contains("bound 1, active 0, error 500\nEGL's error 3006\n"));
        let mut rows = run.rows(&["input_vertices", "samples_passed"]);
        rows.retain(|row| row.contains(" draw "));
        let expected = ["any: 1 draw 6 -", "red: 3 draw 6 64", "samples: 1 draw 6 -"];
        assert_eq!(
            rows,
            [&expected[..], &["timer: 1 draw 6 64", "vertices: 1 draw - 64"]].concat()
        );
        assert!(run.row("any")["quality"]["samples_passed"].to_string().contains("own query"));
    }
}

#[test]
fn a_display_list_draws_when_it_is_called_and_vertices_between_begin_and_end_are_one_draw() {
    // One triangle, three lists of two, and a rectangle of 4 x 4 pixels.
    let samples = f64::from(64 + 3 * 128 + 16) / 5.0;
    let rows = Run::of(&["legacy"], &[]).rows(&["samples_passed"]);
    assert_eq!(rows, [format!("fixed function: 5 draw {samples}")]);
}

#[test]
fn a_program_pipeline_is_named_by_its_label_or_its_stages() {
    let rows = Run::of(&["pipelines"], &[]).rows(&["samples_passed"]);
    assert_eq!(rows, ["vert + shade: 1 draw 64", "whole: 1 draw 16"]);
}

#[test]
fn a_rows_shaders_can_be_written_out_if_they_were_kept() {
    let run = Run::with(&["--keep-shaders"], &PROGRAM, &["pipelines"], &[]);
    let (profile, out) = (run.folder.path().join("profile"), run.folder.path().join("out"));
    stdout(gputally(&[]).arg("shaders").arg(profile).args(["whole", "-o"]).arg(&out));
    let read = |file: std::io::Result<std::fs::DirEntry>| std::fs::read_to_string(file?.path());
    let texts: Vec<_> = out.read_dir().unwrap().map(|file| read(file).unwrap()).collect();
    assert!(texts.len() == 2 && texts.concat().contains("#version 430\nout vec4 colour;"));
}

#[test]
fn counters_are_chosen_and_computed_as_on_other_apis() {
    let catalog = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&catalog, "counter each = samples_passed / input_primitives\n unit ratio")
        .unwrap();
    let flags = ["--catalog", catalog.path().to_str().unwrap(), "--counters", "each"];
    let rows = Run::with(&flags, &PROGRAM, &["many"], AS_GPU).rows(&["each", "input_vertices"]);
    assert_eq!(rows, ["red: 3000 draw 32 -"]);
}

#[test]
fn uploads_and_reads_into_buffers_are_copies_and_storage_without_data_is_not() {
    let expected = [
        "copy image to buffer: 1 copy",
        "flush mapped buffer: 1 copy",
        "unmap buffer: 1 copy",
        "upload buffer: 2 copy",
        "upload image: 3 copy",
    ];
    for scene in [&["uploads"][..], &["uploads", "es"]] {
        let run = Run::of(scene, &[]);
        assert!(run.printed.ends_with("error 0\n"), "{}", run.printed);
        assert_eq!(run.rows(&[]), expected);
        assert!(run.row("upload image")["metrics"]["time_ns"].as_f64() > Some(0.0));
    }
}

#[test]
fn a_planted_sleep_is_the_first_cause_of_idle_time() {
    let line = include_str!("program.c").lines().position(|it| it.contains("the sleep's line"));
    let first = &Run::of(&["paused"], &[]).report["idle"][0];
    assert_eq!((&first["cause"], &first["line"]), (&"host".into(), &(line.unwrap() + 1).into()));
}

#[test]
fn two_windows_make_one_frame() {
    let steps = &Run::of(&["windows"], &[]).report["steps"];
    assert_eq!((&steps["found_by"], &steps["launches"]), (&"frames".into(), &2.into()));
}
