//! Runs a test's body in a process of its own, since drivers and layers are chosen by variables.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use gputally_conformance::vulkan::VulkanRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::{ListKind, Plan, Results, SampleId, Settings};
use gputally_test_layer::TestLayer;
use gputally_vulkan::{Adapter, Options};

pub const TIMEOUT: Duration = Duration::from_secs(20);
const CHILD: &str = "GPUTALLY_TEST_CHILD";

/// What the body printed. In the child, this runs the body and does not return.
pub fn output_of(
    environment: impl FnOnce() -> Vec<(String, OsString)>,
    body: impl FnOnce(),
) -> String {
    if std::env::var_os(CHILD).is_some() {
        body();
        println!("{CHILD} finished");
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([&test, "--exact", "--include-ignored", "--nocapture"]).env(CHILD, "1");
    child.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
    let output = child.envs(environment()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(text.contains(&format!("{CHILD} finished")), "{}\n{text}", output.status);
    text
}

pub fn validated(environment: impl FnOnce() -> Vec<(String, OsString)>, body: impl FnOnce()) {
    let text = output_of(environment, body);
    assert!(!text.contains("Validation Error"), "{text}");
}

pub fn lavapipe() -> Vec<(String, OsString)> {
    vec![("VK_ICD_FILENAMES".into(), gputally_test_layer::lavapipe().into())]
}

pub fn on_lavapipe(body: impl FnOnce(&VulkanRig)) {
    validated(lavapipe, || body(&rig()));
}

/// Gives the layer's log.
pub fn under(layer: impl FnOnce() -> TestLayer, body: impl FnOnce(&VulkanRig)) -> Vec<String> {
    let mut made = None;
    validated(|| made.insert(layer()).environment(), || body(&rig()));
    made.unwrap().log()
}

pub fn rig() -> VulkanRig {
    VulkanRig::new(Adapter::best().unwrap().open().unwrap(), &Options::default()).unwrap()
}

/// A device with no extensions, as RenderDoc and other clients of GPUPerfAPI have.
pub fn plain_rig(options: &Options) -> VulkanRig {
    VulkanRig::new(Adapter::best().unwrap().open_plain().unwrap(), options).unwrap()
}

pub fn triangles(count: u32) -> Workload {
    Workload::Triangles { count, scissor: [8, 4] }
}

/// Samples each workload under its index.
pub fn measure(rig: &VulkanRig, plan: &Plan, work: &[Workload]) -> Results {
    measure_with(rig, plan, &Settings::default(), work)
}

pub fn measure_with(
    rig: &VulkanRig,
    plan: &Plan,
    settings: &Settings,
    work: &[Workload],
) -> Results {
    let session = rig.context().session_with(plan, settings).unwrap();
    for pass in session.passes() {
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = pass.command_list(commands).unwrap();
        for (id, workload) in (0..).zip(work) {
            list.sample(SampleId(id), || rig.record(commands, workload)).unwrap();
        }
        list.end().unwrap();
        rig.end(commands).unwrap();
        rig.submit(commands).unwrap();
    }
    session.end().unwrap().wait(TIMEOUT).unwrap()
}

#[track_caller]
pub fn numbers(results: &Results, id: u32) -> Vec<f64> {
    let values = results.sample(SampleId(id)).unwrap().values();
    values.iter().map(|value| value.number().unwrap_or_else(|| panic!("{value:?}"))).collect()
}
