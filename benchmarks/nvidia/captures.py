"""Captures of a server that generates as a graph: how soon they come, and what they leave."""

import json
import statistics
import time
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import psutil
from harness import MIB, Bench, run

CAPTURES, TEXTS = 20, 8


class Server:
    """An armed run of serve.py, whose lines go to a file."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.log = bench, bench.out / "serve.jsonl"
        ours = [str(bench.gputally), "run", "--armed", "-o", str(bench.out / "serve.gputally")]
        with self.log.open("w") as log:
            command = [*ours, "--", *bench.python("serve.py")]
            self.process = Popen(command, stdin=PIPE, stdout=log, stderr=DEVNULL)

    def texts(self) -> list[dict[str, float]]:
        return [json.loads(line) for line in self.log.read_text().split("\n")[1:-1]]

    def next_texts(self) -> list[dict[str, float]]:
        """Some that all began after this was called."""
        enough = len(self.texts()) + 1 + TEXTS
        while len(self.texts()) < enough:
            if self.process.poll() is not None:
                raise RuntimeError("serve.py has ended")
            time.sleep(0.1)
        return self.texts()[-TEXTS:]

    def capture(self, name: str, seconds: float) -> tuple[float, dict[str, Any]]:
        """How long it took to be on disk, and its report."""
        gputally, profile = str(self.bench.gputally), str(self.bench.out / f"{name}.gputally")
        flags = ["--pid", str(self.process.pid), "--duration", str(seconds), "-o", profile]
        taken = run([gputally, "capture", *flags]).seconds
        return taken, json.loads(run([gputally, "report", "--format", "json", profile]).stdout)

    def resident_mib(self) -> tuple[int, int]:
        """gputally's, and the program's."""
        ours = psutil.Process(self.process.pid)
        theirs = sum(child.memory_info().rss for child in ours.children())
        return ours.memory_info().rss // MIB, theirs // MIB


def repeated(bench: Bench) -> None:
    server = Server(bench)
    with server.process:
        before = server.next_texts()
        seconds, report = server.capture("capture", 3)
        bench.say("a capture of 3 s, on disk after", f"{seconds:.2f} s", "5 s", seconds <= 5)
        say_contents(bench, report)
        memory = []
        for _ in range(CAPTURES - 1):
            server.capture("capture-short", 0.3)
            memory.append((*server.resident_mib(), int(server.texts()[-1]["gpu_bytes"]) // MIB))
        after = server.next_texts()

    results = {text["result"] for text in server.texts()}
    measured = f"{len(results)} in {len(server.texts())} texts"
    bench.say(f"different results over {CAPTURES} captures", measured, "1", len(results) == 1)
    for place, whose in enumerate(["gputally", "the program", "the GPU"]):
        early, late = memory[3][place], memory[-1][place]
        measured = f"{early} MiB after 5 captures, {late} after {CAPTURES}"
        bench.say(f"memory of {whose}", measured, "flat", late <= early + 32)
    first, last = (statistics.mean(text["step_s"] for text in it) for it in (before, after))
    bench.say("a step after the captures, over one before", f"{last / first:.3f}x")


def say_contents(bench: Bench, report: dict[str, Any]) -> None:
    kernels = [row for row in report["rows"] if row["kind"] == "kernel"]
    counted = sum(row["metrics"]["instructions"] is not None for row in kernels)
    placed = sum(any(site["line"] for site in row["sites"]) for row in kernels)
    steps = (report["steps"] or {}).get("count", 0)
    measured = f"{counted} with counters and {placed} with lines, of {len(kernels)}; {steps} steps"
    is_whole = min(counted, placed) >= 0.75 * len(kernels) and steps > 0
    bench.say("its kernels", measured, "most, and steps", is_whole)
