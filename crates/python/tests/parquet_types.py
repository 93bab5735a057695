"""Every Parquet type, with two physical values and their JSON representations."""

import base64
import math
import struct
from dataclasses import dataclass
from decimal import Decimal

from parquet_builder import (
    BOOLEAN,
    BYTE_ARRAY,
    DOUBLE,
    FIXED_LEN_BYTE_ARRAY,
    FLOAT,
    I8,
    INT32,
    INT64,
    INT96,
    REPEATED,
    REQUIRED,
    Node,
    build_group,
    build_leaf,
)

MILLIS, MICROS, NANOS = {1: {}}, {2: {}}, {3: {}}
POINTS = [struct.pack("<BIdd", 1, 1, 1.0, 2.0), struct.pack("<BIdd", 1, 1, -3.0, 4.5)]


@dataclass(frozen=True)
class ParquetType:
    node: Node
    values: list
    json_values: list


def encode_base64(value):
    return base64.b64encode(value).decode()


def define_binary(node, values):
    return ParquetType(node, values, [encode_base64(value) for value in values])


def define_text(logical, converted, texts):
    return ParquetType(build_leaf(BYTE_ARRAY, logical, converted), [text.encode() for text in texts], texts)


def define_integer(bit_width, is_signed, has_logical_type=True):
    converted = (15 if is_signed else 11) + [8, 16, 32, 64].index(bit_width)
    logical = {10: {1: I8(bit_width), 2: is_signed}} if has_logical_type else None
    numbers = [-(2 ** (bit_width - 1)), 2 ** (bit_width - 1) - 1] if is_signed else [0, 2**bit_width - 1]
    stored = [0, -1] if not is_signed and bit_width >= 32 else numbers
    return ParquetType(build_leaf(INT64 if bit_width == 64 else INT32, logical, converted), stored, numbers)


def define_decimal(physical_type, precision, length=None, has_logical_type=True):
    logical = {5: {1: 2, 2: precision}} if has_logical_type else None
    numbers = [-(10**precision - 1), 105]
    stored = numbers
    if physical_type in (BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY):
        stored = [number.to_bytes(length or number.bit_length() // 8 + 1, "big", signed=True) for number in numbers]
    node = build_leaf(physical_type, logical, 5, length=length, precision=precision, scale=2)
    return ParquetType(node, stored, [Decimal(f"{number}e-2") for number in numbers])


def define_time(unit, digit_count, is_utc, converted=None):
    logical = unit and {7: {1: is_utc, 2: unit}}
    node = build_leaf(INT32 if digit_count == 3 else INT64, logical, converted)
    return ParquetType(node, [0, 86_400 * 10**digit_count - 1], ["00:00:00", "23:59:59." + "9" * digit_count])


def define_timestamp(unit, digit_count, is_utc, converted=None):
    node = build_leaf(INT64, unit and {8: {1: is_utc, 2: unit}}, converted)
    texts = ["1969-12-31T23:59:59." + "9" * digit_count, "2001-09-09T01:46:40"]
    return ParquetType(node, [-1, 10 ** (9 + digit_count)], [text + "Z" * is_utc for text in texts])


def encode_int96(days, nanos):
    return struct.pack("<qi", nanos, days + 2_440_588)


def define_variant():
    node = build_group(
        build_leaf(BYTE_ARRAY).with_name("metadata", REQUIRED),
        build_leaf(BYTE_ARRAY).with_name("value", REQUIRED),
        logical={16: {1: I8(1)}},
    )
    values = [{"metadata": b"\x01\x00\x00", "value": value} for value in (b"\x0c\x07", b"\x09hi")]
    return ParquetType(node, values, [7, "hi"])


def define_map():
    key = build_leaf(BYTE_ARRAY, {1: {}}, 0).with_name("key", REQUIRED)
    entries = build_group(key, build_leaf(INT32).with_name("value")).with_name("key_value", REPEATED)
    values = [{"key_value": [{"key": b"a", "value": 1}, {"key": b"b", "value": None}]}, {"key_value": []}]
    return ParquetType(build_group(entries, logical={2: {}}, converted=1), values, [{"a": 1, "b": None}, {}])


# A name that ends in "legacy" has a converted type and no logical type.
TYPES = {
    "boolean": ParquetType(build_leaf(BOOLEAN), [True, False], [True, False]),
    "int32": ParquetType(build_leaf(INT32), [-(2**31), 7], [-(2**31), 7]),
    "int64": ParquetType(build_leaf(INT64), [2**63 - 1, -7], [2**63 - 1, -7]),
    **{f"int_{width}": define_integer(width, True) for width in (8, 16, 32, 64)},
    **{f"uint_{width}": define_integer(width, False) for width in (8, 16, 32, 64)},
    "int_16_legacy": define_integer(16, True, has_logical_type=False),
    "uint_32_legacy": define_integer(32, False, has_logical_type=False),
    "float16": ParquetType(
        build_leaf(FIXED_LEN_BYTE_ARRAY, {15: {}}, length=2), [struct.pack("<e", v) for v in (1.5, -2)], [1.5, -2]
    ),
    "float": ParquetType(build_leaf(FLOAT), [-math.inf, 0.25], ["-Infinity", 0.25]),
    "double": ParquetType(build_leaf(DOUBLE), [math.nan, 0.1], ["NaN", Decimal("0.1")]),
    "decimal_int32": define_decimal(INT32, 9),
    "decimal_int64": define_decimal(INT64, 18),
    "decimal_fixed_short": define_decimal(FIXED_LEN_BYTE_ARRAY, 6, length=3),
    "decimal_fixed": define_decimal(FIXED_LEN_BYTE_ARRAY, 38, length=16),
    "decimal_fixed_wide": define_decimal(FIXED_LEN_BYTE_ARRAY, 50, length=21),
    "decimal_bytes": define_decimal(BYTE_ARRAY, 25),
    "decimal_legacy": define_decimal(INT64, 12, has_logical_type=False),
    "binary": define_binary(build_leaf(BYTE_ARRAY), [b"\x00\xff", b""]),
    "fixed": define_binary(build_leaf(FIXED_LEN_BYTE_ARRAY, length=12), [b"\xff" * 12, bytes(range(12))]),
    "string": define_text({1: {}}, 0, ["Tromsø", ""]),
    "string_legacy": define_text(None, 0, ["a", "é"]),
    "enum": define_text({4: {}}, 4, ["RED", "GREEN"]),
    "json": define_text({12: {}}, 19, ['{"a": 1}', "[]"]),
    "bson": define_binary(build_leaf(BYTE_ARRAY, {13: {}}, 20), [b"\x05\0\0\0\0", b"\x08\0\0\0\x0aa\0\0"]),
    "uuid": ParquetType(
        build_leaf(FIXED_LEN_BYTE_ARRAY, {14: {}}, length=16),
        [bytes(range(16)), b"\xfe" * 16],
        ["00010203-0405-0607-0809-0a0b0c0d0e0f", "fefefefe-fefe-fefe-fefe-fefefefefefe"],
    ),
    "date": ParquetType(build_leaf(INT32, {6: {}}, 6), [-719_162, 2_932_896], ["0001-01-01", "9999-12-31"]),
    "date_legacy": ParquetType(build_leaf(INT32, None, 6), [-1, 0], ["1969-12-31", "1970-01-01"]),
    "time_millis": define_time(MILLIS, 3, False),
    "time_millis_utc": define_time(MILLIS, 3, True, 7),
    "time_millis_legacy": define_time(None, 3, True, 7),
    "time_micros": define_time(MICROS, 6, False),
    "time_micros_utc": define_time(MICROS, 6, True, 8),
    "time_nanos": define_time(NANOS, 9, False),
    "timestamp_millis": define_timestamp(MILLIS, 3, False),
    "timestamp_millis_utc": define_timestamp(MILLIS, 3, True, 9),
    "timestamp_micros": define_timestamp(MICROS, 6, False),
    "timestamp_micros_utc": define_timestamp(MICROS, 6, True, 10),
    "timestamp_micros_legacy": define_timestamp(None, 6, True, 10),
    "timestamp_nanos": define_timestamp(NANOS, 9, False),
    "timestamp_nanos_utc": define_timestamp(NANOS, 9, True),
    "int96": ParquetType(
        build_leaf(INT96),
        [encode_int96(0, 1), encode_int96(-1, 0)],
        ["1970-01-01T00:00:00.000000001", "1969-12-31T00:00:00"],
    ),
    "int96_wide": ParquetType(
        build_leaf(INT96),
        [encode_int96(2_932_896, 1000), encode_int96(0, 0)],
        ["9999-12-31T00:00:00.000001", "1970-01-01T00:00:00"],
    ),
    "interval": ParquetType(
        build_leaf(FIXED_LEN_BYTE_ARRAY, None, 21, length=12),
        [struct.pack("<III", 14, 3, 4005), bytes(12)],
        ["14 mons 3 days 4.005000000 secs", "0 secs"],
    ),
    "unknown": ParquetType(build_leaf(INT32, {11: {}}), [None, None], [None, None]),
    "geometry": define_binary(build_leaf(BYTE_ARRAY, {17: {}}), POINTS),
    "geometry_crs": define_binary(build_leaf(BYTE_ARRAY, {17: {1: "EPSG:3857"}}), POINTS),
    "geography": define_binary(build_leaf(BYTE_ARRAY, {18: {}}), POINTS),
    "variant": define_variant(),
    "map": define_map(),
}
