//! The digest input of an Arrow field.
//!
//! Journals and stamps store these digests, so the text is part of their format. It is defined
//! here, and does not depend on the `Display` implementation of an Arrow release.

use std::fmt::{self, Display, Formatter};

use arrow_schema::{DataType, Field, Fields, IntervalUnit, TimeUnit, UnionMode};
use nestwright_io::digest::Digest;

/// Returns a digest to which each of `fields` has been added.
pub(crate) fn digest_fields(fields: &Fields) -> Digest {
    let mut digest = Digest::new();
    for field in fields {
        add_field(&mut digest, field);
    }
    digest
}

/// Adds the name, nullability, type and metadata of `field` to `digest`.
pub(crate) fn add_field(digest: &mut Digest, field: &Field) {
    digest
        .add_value(field.name())
        .add_value(field.is_nullable())
        .add_value(format_type(field.data_type()));
    for (key, value) in field.metadata().iter() {
        digest.add_value(key).add_value(value);
    }
}

fn format_type(data_type: &DataType) -> impl Display {
    fmt::from_fn(move |f| write_type(f, data_type))
}

/// Writes `data_type` as Arrow 60 displays it, which is the text that format version 1 digests.
fn write_type(f: &mut Formatter<'_>, data_type: &DataType) -> fmt::Result {
    use DataType::*;
    match data_type {
        Null => f.write_str("Null"),
        Boolean => f.write_str("Boolean"),
        Int8 | Int16 | Int32 | Int64 => write!(f, "Int{}", get_bit_width(data_type)),
        UInt8 | UInt16 | UInt32 | UInt64 => write!(f, "UInt{}", get_bit_width(data_type)),
        Float16 | Float32 | Float64 => write!(f, "Float{}", get_bit_width(data_type)),
        Date32 | Date64 => write!(f, "Date{}", get_bit_width(data_type)),
        Time32(unit) | Time64(unit) => write!(
            f,
            "Time{}({})",
            get_bit_width(data_type),
            format_unit(*unit)
        ),
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => write!(
            f,
            "Decimal{}({precision}, {scale})",
            get_bit_width(data_type)
        ),
        Timestamp(unit, None) => write!(f, "Timestamp({})", format_unit(*unit)),
        Timestamp(unit, Some(zone)) => write!(f, "Timestamp({}, {zone:?})", format_unit(*unit)),
        Duration(unit) => write!(f, "Duration({})", format_unit(*unit)),
        Interval(IntervalUnit::YearMonth) => f.write_str("Interval(YearMonth)"),
        Interval(IntervalUnit::DayTime) => f.write_str("Interval(DayTime)"),
        Interval(IntervalUnit::MonthDayNano) => f.write_str("Interval(MonthDayNano)"),
        Binary => f.write_str("Binary"),
        LargeBinary => f.write_str("LargeBinary"),
        BinaryView => f.write_str("BinaryView"),
        FixedSizeBinary(width) => write!(f, "FixedSizeBinary({width})"),
        Utf8 => f.write_str("Utf8"),
        LargeUtf8 => f.write_str("LargeUtf8"),
        Utf8View => f.write_str("Utf8View"),
        List(element) => write!(f, "List({})", format_element(element)),
        LargeList(element) => write!(f, "LargeList({})", format_element(element)),
        ListView(element) => write!(f, "ListView({})", format_element(element)),
        LargeListView(element) => write!(f, "LargeListView({})", format_element(element)),
        FixedSizeList(element, length) => {
            write!(f, "FixedSizeList({length} x {})", format_element(element))
        }
        Struct(fields) => {
            f.write_str("Struct(")?;
            for (index, field) in fields.iter().enumerate() {
                let separator = if index == 0 { "" } else { ", " };
                write!(f, "{separator}{}", format_named_field(field))?;
            }
            f.write_str(")")
        }
        Union(fields, mode) => {
            f.write_str(if *mode == UnionMode::Dense {
                "Union(Dense"
            } else {
                "Union(Sparse"
            })?;
            for (type_id, field) in fields.iter() {
                write!(f, ", {type_id}: ({})", format_named_field(field))?;
            }
            f.write_str(")")
        }
        Dictionary(keys, values) => write!(
            f,
            "Dictionary({}, {})",
            format_type(keys),
            format_type(values)
        ),
        Map(entries, is_sorted) => {
            write!(
                f,
                "Map({}, {})",
                format_named_field(entries),
                if *is_sorted { "sorted" } else { "unsorted" }
            )
        }
        RunEndEncoded(run_ends, values) => {
            let is_default =
                |field: &Field, name: &str| field.name() == name && field.metadata().is_empty();
            if is_default(run_ends, "run_ends") && is_default(values, "values") {
                write!(
                    f,
                    "RunEndEncoded({}, {})",
                    format_nullable_type(run_ends),
                    format_nullable_type(values)
                )
            } else {
                write!(
                    f,
                    "RunEndEncoded({}, {})",
                    format_named_field(run_ends),
                    format_named_field(values)
                )
            }
        }
    }
}

fn get_bit_width(data_type: &DataType) -> usize {
    8 * data_type.primitive_width().unwrap_or(0)
}

fn format_unit(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "µs",
        TimeUnit::Nanosecond => "ns",
    }
}

fn format_nullable_type(field: &Field) -> impl Display {
    let prefix = if field.is_nullable() { "" } else { "non-null " };
    fmt::from_fn(move |f| write!(f, "{prefix}{}", format_type(field.data_type())))
}

fn format_named_field(field: &Field) -> impl Display {
    fmt::from_fn(|f| {
        write!(f, "{:?}: {}", field.name(), format_nullable_type(field))?;
        write_metadata(f, field)
    })
}

/// Formats the element of a list, whose name is omitted if it is Arrow's default.
fn format_element(field: &Field) -> impl Display {
    fmt::from_fn(|f| {
        write!(f, "{}", format_nullable_type(field))?;
        if field.name() != "item" {
            let name: String = field.name().chars().flat_map(char::escape_debug).collect();
            write!(f, ", field: '{name}'")?;
        }
        write_metadata(f, field)
    })
}

fn write_metadata(f: &mut Formatter<'_>, field: &Field) -> fmt::Result {
    if field.metadata().is_empty() {
        return Ok(());
    }
    for (index, (key, value)) in field.metadata().iter().enumerate() {
        let prefix = if index == 0 { ", metadata: {" } else { ", " };
        write!(f, "{prefix}{key:?}: {value:?}")?;
    }
    f.write_str("}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_text_matches_format_version_1() {
        for expected in [
            r#"Struct("a": non-null Int8, "b": UInt64, "c": Float16, "d": Boolean, "e": Null)"#,
            r#"Struct("a": Date64, "b": Time32(ms), "c": Time64(µs))"#,
            r#"Struct("d": Duration(s), "e": Interval(DayTime))"#,
            r#"Struct("a": Timestamp(ns), "b": Timestamp(µs, "Europe/Paris"))"#,
            "Decimal256(40, -2)",
            r#"Struct("a": LargeBinary, "b": FixedSizeBinary(16), "c": Utf8View)"#,
            "Dictionary(Int32, Utf8)",
            "List(LargeList(non-null ListView(LargeListView(Int32)), field: 'element'))",
            "FixedSizeList(3 x non-null Float32)",
            r#"Map("entries": non-null Struct("key": non-null Utf8, "value": Int64), sorted)"#,
            r#"Union(Dense, 0: ("a": Int32), 1: ("b": Utf8))"#,
            "RunEndEncoded(non-null Int32, Utf8)",
        ] {
            assert_eq!(
                format_type(&expected.parse().unwrap()).to_string(),
                expected
            );
        }
        let field =
            Field::new("a\"", DataType::Utf8, true).with_metadata([("k", "1"), ("j", "\n")]);
        let data_type = DataType::Struct(vec![field].into());
        assert_eq!(
            format_type(&data_type).to_string(),
            r#"Struct("a\"": Utf8, metadata: {"j": "\n", "k": "1"})"#
        );
    }
}
