//! Flags reach the probe, and those that make no sense are refused before the program starts.

use super::*;

fn settings_seen_by_the_probe(scratch: &Scratch, flags: &[&str]) -> Json {
    let output = succeed(&mut scratch.run(flags, r#"cd /; cat "$GPUTALLY_SPOOL/settings.json""#));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn each_mode_reaches_the_probe() {
    let scratch = Scratch::new();
    assert_eq!(settings_seen_by_the_probe(&scratch, &[])["mode"], "sampled");
    for mode in ["exact", "light", "instructions"] {
        assert_eq!(settings_seen_by_the_probe(&scratch, &[&format!("--{mode}")])["mode"], mode);
    }
}

#[test]
fn filters_reach_the_probe_and_a_range_turns_nvtx_on() {
    let flags = "--exact --kernel a<b,c> --kernel d --range step --skip 9 --marked-region --isolate --trace-all";
    let settings =
        settings_seen_by_the_probe(&Scratch::new(), &flags.split(' ').collect::<Vec<_>>());
    assert_eq!(settings["kernels"], serde_json::json!(["a<b,c>", "d"]));
    assert_eq!((&settings["ranges"][0], &settings["skip"]), (&"step".into(), &9.into()));
    for switch in ["nvtx", "marked_region", "isolate", "trace_all"] {
        assert_eq!(settings[switch], true, "{switch}");
    }
}

#[test]
fn a_list_of_counters_may_have_spaces_gaps_and_repeats() {
    let flags = ["--counters", "time_ns, samples_passed,,", "--counters", "TIME_NS"];
    let settings = settings_seen_by_the_probe(&Scratch::new(), &flags);
    let names = settings["counters"]["names"].as_array().unwrap().iter().map(|it| &it["name"]);
    assert_eq!(names.collect::<Vec<_>>(), ["time_ns", "samples_passed"]);
}

#[test]
fn a_counter_that_no_device_measured_is_listed_and_a_set_is_not() {
    let scratch = Scratch::new();
    succeed(&mut scratch.run(&["-o", "p", "--exact", "--counters", "samples_passed,Memory"], ":"));
    let metrics = scratch.report(&["p"])["metrics"].to_string().to_lowercase();
    assert!(metrics.contains(r#""samples_passed""#) && !metrics.contains(r#""memory""#));
}

#[test]
fn flags_that_cannot_go_together_are_refused() {
    let scratch = Scratch::new();
    assert_says(&scratch.refusal(&["--exact", "--light"]), "cannot be used with");
    assert_says(&scratch.refusal(&["--light", "--instructions"]), "cannot be used with");
    assert_says(&scratch.refusal(&["--light", "--rerun"]), "--rerun works only with --exact");
    assert_says(&scratch.refusal(&["--kernel", "gemm"]), "--kernel works only with --exact");
    assert_says(&scratch.refusal(&["--light", "--trace-all"]), "drop one of the two");
    assert_says(&scratch.refusal(&["--light", "--nvtx"]), "drop one of the two");
}

#[test]
fn an_unknown_counter_gets_near_names() {
    let message = Scratch::new().refusal(&["--counters", "time_ns,fragment_invocatoins"]);
    assert_says(&message, "did you mean fragment_invocations");
}

#[test]
fn a_users_catalog_makes_its_counters_known_and_a_faulty_one_is_refused() {
    let scratch = Scratch::new();
    let flags = ["--catalog", "mine", "--counters", "sharing"];
    let catalog = |input| {
        let text = format!(
            "counter sharing = {input} / vertex_invocations\n  unit ratio\n  about Reuse\n"
        );
        fs::write(scratch.path("mine"), text).unwrap();
    };
    catalog("input_vertices");
    let settings = settings_seen_by_the_probe(&scratch, &flags);
    assert_eq!(settings["counters"]["names"][0]["kind"], "query");

    catalog("input_vertixes");
    assert_says(&scratch.refusal(&flags), "mine:1");
}

#[test]
fn a_catalogs_fault_is_the_one_found_by_the_device_that_it_was_written_for() {
    let scratch = Scratch::new();
    for (text, cause) in [
        ("counter r = input_vertices / vertex_invocatons", "did you mean vertex_invocations"),
        ("counter r = max(TA.BUSY) / time_nz", "named \"time_nz\""),
        ("when amd\ncounter r = max(TA.BUSSY)", "did you mean TA.BUSY"),
        ("when amd\ncounter r = max(TA.TA_BUSSY)", "did you mean TA.TA_BUSY"),
    ] {
        fs::write(scratch.path("mine"), format!("{text}\n unit ratio")).unwrap();
        assert_says(&scratch.refusal(&["--catalog", "mine", "--counters", "r"]), cause);
    }
}

#[test]
fn run_takes_the_groups_that_plan_takes() {
    let scratch = Scratch::new();
    fs::write(scratch.path("mine"), "group Mine\ncounter r = 2 * time_ns\n unit items").unwrap();
    let flags = ["--catalog", "mine", "--counters", "mine,all,default,GlobalMemory"];
    let settings = settings_seen_by_the_probe(&scratch, &flags);
    let names = settings["counters"]["names"].as_array().unwrap();
    assert_eq!(names.iter().filter(|name| name["kind"] == "group").count(), 4, "{names:?}");
}

#[test]
fn a_missing_catalog_or_cupti_is_refused() {
    let scratch = Scratch::new();
    assert_says(&scratch.refusal(&["--catalog", "absent"]), "the catalog absent: No such file");
    assert_says(&scratch.refusal(&["--cupti", "absent"]), "--cupti absent: No such file");
}

#[test]
fn bash_completes_a_flag_of_run() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(gputally run --mar) COMP_CWORD=2; _gputally gputally --mar run; echo $COMPREPLY"#;
    let output = succeed(Scratch::new().command("bash").args(["-c", script, GPUTALLY]));
    assert_eq!(stdout(&output), "--marked-region\n");
}
