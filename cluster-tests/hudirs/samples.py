"""Writes one set of awkward rows into a folder, once for each way that pyarrow can store them."""

import datetime
import decimal
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 40
CITIES = ["Oslo", "a/b", "..", "../..", "東京", "São Paulo", "x=y%z", ".hoodie", "", None]
MOMENT = datetime.datetime(1969, 12, 31, 23, 59, 58, 765000)

WAYS: dict[str, dict[str, Any]] = {
    **{codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "zstd", "lz4")},
    "format-1": {"version": "1.0", "data_page_version": "1.0"},
    "pages-1": {"data_page_version": "1.0"},
    "pages-2": {"data_page_version": "2.0", "write_page_checksum": True, "write_page_index": True},
    "int96": {"use_deprecated_int96_timestamps": True},
    "milliseconds": {"coerce_timestamps": "ms"},
    "item-lists": {"use_compliant_nested_type": False},
    "integer-decimals": {"store_decimal_as_integer": True},
    "small-row-groups": {"row_group_size": 7},
    "encodings": {
        "use_dictionary": False,
        "column_encoding": {
            "id": "DELTA_BINARY_PACKED",
            "note": "DELTA_BYTE_ARRAY",
            "bytes": "DELTA_LENGTH_BYTE_ARRAY",
            "double": "BYTE_STREAM_SPLIT",
            "flag": "RLE",
        },
    },
}


def column(value_of: Callable[[int], object], data_type: pa.DataType) -> Any:  # noqa: ANN401
    return pa.array([None if i % 7 == 3 else value_of(i) for i in range(ROWS)], data_type)


def rows(first_id: int) -> pa.Table:
    stop = pa.struct([("fare", pa.decimal128(10, 1)), ("doors", pa.list_(pa.int32()))])
    return pa.table(
        {
            "id": pa.array(range(first_id, first_id + ROWS)),
            "city": pa.array(CITIES * (ROWS // len(CITIES)), pa.string()).dictionary_encode(),
            "note": column(lambda i: "é😀" * i, pa.large_string()),
            "flag": column(lambda i: i % 2 == 0, pa.bool_()),
            "int8": column(lambda i: -i, pa.int8()),
            "uint16": column(lambda i: 65535 - i, pa.uint16()),
            "uint64": column(lambda i: 2**64 - 1 - i, pa.uint64()),
            "half": column(lambda i: i / 4, pa.float16()),
            "double": column(lambda i: i / 3, pa.float64()),
            "price": column(lambda i: decimal.Decimal(i - 20) / 4, pa.decimal128(7, 2)),
            "huge": column(lambda i: decimal.Decimal(i - 10**25), pa.decimal128(38, 5)),
            "day": column(lambda i: datetime.date(1, 1, 1 + i % 3), pa.date32()),
            "millis": column(lambda _: MOMENT, pa.timestamp("ms", "UTC")),
            "nanos": column(lambda _: MOMENT, pa.timestamp("ns", "UTC")),
            "zoneless": column(lambda _: MOMENT, pa.timestamp("us")),
            "bytes": column(lambda i: bytes([i, 255]), pa.binary()),
            "fixed": column(lambda i: bytes([i, 0]), pa.binary(2)),
            "uuid": column(lambda i: uuid.UUID(int=i).bytes, pa.uuid()),
            "lists": column(lambda i: [["a", None], [], None][: i % 4], pa.list_(pa.list_(pa.string()))),
            "stops": column(lambda i: [{"fare": decimal.Decimal("1.5"), "doors": [i]}, {}, None], pa.list_(stop)),
            "last": column(lambda i: {"doors": [i, None]}, stop),
            "tolls": column(lambda i: [("a", i), ("b", None)][: i % 3], pa.map_(pa.string(), pa.int32())),
        }
    )


def main() -> None:
    folder = Path(sys.argv[1])
    for number, (name, options) in enumerate(WAYS.items()):
        pq.write_table(rows(number * ROWS), folder / f"{name}.parquet", **options)


if __name__ == "__main__":
    main()
