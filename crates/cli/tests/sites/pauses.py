"""A loop that sleeps for 12 ms and computes for 4 ms in each step. Marks are on the lines."""

import ctypes
import sys
import time

library = ctypes.CDLL(sys.argv[1])


def load_batch():
    time.sleep(0.012)  # sleep


def tokenise():
    end = time.perf_counter() + 0.004
    while time.perf_counter() < end and sum(range(2000)):  # spin
        pass


def churn():
    """Code that is freed while it is being read must not harm the program."""
    for _ in range(20):
        exec(compile("def deep(n): return n and deep(n - 1)\ndeep(200)", "<made>", "exec"), {})


library.start()
for _ in range(40):
    load_batch()
    tokenise()
    churn()
    library.launch()
    library.finish()
