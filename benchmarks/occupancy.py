#!/usr/bin/env python3
"""Times `gputally occupancy` on a large library, and on one calculation.

apt-get download librocsparse0 && dpkg-deb -x librocsparse0_*.deb rocsparse
benchmarks/occupancy.py target/release/gputally rocsparse/usr/lib/*/librocsparse.so.0.1
"""

import argparse
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

CALCULATION = ["--arch", "gfx942", "--workgroup", "256", "--vgprs", "96", "--lds", "8192"]


def seconds(command: list[str]) -> tuple[float, float]:
    """The wall and CPU time of one run."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status != 0:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def peak_mib(command: list[str]) -> float:
    """The most anonymous memory seen in one run, which leaves out the mapped file."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.002)
    return peak / 1024


def median_times(command: list[str], runs: int) -> str:
    """The medians, after one run that warms the cache."""
    times = [seconds(command) for _ in range(runs + 1)][1:]
    wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
    return f"{wall * 1000:8.1f} ms wall {cpu * 1000:8.1f} ms CPU"


def main() -> None:
    """Prints a line for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gputally")
    parser.add_argument("library")
    arguments = parser.parse_args()
    occupancy = [arguments.gputally, "occupancy"]
    print(f"{'one calculation':16}{median_times(occupancy + CALCULATION, 100)}")
    for flags in ([], ["--all"], ["--format", "json"], ["--format", "csv"]):
        command = [*occupancy, arguments.library, *flags]
        label = " ".join(flags) or "table"
        print(f"{label:16}{median_times(command, 5)} {peak_mib(command):6.0f} MiB")


if __name__ == "__main__":
    main()
