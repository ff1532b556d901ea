"""Tokenize a text file in a local Spark session, and check the ids. Needs pyspark and Java."""

import argparse
import os
import sys

from pyspark.sql import SparkSession

import hf_unigram


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    given = parser.parse_args()
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()
    frame = spark.read.text(given.file).withColumnRenamed("value", "text").repartition(4)

    model = hf_unigram.load(given.model)
    tokenize = hf_unigram.BatchTokenizer(model, "text", threads=1)
    schema = "text string, input_ids array<int>"
    rows = frame.mapInArrow(lambda batches: map(tokenize, batches), schema).collect()

    if [row.input_ids for row in rows] != model.encode_batch([row.text for row in rows]):
        raise SystemExit("Spark gives other ids than encode_batch")
    print(f"Spark {spark.version} gave the right ids for {len(rows):,} rows")
    spark.stop()


if __name__ == "__main__":
    main()
