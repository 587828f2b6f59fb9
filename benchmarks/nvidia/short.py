"""Graphs and short kernels: counters against Nsight Compute, and times against CUPTI's trace."""

import statistics

from harness import MIB, TIME, Bench, Run, by_shape, run
from sampled import ONE_PASS, PORTABLE

SHORT_NS = 5e3
PROGRAMS = {
    "generate": ["generate.py", "--graph"],
    "batch": ["generate_batch.py"],
    "train": ["train_step.py"],
}
HAZARDS = [
    "updated",
    "nested",
    "conditional",
    "threads",
    "awkward",
    "peers 2",
    "peers 24",
    "graph-peers 8",
    "graph-peers 24",
    "late-peers 24",
    "thread-peers 7 500",
    "thread-peers 8 1",
    "thread-peers 24 1",
    "resident",
    "captures",
]


def accuracy(bench: Bench, program: str) -> None:
    command = bench.python(*PROGRAMS[program])
    bench.reference(
        program,
        [*command, "--steps", "1"],
        ONE_PASS if program == "train" else [TIME, *PORTABLE.values()],
    )
    done = bench.profile(f"short-{program}", command, "--marked-region")
    counters(bench, program, done)
    times(
        bench,
        program,
        done,
        bench.profile(f"all-{program}", command, "--marked-region", "--trace-all"),
    )
    lines(bench, program, done)
    if program == "generate":
        # Unlike in turns, it has the sampler to itself, and pays for all of its bursts.
        ratio = done.printed()["step_s"] / run(command).printed()["step_s"]
        bench.say(f"{program}, mean step when run alone", f"{ratio:.3f}x", "1.08x", ratio <= 1.08)


def counters(bench: Bench, program: str, done: Run) -> None:
    rows, reference = by_shape(done), bench.references[program]
    held = []
    for metric, theirs in PORTABLE.items():
        errors: dict[bool, list[float | None]] = {True: [], False: []}
        for shape, expected in reference.items():
            value = rows.get(shape, {}).get("metrics", {}).get(metric)
            error = None if value is None else abs(value - expected[theirs])
            is_short = (
                rows.get(shape, {}).get("metrics", {}).get("time_ns") or expected[TIME]
            ) < SHORT_NS
            errors[is_short].append(None if error is None else error / scale(metric, expected))
            if error is not None:
                held.append(error <= value * rows[shape].get("uncertainty", {}).get(metric, 0))
        say_errors(bench, f"{program}, {metric}, over 5 µs", errors[False], (0.03, 0.1, 1))
        if metric == "instructions" and errors[True]:
            say_errors(bench, f"{program}, {metric}, under 5 µs", errors[True], (0.05, 0.25, 0.75))
    share = statistics.mean(held or [0])
    bench.say(
        f"{program}, intervals that hold the reference",
        f"{share:.0%} of {len(held)}",
        "85%",
        share >= 0.85,
    )


def scale(metric: str, expected: dict[str, float]) -> float:
    """A write counts when it leaves the cache, in whichever kernel, so all traffic measures it."""
    read, written = expected["dram__bytes_read.sum"], expected["dram__bytes_write.sum"]
    scales = {"dram_read_bytes": max(read, MIB), "dram_write_bytes": max(read + written, MIB)}
    return scales.get(metric, expected["smsp__inst_executed.sum"])


def say_errors(
    bench: Bench, what: str, errors: list[float | None], limits: tuple[float, float, float]
) -> None:
    known = sorted(error for error in errors if error is not None)
    median, ninetieth = (quantile(known, share) for share in (0.5, 0.9))
    bench.say(
        what,
        f"median {median:.1%}, 90th percentile {ninetieth:.1%}, for {len(known)} of {len(errors)}",
        f"{limits[0]:.0%}, {limits[1]:.0%}, {limits[2]:.0%} of the shapes",
        median <= limits[0] and ninetieth <= limits[1] and len(known) >= limits[2] * len(errors),
    )


def quantile(ordered: list[float], share: float) -> float:
    return ordered[int(share * (len(ordered) - 1) + 0.5)] if ordered else float("inf")


def times(bench: Bench, program: str, done: Run, traced: Run) -> None:
    same_calls(bench, program, done, traced)
    ours, theirs = (
        {shape: row["metrics"]["time_ns"] or 0.0 for shape, row in by_shape(it).items()}
        for it in (done, traced)
    )
    off_ns = sorted(abs(ours.get(shape, 0) - time) for shape, time in theirs.items())
    near = sum(abs(ours.get(it, 0) - time) <= max(0.03 * time, 100) for it, time in theirs.items())
    measured = (
        f"{near} of {len(theirs)} shapes; off by {quantile(off_ns, 0.5):.0f} ns at the median"
    )
    bench.say(
        f"{program}, mean time within 3% or 100 ns of --trace-all",
        measured,
        "all",
        near == len(theirs),
    )
    if steps := done.report["steps"]:
        shares = [total_ns(it) / steps["count"] / steps["median_ns"] for it in (done, traced)]
        measured = "{:.1%}, and by --trace-all {:.1%}".format(*shares)
        bench.say(f"{program}, launches' times as a share of an untimed step", measured)


def total_ns(done: Run) -> float:
    return sum(row["calls"] * (row["metrics"]["time_ns"] or 0.0) for row in done.report["rows"])


def same_calls(bench: Bench, what: str, done: Run, traced: Run) -> None:
    ours, theirs = (
        sorted((row["name"], str(row.get("grid")), row["calls"]) for row in it.report["rows"])
        for it in (done, traced)
    )
    unlike = [str(row)[-70:] for row in set(ours) ^ set(theirs)]
    bench.say(
        f"{what}, rows whose calls are not CUPTI's", f"{len(unlike)} {unlike[:4]}", "0", not unlike
    )


def lines(bench: Bench, program: str, done: Run) -> None:
    sites = [site for row in done.report["rows"] for site in row.get("sites", [])]
    in_python = sum(site["time_ns"] or 0 for site in sites if (site["file"] or "").endswith(".py"))
    share = in_python / total_ns(done)
    bench.say(f"{program}, GPU time with a Python line", f"{share:.1%}", "95%", share >= 0.95)


def other_lines(bench: Bench, program: str) -> None:
    command = bench.python("models.py", program)
    lines(bench, program, bench.profile(f"lines-{program}", command, "--marked-region"))


def hazards(bench: Bench) -> None:
    """Results as without gputally, and calls as CUPTI counts them, or else a loss that is told."""
    for case in HAZARDS:
        done, traced = hazard(bench, case, [[], ["--trace-all"]])
        same_calls(bench, case, done, traced)
    [done] = hazard(bench, "resident-batch", [[]])
    is_whole = done.report["coverage"]["whole"]
    bench.say("resident-batch, called whole", str(is_whole), "False", not is_whole)


def races(bench: Bench) -> None:
    """Threads race for the driver's channels only once in a process, so it takes many."""
    command = [bench.built("hazards"), "thread-peers", "24", "1"]
    native = run(command, 20).stdout
    unlike = sum(bench.profile("race", command, "--light").stdout != native for _ in range(30))
    bench.say("runs of 30 in which a kernel gave up", str(unlike), "0", not unlike)


def hazard(bench: Bench, case: str, ways: list[list[str]]) -> list[Run]:
    """Profiles a case with each list of flags, which must leave its result alone."""
    command = [bench.built("hazards"), *case.split()]
    native, runs = run(command, 20).stdout, []
    for flags in ways:
        title = " ".join([case, *flags])
        done = bench.profile(f"hazard-{title.replace(' ', '-')}", command, *flags)
        bench.say(f"{title}, result", done.stdout, native, done.stdout == native)
        runs.append(done)
    return runs
