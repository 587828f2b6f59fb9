"""Runs the manual's queries in DuckDB or Spark, and prints their answers as JSON."""

import json
import os
import re
import sys
from pathlib import Path
from platform import machine
from zipfile import ZipFile

engine, manual, folder = sys.argv[1:]
blocks = re.findall(r"```sql\n(.*?)```", Path(manual).read_text(), re.DOTALL)
views = next(block for block in blocks if block.lower().startswith(f"-- {engine}"))
queries = [block for block in blocks if block.startswith("SELECT")]
os.chdir(folder)

if engine == "duckdb":
    import duckdb

    def run(sql):
        return duckdb.execute(sql).fetchall()

else:
    import pyspark
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    # Snappy would load its build for musl wherever musl is merely installed.
    jar = next(Path(pyspark.__file__).parent.glob("jars/snappy-java-*.jar"))
    snappy = ZipFile(jar).extract(f"org/xerial/snappy/native/Linux/{machine()}/libsnappyjava.so")
    options = f"-XX:TieredStopAtLevel=1 -Dorg.xerial.snappy.lib.path={Path(snappy).parent}"
    builder = builder.config("spark.driver.extraJavaOptions", options)
    spark = builder.config("spark.sql.shuffle.partitions", "1").getOrCreate()

    def run(sql):
        return spark.sql(sql).collect()


for statement in views.split(";")[:-1]:
    run(statement)
print(json.dumps([run(query) for query in queries]))
