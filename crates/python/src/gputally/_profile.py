"""Profiles as Python values, Arrow tables, data frames and pages."""

from __future__ import annotations

import html
import importlib
import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ._command import output_of

if TYPE_CHECKING:
    import pandas
    import pyarrow

Grouping = Literal["shape", "name", "device", "range", "line", "function"]


class Frame(TypedDict, total=False):
    """A place in the code. Only native code has a module."""

    file: str | None
    line: int | None
    function: str | None
    origin: Literal["user", "library", "generated", "backward"]
    module: str


class Site(TypedDict, total=False):
    """The launches of one row from one stack, with the innermost line of your own code."""

    name: str
    """Its row's, in `Profile.sites`."""
    file: str | None
    line: int | None
    function: str | None
    backward: bool
    calls: int
    time_ns: float | None
    """Of all its calls."""
    metrics: dict[str, float | None]
    quality: dict[str, str]
    uncertainty: dict[str, float]
    at_most: dict[str, float]
    stack: list[Frame]
    """Outermost first."""


class Row(TypedDict, total=False):
    """A kernel and launch shape, or a draw, dispatch or copy. Only kernels have a shape."""

    name: str
    short_name: str
    kind: str
    calls: int
    total_time_ns: float | None
    metrics: dict[str, float | None]
    """The mean for one call, or None if it was not measured."""
    quality: dict[str, str]
    """How each metric is known: exact, sampled, shared, or unavailable with the reason."""
    uncertainty: dict[str, float]
    """For each estimated metric, half the width of its 90% interval, over its value."""
    at_most: dict[str, float]
    """For each metric that may be off by half or more, its upper bound."""
    symbol: str
    grid: list[int]
    block: list[int]
    sites: list[Site]


class Finding(TypedDict):
    """One thing to improve."""

    rule: str
    title: str
    name: str | None
    file: str | None
    line: int | None
    function: str | None
    saving_ns: float
    saving_percent: float
    share_of: str
    quality: str
    evidence: str
    advice: str
    command: str | None


class Profile:
    """One or more profiles, merged. As a notebook cell's value, it shows the page."""

    def __init__(self, *paths: str | os.PathLike[str], group_by: Grouping = "shape"):
        self._arguments = [f"--group-by={group_by}", *(os.path.abspath(path) for path in paths)]
        self._report: dict[str, Any] = json.loads(self._write("json"))

    @property
    def rows(self) -> list[Row]:
        """The rows, by falling total time."""
        return self._report["rows"]

    @property
    def sites(self) -> list[Site]:
        """The sites of all the rows, by falling time."""
        sites: list[Site] = [
            {**site, "name": row["name"]} for row in self.rows for site in row["sites"]
        ]
        return sorted(sites, key=lambda site: -(site["time_ns"] or 0))

    @property
    def findings(self) -> list[Finding]:
        """The findings, by falling time that could be saved."""
        return self._report["findings"]

    def to_dict(self) -> dict[str, Any]:
        """All of `gputally report --format json`."""
        return self._report

    def to_arrow(self, *, launches: bool = False) -> pyarrow.Table:
        """A record for each row in each process, or for each launch. Unmeasured values are null."""
        parquet = _require("pyarrow.parquet", extra="arrow")
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "profile.parquet")
            self._write("parquet", f"--output={file}", *(["--launches"] if launches else []))
            return parquet.read_table(file)

    def to_pandas(self, *, launches: bool = False) -> pandas.DataFrame:
        """The same as a data frame. Its types are Arrow's, so gaps leave integers exact."""
        arrow_types = _require("pandas", extra="pandas").ArrowDtype
        return self.to_arrow(launches=launches).to_pandas(types_mapper=arrow_types)

    def to_html(self) -> str:
        """The page, which needs no network."""
        return self._write("html").decode()

    def __str__(self) -> str:
        return self._write("table").decode()

    def __repr__(self) -> str:
        return f"<gputally.Profile: {len(self.rows)} rows>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        page = html.escape(self.to_html())
        style = "width:100%;height:800px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def _write(self, format: str, *flags: str) -> bytes:
        return output_of("report", f"--format={format}", *flags, *self._arguments)


def open(
    path: str | os.PathLike[str], *more: str | os.PathLike[str], group_by: Grouping = "shape"
) -> Profile:
    """Opens a profile, or merges several, as of the ranks of a job."""
    return Profile(path, *more, group_by=group_by)


def _require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module}: pip install 'gputally[{extra}]'") from error
