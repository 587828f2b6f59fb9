"""Profiles programs with one processor's packages, on the oldest glibc and on this system's.

scripts/check-packages runs it as `check.py ARCH GCC`, where GCC builds for that glibc.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

ARCH, GCC = sys.argv[1:3]
ROOT = Path(__file__).resolve().parents[4]
TESTS = ROOT / "crates/cli/tests"
TOOLS = Path(os.environ["GPUTALLY_TEST_TOOLS"])
PYTHON = TOOLS / f"python-{ARCH}/bin/python"
LOADER = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}[ARCH]


def run(*command: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def compile_c(source: Path, flags: str) -> None:
    folders = [TOOLS / "cupti/13.0/include", TOOLS / "cupti/cuda/include", TESTS / "cuda"]
    common = ["-w", "-fpermissive", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders)]
    run(GCC, *common, source, *flags.split(), "-L.", "-ldl", "-pthread")


def planted(source: str) -> Counter:
    """What a program's comments promise, such as `7 calls in step`."""
    lines = enumerate(Path(source).read_text().splitlines(), 1)
    promises = ((line, re.search(r"(\d+) calls in (\S+)", text)) for line, text in lines)
    return Counter({(line, it[2]): int(it[1]) for line, it in promises if it})


def setUpModule() -> None:
    folder = tempfile.mkdtemp()
    unittest.addModuleCleanup(shutil.rmtree, folder)
    os.chdir(folder)
    os.environ.update(GPUTALLY_CACHE=f"{folder}/cache", GPUTALLY_CUPTI=folder)
    for source in ["lines.c", "lines.py", "library.c"]:
        shutil.copy(TESTS / "sites" / source, ".")
    shutil.copy(Path(__file__).with_name("launch.h"), ".")
    driver, cuda = TESTS / "cuda/driver.c", "-l:libcuda.so.1"
    compile_c(driver, "-shared -fPIC -Wl,-Bsymbolic-functions -o libcuda.so.1")
    compile_c(driver, f"-shared -fPIC -DCUPTI -o libcupti.so.13 {cuda}")
    compile_c(TESTS / "cuda/launches.c", f"-g -o launches {cuda} -l:libcupti.so.13")
    compile_c(Path("library.c"), f"-shared -fPIC -O2 -o library.so {cuda}")


class OldGlibc(unittest.TestCase):
    qemu = "qemu-aarch64 -cpu max,pauth-impdef=on"

    @staticmethod
    def system_folders() -> list[Path]:
        gcc = [run(GCC, f"-print-file-name={name}") for name in [LOADER, "libgcc_s.so.1"]]
        return [Path(path.strip()).parent for path in gcc]

    def assert_glibc(self, version: str) -> None:
        self.assertEqual(version, "2.28")

    @classmethod
    def setUpClass(cls) -> None:
        folders = [*cls.system_folders(), Path.cwd()]
        search = ":".join(map(str, folders))
        emulator = cls.qemu.split() if ARCH == "aarch64" else []
        cls.start = [*emulator, folders[0] / LOADER, "--inhibit-cache", "--library-path", search]
        where = ["--no-index", "--find-links", ROOT / "dist", "--target", cls.__name__]
        run(*cls.start, PYTHON, "-m", "pip", "install", "--no-compile", *where, "gputally")
        cls.command = Path(cls.__name__, "bin/gputally")

    def gputally(self, *words: Any) -> str:
        return run(*self.start, self.command, *words)

    def profile(self, *program: Any, flags: tuple[str, ...] = ()) -> list[dict]:
        """The kernels' rows. What the program printed is left in `printed`."""
        self.printed = self.gputally("run", *flags, "-o", "profile", "--", *self.start, *program)
        rows = json.loads(self.gputally("report", "profile", "--format", "json"))["rows"]
        return [row for row in rows if row["kind"] == "kernel"]

    def assert_lines(self, row: dict, source: str) -> None:
        lines: Counter = Counter()
        for site in row["sites"]:
            if (site["file"] or "").endswith(source):
                lines[site["line"], site["function"]] += site["calls"]
        self.assertEqual(lines, planted(source))
        stacks = ([frame["function"] for frame in site["stack"]] for site in row["sites"])
        self.assertEqual(max(stack.count("deep") for stack in stacks), 1001)

    def test_the_archive_has_the_wheels_command(self) -> None:
        [archive] = (ROOT / "dist").glob(f"gputally-*-linux-{ARCH}.tar.gz")
        run("tar", "--extract", "--strip-components=1", "--one-top-level=archive", "-f", archive)
        self.assertEqual(Path("archive/gputally").read_bytes(), self.command.read_bytes())
        self.assertTrue(os.access("archive/gputally", os.X_OK) and Path("archive/LICENSE").exists())

    def test_the_gpuperfapi_library_loads(self) -> None:
        self.gputally("gpa", "libraries")
        script = "import ctypes; ctypes.CDLL('libraries/libGPUPerfAPIVK.so').GpaGetFuncTable"
        run(*self.start, PYTHON, "-c", script)

    def test_each_line_of_a_c_program_gets_its_calls(self) -> None:
        # The last signs return addresses on AArch64, as distributions do.
        guarded = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}[ARCH]
        for flags in ["-O0 -no-pie", "-O2 -fomit-frame-pointer", f"-O2 {guarded}"]:
            with self.subTest(flags):
                compile_c(Path("lines.c"), f"-g -fno-ipa-icf {flags} -o lines -l:libcuda.so.1")
                [row] = self.profile("./lines")
                self.assert_lines(row, "lines.c")
                said = re.fullmatch(r"glibc (\S+), then .*/libgputally_probe.so\n", self.printed)
                self.assertIsNotNone(said, self.printed)
                self.assert_glibc(said[1])

    def test_each_line_of_a_python_program_gets_its_calls(self) -> None:
        [row] = self.profile(PYTHON, "lines.py", "./library.so")
        self.assert_lines(row, "lines.py")

    def test_kernels_have_their_calls_and_planted_times_and_the_result_is_unchanged(self) -> None:
        plain = {"blur": (20_000, 2000), "mix": (10_000, 30_000), "rare": (1, 7000)}
        graph = {"blur": (40_000, 2000), "slow": (2000, 600_000)}
        for flags in [(), ("--trace-all",)]:
            for case, expected in [("plain", plain), ("graph", graph)]:
                with self.subTest(case, flags=flags):
                    rows = self.profile("./launches", case, flags=flags)
                    self.assertEqual(self.printed, run(*self.start, "./launches", case))
                    self.assertEqual({row["name"] for row in rows}, set(expected))
                    for row in rows:
                        calls, time_ns = expected[row["name"]]
                        self.assertEqual(row["calls"], calls)
                        self.assertAlmostEqual(row["metrics"]["time_ns"], time_ns, delta=2)


class NewGlibc(OldGlibc):
    # GH200 and GB200 have pages of 64 KiB. QEMU gives those only without SVE, and to this loader.
    qemu = "qemu-aarch64 -cpu max,pauth-impdef=on,sve=off -p 65536"

    @staticmethod
    def system_folders() -> list[Path]:
        debian = {"x86_64": "/lib/x86_64-linux-gnu", "aarch64": "/usr/aarch64-linux-gnu/lib"}
        return [Path(debian[ARCH])]

    def assert_glibc(self, version: str) -> None:
        # From 2.34 on, dlsym and threads are in libc itself.
        self.assertGreaterEqual(int(version.split(".")[1]), 34)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "--verbose", *sys.argv[3:]])
