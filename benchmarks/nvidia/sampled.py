"""The default mode: accuracy, memory, and what it lets a program do."""

import statistics
import time

from harness import GIB, MIB, TIME, WORKLOADS, Bench, Run, by_shape, compare, near, run

PORTABLE = {
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "instructions": "smsp__inst_executed.sum",
}
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
LIMITS = {
    "warps": "launch__occupancy_limit_warps",
    "registers": "launch__occupancy_limit_registers",
    "shared": "launch__occupancy_limit_shared_mem",
    "blocks": "launch__occupancy_limit_blocks",
}
ONE_PASS = [TIME, *PORTABLE.values(), OCCUPANCY, *LIMITS.values()]
ROUNDS = 3


def train_reference(bench: Bench) -> None:
    bench.reference("train", bench.python("train_step.py", "--steps", 1), ONE_PASS)


def start_and_end(bench: Bench) -> None:
    """The time outside the steps, and the memory, that gputally adds."""
    command = bench.python("train_step.py")
    native, profiled = [], []
    for index in range(ROUNDS):
        native.append(run(command))
        profiled.append(bench.profile(f"default-{index}", command))
    added(bench, "train_step", native, profiled)


def added(bench: Bench, title: str, native: list[Run], profiled: list[Run]) -> None:
    def outside_steps(runs: list[Run]) -> float:
        return statistics.median(it.seconds - 300 * it.printed()["step_s"] for it in runs)

    seconds = outside_steps(profiled) - outside_steps(native)
    bench.say(f"time added outside the steps, {title}", f"{seconds:.2f} s", "3 s", seconds <= 3)
    own = max(own for done in profiled for own, _ in done.memory)
    bench.say(f"memory of gputally, {title}", f"{own // MIB} MiB", "1024 MiB", own <= GIB)


def accuracy(bench: Bench) -> None:
    """Each shape of train_step.py against Nsight Compute in a single pass."""
    train_reference(bench)
    for title, flags in [("eager", []), ("graph", ["--graph"])]:
        done = bench.profile(f"accuracy-{title}", bench.python("train_step.py", *flags))
        if title == "graph":
            command = bench.python("train_step.py", "--graph", "--steps", 1)
            bench.reference("train-graph", command, ONE_PASS)
        reference = "train" if title == "eager" else "train-graph"
        compare(bench, f"train_step, {title}", done, reference, PORTABLE, (0.03, 0.1))
        occupancy_limits(bench, done, reference)


def occupancy_limits(bench: Bench, done: Run, reference: str) -> None:
    """The driver cuts the shared pool to what is needed, so its limit counts where it binds."""
    rows, wrong = by_shape(done), []
    for shape, expected in bench.references[reference].items():
        occupancy = rows[shape]["occupancy"]
        theirs = {limit: expected[metric] for limit, metric in LIMITS.items()}
        pairs = [(it, occupancy["limits"].get(it), theirs[it]) for it in LIMITS if it != "shared"]
        pairs.append(("resident", occupancy["resident_groups"], min(theirs.values())))
        wrong += [f"{shape[0][:40]} {shape[1]} {pair}" for pair in pairs if pair[1] != pair[2]]
    measured = f"{len(wrong)} of {len(LIMITS) * len(bench.references[reference])} differ"
    bench.say("occupancy limits", " ".join([measured, *wrong[:8]]), "none", not wrong)


def carveouts(bench: Bench) -> None:
    """Kernels that prefer L1, against CUPTI: Nsight Compute drops a launch's own preference."""
    ours, theirs = (
        [row["occupancy"]["resident_groups"] for _, row in sorted(by_shape(done).items())]
        for done in (
            bench.profile("carveouts", bench.case("carveouts")),
            bench.profile("carveouts-all", bench.case("carveouts"), "--trace-all"),
        )
    )
    bench.say("blocks on an SM", str(ours), str(theirs), ours == theirs)


def other_program(bench: Bench, program: str) -> None:
    """A program that nothing was tuned on, against Nsight Compute in a single pass."""
    bench.reference(program, bench.python("models.py", program, "--steps", 1), ONE_PASS)
    # JAX's steps take ten times as long as the others.
    steps = 50 if program == "jax" else 200
    done = bench.profile(program, bench.python("models.py", program, "--steps", steps))
    compare(bench, program, done, program, PORTABLE, (0.03, 0.1))


def arithmetic(bench: Bench) -> None:
    """Copies of a known size: once, in a loop, in a graph, and in child processes."""
    children = ["sh", "-c", "{0} && {0}".format(" ".join(bench.case("copy", 500)))]
    for title, command, calls in [
        ("once", bench.case("copy", 1), 1),
        ("loop", bench.case("copy", 2000), 2000),
        ("graph", bench.case("graph", 1000), 1001),
        ("children", children, 1000),
    ]:
        done = bench.profile(f"copy-{title}", command)
        row = done.row("copy_kernel")
        bench.say(f"copy, {title}, calls", str(row["calls"]), str(calls), row["calls"] == calls)
        for metric in ["dram_read_bytes", "dram_write_bytes"]:
            # A lone copy leaves its last writes in the cache.
            tolerance = 0.05 if title == "once" and "write" in metric else 0.02
            near(bench, f"copy, {title}, {metric}", row["metrics"][metric], GIB, tolerance)
        if title == "once":
            seconds = done.seconds - run(command).seconds
            bench.say("time added to a short program", f"{seconds:.2f} s", "3 s", seconds <= 3)


def probe_memory(bench: Bench) -> None:
    """The program's memory under gputally, against a trace by CUPTI that keeps nothing."""
    bare = bench.out / "bare_trace.so"
    flags = ["-shared", "-Xcompiler", "-fPIC", "-lcupti", "-o", str(bare)]
    run(["nvcc", str(WORKLOADS / "bare_trace.cu"), *flags])
    command = bench.case("hot", 8000)
    theirs = max(map(sum, run(["env", f"CUDA_INJECTION64_PATH={bare}", *command]).memory))
    ours = max(child for _, child in bench.profile("memory-probe", command).memory)
    extra = (ours - theirs) // MIB
    bench.say("memory of the probe beyond CUPTI's own", f"{extra} MiB", "64 MiB", extra <= 64)


def ranges(bench: Bench) -> None:
    """The marked region, and NVTX ranges."""
    for case, kernel in [("ranges", "hot_loop"), ("graph", "copy_kernel")]:
        done = bench.profile(f"marked-{case}", bench.case(case, 50), "--marked-region")
        calls = [row["calls"] for row in done.report["rows"]]
        bench.say(f"marked region, {kernel}", f"calls {calls}", "[50, 50]", calls == [50, 50])
    bench.profile("nvtx", bench.case("ranges", 50), "--nvtx")
    grouped = [
        str(bench.gputally),
        "report",
        "--group-by",
        "range",
        str(bench.out / "nvtx.gputally"),
    ]
    table = run(grouped).stdout
    bench.say("NVTX ranges", table, "forward within step", "forward" in table and "step" in table)


def own_profiler(bench: Bench) -> None:
    """A program that starts torch.profiler keeps working, and we count on."""
    done = bench.profile("own-profiler", bench.python("models.py", "own-profiler"))
    met = "torch.profiler saw 7" in done.stdout and done.row("add")["calls"] == 203
    bench.say("a program with its own profiler", done.stdout.strip(), "7, and later calls", met)


def killed(bench: Bench) -> None:
    """A program that is killed loses at most a second of its 100 launches a second."""
    start = time.perf_counter()
    command = ["sh", "-c", " ".join(["timeout -s KILL 3", *bench.case("paced-copy", 900), "; :"])]
    row = bench.profile("killed", command).row("copy_kernel")
    measured = f"{row['calls']} launches kept, {time.perf_counter() - start:.1f} s in all"
    bench.say("killed after 3 s", measured, "150 or more", row["calls"] >= 150)
    near(bench, "its dram_read_bytes", row["metrics"]["dram_read_bytes"], GIB, 0.02)
