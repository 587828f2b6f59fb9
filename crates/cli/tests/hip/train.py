"""Launches through HIP from Python, and from a child process."""

import ctypes
import os
import subprocess
import sys

hip = ctypes.CDLL(sys.argv[1])
module, function, buffer = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
hip.hipModuleLoad(ctypes.byref(module), os.environb[b"KERNELS"])
hip.hipModuleGetFunction(ctypes.byref(function), module, b"reverse")
arguments = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))


def step() -> None:
    hip.hipModuleLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, None, arguments, None)


for _ in range(5):
    step()
subprocess.run(["./program", "loop", "7"], check=True)
hip.hipDeviceSynchronize()
