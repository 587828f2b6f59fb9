"""Each line that launches says how often, and in which function."""

import asyncio
import ctypes
import sys
import threading

library = ctypes.CDLL(sys.argv[1])
launch = library.launch
launch_holding_the_gil = ctypes.PyDLL(sys.argv[1]).launch


def step(index):
    launch()  # 300 calls in step
    if index % 3 == 0:
        launch_holding_the_gil()  # 100 calls in step


def batches():
    for _ in range(5):
        yield launch()  # 5 calls in batches


async def request():
    await asyncio.sleep(0)
    launch()  # 4 calls in request


async def serve():
    await asyncio.gather(*(request() for _ in range(4)))


def worker():
    for _ in range(200):
        launch()  # 600 calls in worker


def deep(depth):
    return deep(depth - 1) if depth else launch()  # 1 calls in deep


def größe_漢():
    launch()  # 1 calls in größe_漢


library.start()
for index in range(300):
    step(index)
list(batches())
asyncio.run(serve())
threads = [threading.Thread(target=worker) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
sys.setrecursionlimit(2000)
deep(1000)
größe_漢()
exec("launch()")  # 1 calls in <module>

# Each cell's code is freed, and the next takes its place.
for cell in range(50):
    exec(compile("\n" * cell + "launch()", "/cells.py", "exec"))
library.finish()
