//! The names of leaf types.

use arrow_schema::{DataType, IntervalUnit, TimeUnit};

/// The types whose name is one lower-case word: Spark's names, then Arrow's.
pub(super) const SIMPLE_TYPES: [(&str, DataType); 31] = [
    ("string", DataType::Utf8),
    ("binary", DataType::Binary),
    ("boolean", DataType::Boolean),
    ("tinyint", DataType::Int8),
    ("byte", DataType::Int8),
    ("smallint", DataType::Int16),
    ("short", DataType::Int16),
    ("int", DataType::Int32),
    ("integer", DataType::Int32),
    ("bigint", DataType::Int64),
    ("long", DataType::Int64),
    ("float", DataType::Float32),
    ("real", DataType::Float32),
    ("double", DataType::Float64),
    ("date", DataType::Date32),
    (
        "timestamp_ntz",
        DataType::Timestamp(TimeUnit::Microsecond, None),
    ),
    ("void", DataType::Null),
    ("bool", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::UInt8),
    ("uint16", DataType::UInt16),
    ("uint32", DataType::UInt32),
    ("uint64", DataType::UInt64),
    ("float16", DataType::Float16),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("utf8", DataType::Utf8),
    ("null", DataType::Null),
];

/// Returns the name of the leaf `data_type` in Spark's JSON and `printSchema`, if Spark has it.
pub(crate) fn get_spark_name(data_type: &DataType) -> Option<String> {
    use DataType::*;
    let name = match data_type {
        Null => "void",
        Boolean => "boolean",
        Int8 => "byte",
        Int16 => "short",
        Int32 => "integer",
        Int64 => "long",
        Float32 => "float",
        Float64 => "double",
        Utf8 | LargeUtf8 | Utf8View => "string",
        Binary | LargeBinary | BinaryView => "binary",
        Date32 => "date",
        Timestamp(TimeUnit::Microsecond, None) => "timestamp_ntz",
        Timestamp(TimeUnit::Microsecond, Some(zone))
            if matches!(&**zone, "UTC" | "+00:00" | "Etc/UTC") =>
        {
            "timestamp"
        }
        Time64(TimeUnit::Microsecond) => "time(6)",
        Duration(TimeUnit::Microsecond) => "interval day to second",
        Interval(IntervalUnit::YearMonth) => "interval year to month",
        Interval(IntervalUnit::MonthDayNano) => "interval",
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)
            if *precision <= 38 && *scale >= 0 =>
        {
            return Some(format!("decimal({precision},{scale})"));
        }
        _ => return None,
    };
    Some(name.to_owned())
}

/// Returns Spark's name for the leaf `data_type`, or Arrow's if Spark lacks the type.
pub(super) fn get_leaf_name(data_type: &DataType) -> String {
    get_spark_name(data_type).unwrap_or_else(|| data_type.to_string())
}

/// Converts `json_name`, the name of a type in Spark's JSON, to its name in Spark SQL.
pub(super) fn to_sql_name(json_name: &str) -> &str {
    match json_name {
        "byte" => "tinyint",
        "short" => "smallint",
        "integer" => "int",
        "long" => "bigint",
        _ => json_name,
    }
}
