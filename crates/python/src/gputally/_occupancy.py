"""The occupancy calculator, which needs no GPU."""

from __future__ import annotations

import json
import os
from typing import Literal, TypedDict

from ._command import output_of


class Occupancy(TypedDict, total=False):
    """A row of `gputally occupancy --format json`. Each vendor has only its own resources."""

    name: str
    symbol: str
    arch: str
    resident_groups: int
    resident_waves: int
    occupancy: float
    limited_by: list[str]
    compiler_waves_per_simd: int
    vgprs: int
    agprs: int
    sgprs: int
    lds_bytes: int
    registers: int
    shared_bytes: int


def occupancy(
    arch: str,
    workgroup: int,
    *,
    registers: int | None = None,
    shared: int | None = None,
    dynamic_shared: int | None = None,
    barriers: int | None = None,
    carveout: int | None = None,
    shared_opt_in: bool = False,
    vgprs: int | None = None,
    agprs: int | None = None,
    sgprs: int | None = None,
    lds: int | None = None,
    wave: Literal[32, 64] | None = None,
    mode: Literal["cu", "wgp"] | None = None,
) -> Occupancy:
    """How many waves of a kernel fit, and what limits them. Arguments are the command's options."""
    options = {
        "arch": arch,
        "workgroup": workgroup,
        "registers": registers,
        "shared": shared,
        "dynamic-shared": dynamic_shared,
        "barriers": barriers,
        "carveout": carveout,
        "vgprs": vgprs,
        "agprs": agprs,
        "sgprs": sgprs,
        "lds": lds,
        "wave": wave,
        "mode": mode,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    return _rows(*flags, *(["--shared-opt-in"] if shared_opt_in else []))[0]


def occupancy_of(path: str | os.PathLike[str]) -> list[Occupancy]:
    """The occupancy of each kernel in a code object, cubin, library or program, on each target."""
    return _rows(os.path.abspath(path))


def _rows(*arguments: str) -> list[Occupancy]:
    return json.loads(output_of("occupancy", "--format=json", *arguments))["rows"]
