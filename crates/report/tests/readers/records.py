"""Prints the records of a Parquet file as JSON, as pyarrow reads them."""

import json
import sys

import pyarrow.parquet

print(json.dumps(pyarrow.parquet.read_table(sys.argv[1]).to_pylist()))
