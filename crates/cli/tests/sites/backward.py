"""Each line says how many backward launches come of it."""

import ctypes
import sys

library, torch = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(sys.argv[2])


def forward():
    torch.operation(True)
    torch.operation(False)  # 5 calls in forward
    for _ in range(2):
        torch.operation(False)  # 10 calls in forward


library.start()
library.launch()  # 1 calls in <module>
for _ in range(5):
    forward()
    assert torch.backward(library.launch) == 1  # 5 calls in <module>
library.finish()
