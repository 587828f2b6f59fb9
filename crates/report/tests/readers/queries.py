"""Runs the manual's queries in DuckDB or Spark, and prints their answers as JSON."""

import json
import os
import re
import sys
from pathlib import Path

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
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1")
    spark = builder.config("spark.sql.shuffle.partitions", "1").getOrCreate()

    def run(sql):
        return spark.sql(sql).collect()


for statement in views.split(";")[:-1]:
    run(statement)
print(json.dumps([run(query) for query in queries]))
