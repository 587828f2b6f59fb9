"""Compares the names of real libraries' kernels with llvm-cxxfilt's.

cargo build --release
python3 benchmarks/demangling.py torch-*.whl cupy_*.whl bitsandbytes-*.whl
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

SUFFIXES = {"unsigned long": "ul", "long": "l", "unsigned int": "u", "long long": "ll"}


def spelt_alike(name: str) -> str:
    """A name without the two demanglers' ways with lambdas, literals and spaces."""
    name = re.sub(r"\{(lambda|unnamed)( type)?|'(lambda|unnamed)\d*'", r"\1\3", name)
    name = re.sub(r"#\d+\}", "", name)
    cast = rf"\(({'|'.join(SUFFIXES)})\)(-?\d+)"
    return re.sub(cast, lambda match: match[2] + SUFFIXES[match[1]], name).replace(" ", "")


def verdict(symbol: str, ours: str, llvm: str) -> str:
    if symbol in (ours, llvm):
        return "left mangled here" if ours == symbol else "left mangled by LLVM alone"
    ours, llvm = spelt_alike(ours), spelt_alike(llvm)
    if ours == llvm:
        return "equal"
    words = [re.sub(r"const|[&*]", "", name) for name in (ours, llvm)]
    return "equal but for a const, * or &" if words[0] == words[1] else "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--arch", default="sm_90,gfx942")
    parser.add_argument("--gputally", default="target/release/gputally")
    parser.add_argument("--cxxfilt", default="llvm-cxxfilt-22")
    arguments = parser.parse_args()
    for file in arguments.files:
        command = [arguments.gputally, "occupancy", file, "--arch", arguments.arch, "--format=json"]
        rows = json.loads(subprocess.check_output(command))["rows"]
        names = {row["symbol"]: row["name"] for row in rows if row["symbol"].startswith("_Z")}
        llvm = subprocess.check_output([arguments.cxxfilt], input="\n".join(names), text=True)
        counts = Counter(map(verdict, names, names.values(), llvm.splitlines()))
        print(f"{file.name}: {len(names)} symbols, {dict(counts)}")


if __name__ == "__main__":
    main()
