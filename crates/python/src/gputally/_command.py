"""Runs the command that the wheel carries."""

from __future__ import annotations

import functools
import subprocess
from importlib import metadata
from pathlib import Path


class Error(Exception):
    """gputally refused. The message names the cause and the fix."""


@functools.cache
def executable() -> Path:
    """The `gputally` command that was installed with this module."""
    for file in metadata.files("gputally") or []:
        if file.name in ("gputally", "gputally.exe"):
            # `pip install --target` moves the script after recording its place.
            for path in (Path(file.locate()), Path(__file__).parents[1] / "bin" / file.name):
                if path.is_file():
                    return path.resolve()
    raise Error("the gputally command is missing; run `pip install --force-reinstall gputally`")


def output_of(*arguments: str) -> bytes:
    """What the command prints."""
    done = subprocess.run([executable(), *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        message = done.stderr.decode(errors="replace").strip().removeprefix("gputally: ")
        raise Error(message or f"gputally ended with status {done.returncode}")
    return done.stdout
