"""Runs programs natively, under gputally and under Nsight Compute, and compares what they give."""

from __future__ import annotations

import contextlib
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"
MIB = 1 << 20
GIB = 1 << 30
TIME = "gpu__time_duration.sum"

Row = dict[str, Any]
Shape = tuple[str, tuple[int, ...], tuple[int, ...]]


@dataclass
class Run:
    """One finished command."""

    stdout: str
    stderr: str
    seconds: float
    # The resident memory of the command itself and of its children, every 50 ms.
    memory: list[tuple[int, int]]
    report: dict[str, Any] = field(default_factory=dict)

    def row(self, name: str) -> Row:
        """The row with this in its name that took the most time."""
        return next(row for row in self.report["rows"] if name in row["name"])

    def printed(self) -> dict[str, float]:
        """The line of JSON that the program printed."""
        line = next(line for line in self.stdout.splitlines() if line.startswith("{"))
        return dict(json.loads(line))


@dataclass
class Bench:
    gputally: Path
    out: Path
    missed: int = 0
    added_by_exact: float = float("nan")
    references: dict[str, dict[Shape, dict[str, float]]] = field(default_factory=dict)

    def say(self, what: str, measured: str, target: str = "", met: bool = True) -> None:
        self.missed += not met
        verdict = "" if not target else f"  (target: {target}{'' if met else '; MISSED'})"
        print(f"{what}: {measured}{verdict}", flush=True)

    def python(self, script: str, *args: object) -> list[str]:
        return [sys.executable, str(WORKLOADS / script), *map(str, args)]

    def built(self, workload: str) -> str:
        binary = self.out / workload
        if not binary.exists():
            flags = ["-O2", "-g", "-lineinfo", "-arch=native"]
            subprocess.run(["nvcc", *flags, WORKLOADS / f"{workload}.cu", "-o", binary], check=True)
        return str(binary)

    def case(self, *args: object) -> list[str]:
        return [self.built("cases"), *map(str, args)]

    def reference(self, name: str, command: Sequence[str], metrics: Sequence[str]) -> None:
        """As `nsight`, unless the folder holds its table from an earlier run."""
        table = self.out / f"{name}.ncu.csv"
        if table.exists():
            self.references[name] = read_nsight(table, metrics)
        else:
            self.nsight(name, command, metrics)

    def profile(self, name: str, command: Sequence[str], *flags: str) -> Run:
        profile = self.out / f"{name}.gputally"
        done = run([str(self.gputally), "run", "-o", str(profile), *flags, "--", *command])
        profile.with_suffix(".txt").write_text(done.stderr)
        report = run([str(self.gputally), "report", "--format", "json", str(profile)])
        done.report = json.loads(report.stdout)
        return done

    def nsight(self, name: str, command: Sequence[str], metrics: Sequence[str]) -> Run:
        """Profiles the marked region, and keeps each shape's means in `references`."""
        table = self.out / f"{name}.ncu.csv"
        flags = "--clock-control none --cache-control none --profile-from-start off --csv"
        flags += " --page raw --print-kernel-base mangled --print-units base"
        options = [*flags.split(), "--metrics", ",".join(metrics), "--log-file", str(table)]
        done = run(["ncu", *options, *command], timeout=400)
        self.references[name] = read_nsight(table, metrics)
        return done


def run(command: Sequence[str], timeout: float = 90) -> Run:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = psutil.Popen(command, stdout=stdout, stderr=stderr)
        memory = []
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                children = process.children(recursive=True)
                resident = sum(child.memory_info().rss for child in children)
                memory.append((process.memory_info().rss, resident))
                if time.perf_counter() - start > timeout:
                    for each in [*children, process]:
                        each.kill()
                process.wait(0.05)
        seconds = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        done = Run(stdout.read(), stderr.read(), seconds, memory)
    if process.returncode != 0:
        raise RuntimeError(f"{command} ended with {process.returncode}:\n{done.stderr[-1500:]}")
    return done


def read_nsight(table: Path, metrics: Sequence[str]) -> dict[Shape, dict[str, float]]:
    def sizes(text: str) -> tuple[int, ...]:
        return tuple(int(size) for size in text.strip("()").split(","))

    launches = defaultdict(list)
    lines = [line for line in table.read_text().splitlines() if line.startswith('"')]
    for launch in csv.DictReader(lines):
        if launch["ID"]:
            shape = launch["Kernel Name"], sizes(launch["Grid Size"]), sizes(launch["Block Size"])
            launches[shape].append(launch)
    return {
        shape: {
            metric: statistics.mean(float(launch[metric].replace(",", "")) for launch in same)
            for metric in metrics
        }
        for shape, same in launches.items()
    }


def by_shape(done: Run) -> dict[Shape, Row]:
    kernels = [row for row in done.report["rows"] if row["kind"] == "kernel"]
    return {(row["symbol"], tuple(row["grid"]), tuple(row["block"])): row for row in kernels}


def compare(
    bench: Bench,
    title: str,
    done: Run,
    reference: str,
    names: dict[str, str],
    limits: Sequence[float],
) -> None:
    """Errors over the shapes longer than 20 µs. `names` maps our metrics to Nsight Compute's."""
    rows = by_shape(done)
    long = {shape: it for shape, it in bench.references[reference].items() if it[TIME] > 20e3}
    for ours, theirs in names.items():
        errors, missing = [], 0
        for shape, expected in long.items():
            value = rows.get(shape, {}).get("metrics", {}).get(ours)
            if value is None:
                missing += 1
            else:
                floor = MIB if "bytes" in ours else 1e-9
                errors.append(abs(value - expected[theirs]) / max(expected[theirs], floor))
        errors = sorted(errors) or [float("inf")]
        median, ninetieth = statistics.median(errors), errors[int(0.9 * (len(errors) - 1) + 0.5)]
        bench.say(
            f"{title}, {ours}, {len(long)} shapes",
            f"median {median:.2%}, 90th percentile {ninetieth:.2%}, {missing} missing",
            f"{limits[0]:.1%}, {limits[1]:.1%}, none",
            median <= limits[0] and ninetieth <= limits[1] and not missing,
        )


def near(bench: Bench, what: str, value: float | None, expected: float, tolerance: float) -> None:
    error = float("inf") if value is None else value / expected - 1
    bench.say(what, f"{error:+.2%}", f"within {tolerance:.0%}", abs(error) <= tolerance)
