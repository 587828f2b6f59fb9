"""GPU performance counters for each kernel and draw, near full speed."""

from ._command import Error, executable
from ._occupancy import Occupancy, occupancy, occupancy_of
from ._profile import Finding, Frame, Profile, Row, Site
from ._profile import open as open
from ._region import region

# Without `open`, which `import *` would put in the place of Python's own.
__all__ = [
    "Error",
    "Finding",
    "Frame",
    "Occupancy",
    "Profile",
    "Row",
    "Site",
    "executable",
    "occupancy",
    "occupancy_of",
    "region",
]
