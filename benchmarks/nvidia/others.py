"""A copy of known size, seen by `top`, under Vulkan and OpenCL, and by the library."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import GIB, WORKLOADS, Bench, near, run

EXAMPLES = Path(os.environ.get("EXAMPLES", "target/release/examples"))


def top(bench: Bench) -> None:
    """100 copies of 1 GiB a second. While `top` runs, a profile still gets the counters."""
    command = [str(bench.gputally), "top", "--format", "json", "--interval", "2000", "--count"]
    with subprocess.Popen(bench.case("paced-copy", 450)):
        time.sleep(0.8)
        reading = json.loads(run([*command, "1"]).stdout)
    for name in ["dram_read_bytes", "dram_write_bytes"]:
        near(bench, f"top, {name}", reading[name], reading["sampled_ns"] * 1e-7 * GIB, 0.03)
    with subprocess.Popen([*command, "2"], stdout=subprocess.DEVNULL):
        time.sleep(1)
        row = bench.profile("beside-top", bench.case("copy", 2000)).row("copy_kernel")
    near(bench, "a profile beside top", row["metrics"]["dram_read_bytes"], GIB, 0.02)


def vulkan(bench: Bench) -> None:
    """Labelled regions of 8 copies of 1 GiB, and the conformance suite on every API."""
    workload = [str(bench.gputally), "demo", "--workload"]
    done = bench.profile("vulkan-copy", [*workload, "--copy", "1024"])
    region = next(region for region in done.report["regions"] if region["name"] == "copy")
    for name in ["dram_read_bytes", "dram_write_bytes"]:
        near(bench, f"a Vulkan region, {name}", region["metrics"][name], 8 * GIB, 0.03)
    passed = bench.profile("vulkan-demo", workload).row("sky")["metrics"]["samples_passed"]
    bench.say("the demo's sky", f"{passed} samples", "262144", passed == 512 * 512)
    bench.say("gputally check", run([str(bench.gputally), "check"]).stdout[-1500:])


def opencl(bench: Bench) -> None:
    """A kernel that copies 1 GiB, on NVIDIA's OpenCL."""
    program = bench.out / "opencl-copy"
    run(["cc", "-O2", str(WORKLOADS / "copy.c"), "-o", str(program), "-l:libOpenCL.so.1"])
    os.environ["OCL_ICD_FILENAMES"] = "libnvidia-opencl.so.1"
    row = bench.profile("opencl", [str(program)]).row("copy")
    for name in ["dram_read_bytes", "dram_write_bytes"]:
        near(bench, f"OpenCL, {name}", row["metrics"][name], GIB, 0.03)
    bench.say("OpenCL, resources", str(row.get("resources")))


def false_alarms(bench: Bench) -> None:
    """20 pairs of equal runs."""
    settings = [f"GPUTALLY={bench.gputally}", "RULE=time_ns>+5%", f"KEEP={bench.out}"]
    script = str(WORKLOADS.parent / "false-alarms.sh")
    done = subprocess.run(
        ["env", *settings, script, *bench.case("ranges", 1000)], capture_output=True, text=True
    )
    bench.say("equal runs", done.stdout.splitlines()[-1], "none", done.returncode == 0)


def library(bench: Bench) -> None:
    """The examples, which `cargo build --release --examples` builds."""
    printed = run([str(EXAMPLES / "cuda_copy")]).stdout
    bench.say("the CUDA library", printed)
    for line in printed.splitlines():
        if line.startswith(("discrete:", "streaming:")):
            near(
                bench, f"the CUDA library, {line.split(':')[0]}", float(line.split()[1]), GIB, 0.03
            )
    waits = "most wait on long_scoreboard at copy+"
    bench.say("its instruction samples", printed.splitlines()[-1], waits, waits in printed)
    bench.say("the Vulkan library", run([str(EXAMPLES / "vulkan_stream")]).stdout)
