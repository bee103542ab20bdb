"""Reads a table with hudi-rs, and prints each row as one line of JSON.

read.py TABLE               the rows of a Hudi table, without the meta columns
read.py --parquet FILE...   the rows of Parquet files, spelled the same way
"""

import argparse
import datetime
import decimal
import json
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq
from hudi import HudiTableBuilder


def spell(value: object) -> object:
    """Spells a value so that it does not depend on the type that stores it."""
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=value.tzinfo or datetime.UTC).astimezone(datetime.UTC).isoformat()
    if isinstance(value, decimal.Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    if isinstance(value, bytes):
        return value.hex()
    return str(value)


def print_rows(batches: Iterable[pa.RecordBatch]) -> None:
    for batch in batches:
        for row in batch.to_pylist():
            own = {name: value for name, value in row.items() if not name.startswith("_hoodie_")}
            print(json.dumps(own, default=spell, sort_keys=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parquet", action="store_true")
    parser.add_argument("paths", nargs="+")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if arguments.parquet:
            print_rows(pq.ParquetFile(path).iter_batches())
        else:
            print_rows(HudiTableBuilder.from_base_uri(path).build().read())


if __name__ == "__main__":
    main()
