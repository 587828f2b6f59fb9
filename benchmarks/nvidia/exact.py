"""Exact counters, instruction samples, and what every mode must leave alone."""

import statistics

from harness import GIB, MIB, TIME, WORKLOADS, Bench, Run, by_shape, compare, near, run
from sampled import OCCUPANCY, train_reference

ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
INSTRUCTIONS = "smsp__inst_executed.sum"
TWELVE = [
    TIME,
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    INSTRUCTIONS,
    OCCUPANCY,
    f"sm__throughput{ELAPSED}",
    f"gpu__compute_memory_throughput{ELAPSED}",
    "lts__t_sector_hit_rate.pct",
    "l1tex__t_sector_hit_rate.pct",
    f"sm__pipe_tensor_cycles_active{ELAPSED}",
    "smsp__warp_issue_stalled_long_scoreboard_per_warp_active.pct",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
]
LAUNCH = """grid_dim_x grid_dim_y grid_dim_z grid_size block_dim_x block_dim_y block_dim_z
    block_size thread_count registers_per_thread registers_per_thread_allocated shared_mem_per_block
    shared_mem_per_block_static shared_mem_per_block_dynamic shared_mem_per_block_driver
    shared_mem_per_block_allocated shared_mem_config_size sm_count waves_per_multiprocessor
    occupancy_limit_blocks occupancy_limit_registers occupancy_limit_shared_mem
    occupancy_limit_warps"""
FACTS = [
    *(f"launch__{name}" for name in LAUNCH.split()),
    "sm__maximum_warps_per_active_cycle_pct",
    "sm__maximum_warps_avg_per_active_cycle",
    "smsp__maximum_warps_avg_per_active_cycle",
]
EXACT = ["--exact", "--counters", ",".join(TWELVE)]
MODES = {"default": [], "exact": EXACT, "light": ["--light"], "instructions": ["--instructions"]}


def against_one_pass(bench: Bench, title: str, done: Run, reference: str) -> None:
    names = {name: name for name in TWELVE[:5] if name != INSTRUCTIONS}
    compare(bench, title, done, reference, names, (0.03, 0.1))
    compare(bench, title, done, reference, {INSTRUCTIONS: INSTRUCTIONS}, (0.001, 0.001))
    rows = by_shape(done)
    quality = [rows[shape]["quality"] for shape in bench.references[reference] if shape in rows]
    lacking = sum(any(not it[name].startswith("exact") for name in TWELVE) for it in quality)
    bench.say(f"{title}, shapes without all 12 exactly", f"{lacking} of {len(quality)}")


def accuracy(bench: Bench) -> None:
    """The 12 metrics for every shape of train_step.py, and the time that they add."""
    train_reference(bench)
    command = bench.python("train_step.py", "--steps", 100)
    native, done = run(command), bench.profile("exact", command, *EXACT)
    against_one_pass(bench, "exact", done, "train")
    bench.added_by_exact = done.seconds - native.seconds
    bench.say("time added by --exact to 100 steps", f"{bench.added_by_exact:.2f} s")
    last = f"{done.printed()['median_step_s'] * 1e3:.2f} ms"
    bench.say("its median step", f"{last}, against {native.printed()['median_step_s'] * 1e3:.2f}")
    extra = max(map(sum, done.memory)) - max(map(sum, native.memory))
    bench.say("its memory, with the probe", f"{extra // MIB} MiB", "1024 MiB", extra <= GIB)


def other_program(bench: Bench, program: str) -> None:
    """The same on a program that nothing was tuned on."""
    command = bench.python("models.py", program, "--steps", 40)
    against_one_pass(
        bench, f"exact, {program}", bench.profile(f"exact-{program}", command, *EXACT), program
    )


def peer(bench: Bench) -> None:
    """What Nsight Compute adds for the 12 metrics of one step. It takes two minutes."""
    command = bench.python("train_step.py", "--steps", 1)
    seconds = bench.nsight("train-twelve", command, TWELVE).seconds - run(command).seconds
    ratio = seconds / bench.added_by_exact
    bench.say("time added by Nsight Compute to one step", f"{seconds:.1f} s")
    bench.say("against --exact on 100 steps", f"{ratio:.1f}x", "15x", ratio >= 15)


def hard_cases(bench: Bench) -> None:
    """Unlike launches of one shape, kernels that wait for each other, graphs, and one-offs."""
    row = bench.profile("unequal", bench.case("unequal", 60), *EXACT).row("strided_copy")
    sizes = sorted(kind["metrics"]["dram__bytes_read.sum"] for kind in row["variants"])
    bench.say("kinds of an unequal kernel", str(len(sizes)), "2", len(sizes) == 2)
    for size, expected in zip(sizes, [100 * MIB, 1000 * MIB]):
        near(bench, f"its kind of {expected // MIB} MiB", size, expected, 0.03)
    near(bench, "its mean", row["metrics"]["dram__bytes_read.sum"], 325 * MIB, 0.03)

    for mode, flags in MODES.items():
        printed = bench.profile(f"peers-{mode}", bench.case("peers", 40), *flags).stdout.strip()
        bench.say(f"waiting peers, {mode}", printed, "gave up 0", printed == "gave up 0")

    row = bench.profile("exact-graph", bench.case("graph", 3000), *EXACT).row("copy_kernel")
    what = f"a kernel in a graph ({row['quality']['dram__bytes_read.sum']})"
    near(bench, what, row["metrics"]["dram__bytes_read.sum"], GIB, 0.03)

    done = bench.profile("rerun", bench.case("once"), *EXACT, "--rerun")
    rows = by_shape(done).values()
    have = [sum(row["metrics"][name] is not None for name in TWELVE) for row in rows]
    bench.say("--rerun", f"{have} metrics in {done.seconds:.1f} s", "12 each", have == [12] * 3)
    near(bench, "its copy", done.row("copy_kernel")["metrics"]["dram__bytes_read.sum"], GIB, 0.03)

    for flag, text in [("--range", "forward"), ("--kernel", "scale")]:
        done = bench.profile(f"filter{flag}", bench.case("ranges", 20), *EXACT, flag, text)
        rows = by_shape(done).values()
        names = sorted({row["name"] for row in rows if row["metrics"][INSTRUCTIONS] is not None})
        met = len(names) == 1 and "scale" in names[0]
        bench.say(f"{flag} {text}", f"measured {names}", "only scale", met)


def other_names(bench: Bench) -> None:
    """Metrics that patch the kernel, a breakdown, and facts of a launch, against Nsight Compute."""
    counts = ["smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", INSTRUCTIONS]
    counts += ["smsp__sass_inst_executed_op_global_ld.sum", "device__attribute_l2_cache_size"]
    busiest = f"sm__inst_executed_pipe_xu{ELAPSED}"
    bench.nsight("names", bench.case("ranges", 2), [*counts, busiest])
    counters = ",".join([*counts, "breakdown:sm__throughput"])
    done = bench.profile("names", bench.case("ranges", 50), "--exact", "--counters", counters)
    equal(bench, "counts", done, "names", counts)
    theirs = max(it[busiest] for it in bench.references["names"].values())
    near(bench, "a breakdown's busiest", done.row("hot_loop")["metrics"][busiest], theirs, 0.1)

    bench.nsight("facts", bench.python("train_step.py", "--steps", 1), FACTS)
    command = bench.python("train_step.py", "--steps", 1)
    equal(
        bench,
        "facts",
        bench.profile("facts", command, "--counters", ",".join(FACTS)),
        "facts",
        FACTS,
    )


def equal(bench: Bench, title: str, done: Run, reference: str, names: list[str]) -> None:
    """Nsight Compute prints two decimals."""
    rows, expected = by_shape(done), bench.references[reference]
    pairs = [
        (name, rows[shape]["metrics"][name], expected[shape][name])
        for shape in expected
        for name in names
    ]
    wrong = [pair for pair in pairs if pair[1] is None or abs(pair[1] - pair[2]) > 0.006]
    bench.say(title, f"{len(wrong)} of {len(pairs)} differ {wrong[:8]}", "none", not wrong)


def most_memory(bench: Bench) -> None:
    """Three sets on a program whose graph is left to the sampler, so that both are at work."""
    command = bench.python("train_step.py", "--graph")
    done = bench.profile("most-memory", command, "--exact", "--counters", "memory,stalls,compute")
    extra = max(map(sum, done.memory)) - max(map(sum, run(command).memory))
    bench.say("memory, three sets and a graph", f"{extra // MIB} MiB", "1024 MiB", extra <= GIB)


def same_results(bench: Bench) -> None:
    """Each mode leaves a program's results alone, and --instructions names a planted hot line."""
    command = bench.case("hot", 200)
    native = run(command).stdout
    for mode, flags in MODES.items():
        done = bench.profile(f"hot-{mode}", command, *flags)
        bench.say(f"results, {mode}", done.stdout.strip(), native.strip(), done.stdout == native)
    source = (WORKLOADS / "cases.cu").read_text().splitlines()
    planted = 1 + next(index for index, line in enumerate(source) if "the hot line" in line)
    hottest = max(done.report["source_lines"], key=lambda line: line["samples"])
    bench.say("the hottest line", str(hottest["line"]), str(planted), hottest["line"] == planted)


def memory(bench: Bench) -> None:
    """What gputally and the probe add to a program that launches 60,000 kernels, early and late."""
    command = bench.case("hot", 30000)
    native = max(map(sum, run(bench.case("hot", 1000)).memory))
    for mode, flags in MODES.items():
        memory = bench.profile(f"memory-{mode}", command, *flags).memory
        third = len(memory) // 3
        early, late = (
            int(statistics.median(map(sum, part)) - native) // MIB
            for part in (memory[third : 2 * third], memory[2 * third :])
        )
        peak, probe = max(map(sum, memory)) - native, max(child for _, child in memory) - native
        measured = f"{early} then {late} MiB, peak {peak // MIB}; {probe // MIB} in the program"
        bench.say(f"memory, {mode}", measured, "1024 MiB, flat", peak <= GIB and late <= early + 32)
