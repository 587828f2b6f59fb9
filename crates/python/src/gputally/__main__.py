"""`python -m gputally`, for environments whose scripts are not on PATH."""

import os
import signal
import sys

from ._command import executable

# Python ignores these, and the profiled program would inherit that.
for name in ("SIGPIPE", "SIGXFSZ"):
    if hasattr(signal, name):
        signal.signal(getattr(signal, name), signal.SIG_DFL)

os.execv(executable(), ["gputally", *sys.argv[1:]])
