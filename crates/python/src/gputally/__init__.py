"""GPU performance counters for each kernel and draw, near full speed."""

from ._command import Error, executable
from ._occupancy import Occupancy, occupancy, occupancy_of
from ._profile import Finding, Profile, Row
from ._profile import open as open
from ._region import region

# Without `open`, which `import *` would put in the place of Python's own.
__all__ = [
    "Error",
    "Finding",
    "Occupancy",
    "Profile",
    "Row",
    "executable",
    "occupancy",
    "occupancy_of",
    "region",
]
