//! A real program's fault, from the run to the finding.

use super::*;

#[test]
fn eight_layers_are_overdraw_and_one_is_not() {
    let scratch = Scratch::new();
    let draw = |layers| {
        let mut run = scratch.command(GPUTALLY);
        run.args(["run", "-o", "out", "--"]).arg(gputally_testkit::tool("venv/bin/python"));
        run.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/run/layers.py"), layers]);
        let said = stderr(&succeed(run.env("WGPU_BACKEND_TYPE", "Vulkan")));
        (said, scratch.report(&["out"])["findings"].clone())
    };

    let (said, findings) = draw("8");
    assert_says(&said, "1. Overdraw");
    assert_eq!(findings[0]["rule"], "overdraw");
    assert_says(findings[0]["evidence"].as_str().unwrap(), "for 16384 pixels: 8.");
    assert_eq!(draw("1").1, serde_json::json!([]));
}
