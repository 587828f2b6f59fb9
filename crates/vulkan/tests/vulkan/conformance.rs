//! The suite that every back end runs.

use gputally_conformance::{KnownFailure, Outcome, Report, Rig};
use gputally_test_layer::TestLayer;
use gputally_vulkan::ash::vk;
use gputally_vulkan::{Adapter, Options};

use crate::harness::*;

/// What lavapipe itself gets wrong.
fn lavapipe_faults(report: &Report) -> Vec<KnownFailure> {
    let fault = KnownFailure {
        scenario: "discarded fragments",
        counters: &["PSINVOCATIONS"],
        cause: "invocations that discard are not counted",
    };
    let driver = Adapter::best().unwrap().driver().unwrap();
    let release: u32 = driver.split_once("Mesa ").unwrap().1[..2].parse().unwrap();
    let has_it = match release {
        ..=22 => false,
        25 => true,
        // Other releases have not been tried.
        _ => report.checks().any(|(name, check)| name == fault.scenario && !check.passed()),
    };
    Vec::from_iter(has_it.then_some(fault))
}

#[test]
fn all_29_counters_agree_with_arithmetic() {
    on_lavapipe(|rig| {
        let report = gputally_conformance::run(rig);
        report.assert_conforms(&lavapipe_faults(&report));
        assert!(report.scenarios.iter().all(|(_, outcome)| matches!(outcome, Outcome::Checked(_))));
        assert_eq!(report.proven_counters().len(), 29, "{:?}", report.proven_counters());
    });
}

#[test]
fn a_device_without_extensions_conforms_by_resetting_on_its_queue() {
    validated(lavapipe, || {
        let rig = plain_rig(&Options::default());
        let report = gputally_conformance::run(&rig);
        report.assert_conforms(&lavapipe_faults(&report));
        assert_eq!(report.proven_counters().len(), 14);
        let refusal = rig.context().plan(["SOPRIMSWRITTEN"]).unwrap_err().to_string();
        assert!(refusal.contains("created without VK_EXT_transform_feedback"), "{refusal}");
    });
}

#[test]
fn a_compute_only_queue_conforms_with_what_it_can_count() {
    let layer = || TestLayer::plain().with("QUEUE_FLAGS", vk::QueueFlags::COMPUTE.as_raw().into());
    under(layer, |rig| {
        let report = gputally_conformance::run(rig);
        report.assert_conforms(&[]);
        assert_eq!(Vec::from_iter(report.proven_counters()), ["CSINVOCATIONS", "GPUTIME"]);
        let refusal = rig.context().plan(["input_vertices"]).unwrap_err().to_string();
        assert!(refusal.contains("queue family 0 does no graphics"), "{refusal}");
    });
}

#[test]
fn a_declared_failure_that_passes_is_a_surprise() {
    on_lavapipe(|rig| {
        let report = gputally_conformance::run(rig);
        let mut known = lavapipe_faults(&report);
        known.push(KnownFailure { scenario: "dispatch", counters: &["CSINVOCATIONS"], cause: "" });
        let surprises = report.surprises(&known);
        assert_eq!(surprises, ["dispatch: CSINVOCATIONS was to fail, and did not"]);
    });
}

#[test]
fn the_validation_layer_is_watching() {
    let text = output_of(lavapipe, || {
        let rig = rig();
        let commands = rig.begin(gputally_core::ListKind::Primary).unwrap();
        // SAFETY: lavapipe only stores the command, and it is never submitted.
        unsafe { rig.device().cmd_dispatch(commands, 1, 1, 1) };
    });
    assert!(text.contains("Validation Error"), "{text}");
}

#[test]
fn the_committed_shaders_are_those_of_their_sources() {
    let shaders = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../conformance/shaders");
    let fresh = tempfile::tempdir().unwrap();
    let compile = std::process::Command::new(shaders.join("compile")).arg(fresh.path()).status();
    assert!(compile.unwrap().success());
    let mut compared = 0;
    for entry in std::fs::read_dir(fresh.path()).unwrap().flatten() {
        let [new, old] = [entry.path(), shaders.join(entry.file_name())]
            .map(|path| std::fs::read(path).unwrap());
        // Another release of the compiler, named in the third word, may write other code.
        assert!(
            new[8..12] != old[8..12] || new == old,
            "run shaders/compile for {:?}",
            entry.file_name()
        );
        compared += 1;
    }
    assert_eq!(compared, 12);
}

#[test]
#[ignore = "needs Mesa's backports: run scripts/test --all"]
fn a_newer_lavapipe_conforms_too() {
    let newer = || {
        let mut variables = gputally_test_layer::radv_environment();
        variables.retain(|(name, _)| name != "LD_PRELOAD");
        for (_, manifest) in variables.iter_mut().filter(|(name, _)| name == "VK_ICD_FILENAMES") {
            *manifest = std::path::Path::new(manifest).with_file_name("lvp_icd.json").into();
        }
        variables
    };
    validated(newer, || {
        let report = gputally_conformance::run(&rig());
        report.assert_conforms(&lavapipe_faults(&report));
        assert_eq!(report.proven_counters().len(), 29);
    });
}
