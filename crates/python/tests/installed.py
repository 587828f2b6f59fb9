"""Uses the installed wheel, in the fresh environment and empty folder that wheel.rs makes."""

import html
import os
import re
import sqlite3
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import gputally

SCRIPTS = Path(sys.executable).parent

DRIVER = r"""
#include <stdio.h>
int cuInit(unsigned flags) { return 0; }
int cuCtxSynchronize(void) { return dprintf(1, "wait ") < 0; }
int cuProfilerStart(void) { return dprintf(1, "start ") < 0; }
int cuProfilerStop(void) { return dprintf(1, "stop ") < 0; }
"""

MARKING = """
import gputally, os

@gputally.region()
def step():
    os.write(1, b"work ")
    raise KeyError

try:
    with gputally.region():
        step()
except KeyError:
    os.write(1, b"after")
"""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        output_of(SCRIPTS / "gputally", "demo", "-o", "demo.gputally")
        cls.profile = gputally.open("demo.gputally")
        query = "SELECT sum(calls) FROM work WHERE kind != 'region'"
        [(cls.calls,)] = sqlite3.connect("demo.gputally").execute(query)

    def test_the_demo_has_draws_and_dispatches_with_exact_counts(self):
        self.assertEqual(sum(row["calls"] for row in self.profile.rows), self.calls)
        for kind, metric in [("draw", "input_vertices"), ("dispatch", "compute_invocations")]:
            row = next(row for row in self.profile.rows if row["kind"] == kind)
            self.assertGreater(row["metrics"][metric], 0)
            self.assertEqual(row["quality"][metric], "exact")
        self.assertIsInstance(self.profile.findings, list)

    def test_the_sites_hold_every_launch_by_falling_time(self):
        sites = self.profile.sites
        self.assertEqual(sum(site["calls"] for site in sites), self.calls)
        self.assertEqual(sites[0]["time_ns"], max(site["time_ns"] for site in sites))
        self.assertEqual({it["name"] for it in sites}, {it["name"] for it in self.profile.rows})
        self.assertIn(self.profile.rows[0]["short_name"], str(self.profile))

    def test_several_profiles_merge(self):
        output_of(SCRIPTS / "gputally", "demo", "-o", "second.gputally")
        twice = gputally.open("demo.gputally", Path("second.gputally"))
        self.assertEqual(sum(row["calls"] for row in twice.rows), 2 * self.calls)

    def test_arrow_and_pandas_name_their_extra_and_then_hold_the_rows(self):
        with self.assertRaisesRegex(ImportError, r"pip install 'gputally\[arrow\]'"):
            self.profile.to_arrow()
        with mock.patch.object(sys, "path", [*sys.path, os.environ["EXTRAS"]]):
            self.assertEqual(self.profile.to_arrow(launches=True).num_rows, self.calls)
            frame = self.profile.to_pandas()
            self.assertEqual(frame["calls"].sum(), self.calls)
            self.assertTrue(frame[frame["kind"] == "dispatch"]["input_vertices"].isna().all())

    def test_a_notebook_gets_the_page_in_a_frame(self):
        frame = re.fullmatch(
            r'<iframe [^<>]*srcdoc="([^"]*)"></iframe>', self.profile._repr_html_()
        )
        self.assertEqual(html.unescape(frame[1]), self.profile.to_html())
        self.assertIn(self.profile.rows[0]["name"], self.profile.to_html())

    def test_occupancy_is_calculated(self):
        # An SM's 65,536 registers hold four blocks of 256 threads with 64 each: 32 of 64 warps.
        answer = gputally.occupancy("sm_90", 256, registers=64)
        self.assertEqual((answer["resident_groups"], answer["occupancy"]), (4, 0.5))
        self.assertEqual(answer["limited_by"], ["registers"])

    def test_a_refusal_is_an_error_with_the_commands_message(self):
        with self.assertRaisesRegex(gputally.Error, "is not a gputally profile"):
            gputally.open(__file__)
        with self.assertRaisesRegex(gputally.Error, "installed.py"):
            gputally.occupancy_of(__file__)

    def test_a_region_marks_its_outermost_ends_and_only_under_gputally(self):
        output_of("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libcuda.so.1", input=DRIVER)
        driver = {**os.environ, "LD_LIBRARY_PATH": os.getcwd()}
        program = [sys.executable, "-c", MARKING]
        self.assertEqual(output_of(*program, env=driver), "work after")

        # Only the program sees the simulated driver.
        simulated = ["env", f"LD_LIBRARY_PATH={os.getcwd()}", *program]
        marked = output_of(sys.executable, "-m", "gputally", "run", "--marked-region", *simulated)
        self.assertEqual(marked, "wait start work wait stop after")

    def test_importing_everything_leaves_pythons_open_alone(self):
        names = {}
        exec("from gputally import *", names)
        self.assertNotIn("open", names)
        self.assertEqual(names["Profile"]("demo.gputally").rows, self.profile.rows)

    def test_the_module_says_that_it_is_typed(self):
        self.assertTrue(Path(gputally.__file__).with_name("py.typed").exists())


if __name__ == "__main__":
    unittest.main()
