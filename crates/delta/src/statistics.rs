//! Derives the statistics of a data file for the log from its Parquet footer.
//!
//! A reader skips a file by these bounds, so a bound that is not certain is omitted.

use std::cmp::Ordering;
use std::collections::HashMap;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use chrono::{DateTime, Datelike, NaiveDate};
use nestwright_io::Source;
use parquet::basic::{ColumnOrder, SortOrder};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader,
};
use parquet::file::statistics::{Statistics, ValueStatistics};
use serde_json::{Value, json};

use crate::error::Result;

/// The number of characters to which string bounds are truncated, as in Spark.
const STRING_PREFIX_LENGTH: usize = 32;
/// Some readers parse a JSON number as a double, which preserves 15 decimal digits.
const MAX_UNSCALED_DECIMAL: i128 = 10_i128.pow(15) - 1;
/// Before this year, the stored value depends on the writer's calendar.
const FIRST_UNAMBIGUOUS_YEAR: i32 = 1901;

/// Returns the `stats` text for the Parquet file `source`, whose columns are those of `schema`, or
/// `None` if it has no rows.
///
/// The first `max_leaf_count` leaves that are outside every list, map and Variant get a null count
/// and bounds.
pub fn compute_statistics(
    source: &dyn Source,
    schema: &Schema,
    max_leaf_count: usize,
) -> Result<Option<String>> {
    let footer = read_footer(source)?;
    let file_metadata = footer.file_metadata();
    if file_metadata.num_rows() == 0 {
        return Ok(None);
    }
    let columns = file_metadata.schema_descr().columns().iter().enumerate();
    let column_indices: HashMap<_, _> = columns
        .map(|(index, column)| (column.path().parts(), index))
        .collect();
    let mut leaves = Vec::new();
    for field in schema.fields() {
        collect_leaves(field, Vec::new(), &mut leaves);
    }
    let mut statistics = json!({
        "numRecords": file_metadata.num_rows(),
        "minValues": {},
        "maxValues": {},
        "nullCount": {},
    });
    for (path, data_type) in leaves.iter().take(max_leaf_count) {
        let Some(&column_index) = column_indices.get(&path[..]) else {
            continue;
        };
        let row_groups = footer.row_groups().iter();
        let chunks: Vec<_> = row_groups.map(|group| group.column(column_index)).collect();
        let null_count: Option<u64> = chunks.iter().map(|chunk| get_null_count(chunk)).sum();
        let bounds = merge_bounds(&chunks, file_metadata.column_order(column_index))
            .and_then(|bounds| format_bounds(bounds, data_type));
        let (min, max) = bounds.unzip();
        let entries = [
            ("nullCount", null_count.map(Value::from)),
            ("minValues", min),
            ("maxValues", max),
        ];
        for (key, value) in entries {
            if let Some(value) = value {
                *path
                    .iter()
                    .fold(&mut statistics[key], |parent, name| &mut parent[name]) = value;
            }
        }
    }
    Ok(Some(statistics.to_string()))
}

fn read_footer(source: &dyn Source) -> parquet::errors::Result<ParquetMetaData> {
    let mut tail = [0; FOOTER_SIZE];
    let tail_offset = source.size().saturating_sub(FOOTER_SIZE as u64);
    source.read_at(tail_offset, &mut tail)?;
    let length = tail_offset.min(FooterTail::try_new(&tail)?.metadata_length() as u64);
    let mut bytes = vec![0; length as usize];
    source.read_at(tail_offset - length, &mut bytes)?;
    ParquetMetaDataReader::decode_metadata(&bytes)
}

/// Appends the path and the type of each leaf of `field` that is only inside structs.
fn collect_leaves<'a>(
    field: &'a Field,
    mut path: Vec<String>,
    leaves: &mut Vec<(Vec<String>, &'a DataType)>,
) {
    path.push(field.name().clone());
    match field.data_type() {
        DataType::Struct(children) if field.extension_type_name().is_none() => {
            for child in children {
                collect_leaves(child, path.clone(), leaves);
            }
        }
        DataType::Dictionary(_, value_type) => leaves.push((path, value_type)),
        data_type if !data_type.is_nested() => leaves.push((path, data_type)),
        _ => {}
    }
}

fn get_null_count(chunk: &ColumnChunkMetaData) -> Option<u64> {
    if chunk.column_descr().max_def_level() == 0 {
        return Some(0);
    }
    chunk.statistics()?.null_count_opt()
}

/// A minimum or a maximum. All bounds of a column have the same variant.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Bound<'a> {
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

/// Returns the minimum and the maximum of `chunks`, if every chunk with a value has valid ones.
fn merge_bounds<'a>(
    chunks: &[&'a ColumnChunkMetaData],
    order: ColumnOrder,
) -> Option<(Bound<'a>, Bound<'a>)> {
    let mut bounds = Vec::new();
    for chunk in chunks {
        if get_null_count(chunk) != Some(chunk.num_values() as u64) {
            bounds.extend(read_bounds(chunk, order)?);
        }
    }
    let compare =
        |left: &&Bound, right: &&Bound| left.partial_cmp(right).unwrap_or(Ordering::Equal);
    Some((
        *bounds.iter().min_by(compare)?,
        *bounds.iter().max_by(compare)?,
    ))
}

/// Returns the minimum and the maximum of `chunk`, which the footer declares to be in `order`.
fn read_bounds(chunk: &ColumnChunkMetaData, order: ColumnOrder) -> Option<[Bound<'_>; 2]> {
    fn convert<'a, T>(
        statistics: &'a ValueStatistics<T>,
        to_bound: impl Fn(&'a T) -> Option<Bound<'a>>,
    ) -> Option<[Bound<'a>; 2]> {
        Some([
            to_bound(statistics.min_opt()?)?,
            to_bound(statistics.max_opt()?)?,
        ])
    }
    let statistics = chunk.statistics()?;
    let is_signed = chunk.column_descr().sort_order() == SortOrder::SIGNED;
    // Parquet's bounds ignore NaN, which a Delta reader orders after every number.
    let has_no_nan = statistics.nan_count_opt() == Some(0);
    let has_byte_order = order != ColumnOrder::UNDEFINED && !statistics.is_min_max_deprecated();
    let convert_bytes = |bytes| match is_signed {
        true => decode_unscaled(bytes).map(Bound::Integer),
        false => str::from_utf8(bytes).ok().map(Bound::Text),
    };
    match statistics {
        Statistics::Int32(values) if is_signed => {
            convert(values, |&value| Some(Bound::Integer(value.into())))
        }
        Statistics::Int64(values) if is_signed => {
            convert(values, |&value| Some(Bound::Integer(value.into())))
        }
        Statistics::Float(values) if has_no_nan => {
            convert(values, |&value| Some(Bound::Float(value.into())))
        }
        Statistics::Double(values) if has_no_nan => {
            convert(values, |&value| Some(Bound::Float(value)))
        }
        Statistics::ByteArray(values) if has_byte_order => {
            convert(values, |value| convert_bytes(value.data()))
        }
        Statistics::FixedLenByteArray(values) if has_byte_order => {
            convert(values, |value| convert_bytes(value.data()))
        }
        _ => None,
    }
}

/// Decodes `bytes` as a big-endian two's complement integer.
fn decode_unscaled(bytes: &[u8]) -> Option<i128> {
    let sign_byte = if *bytes.first()? >= 0x80 { 0xFF } else { 0 };
    let mut buffer = [sign_byte; 16];
    buffer[16_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(i128::from_be_bytes(buffer))
}

/// Returns JSON values of `data_type` that enclose `min` and `max`, if both exist.
fn format_bounds((min, max): (Bound, Bound), data_type: &DataType) -> Option<(Value, Value)> {
    Some((
        format_bound(min, data_type, false)?,
        format_bound(max, data_type, true)?,
    ))
}

/// Formats `bound`. If that loses precision, a maximum is rounded up and a minimum down.
fn format_bound(bound: Bound, data_type: &DataType, is_max: bool) -> Option<Value> {
    use DataType::*;
    let is_valid_year = |year| (FIRST_UNAMBIGUOUS_YEAR..=9999).contains(&year);
    match (bound, data_type) {
        (Bound::Integer(value), Int8 | Int16 | Int32 | Int64) => Some(json!(value as i64)),
        (Bound::Integer(days), Date32) => {
            let date = NaiveDate::from_epoch_days(days as i32)?;
            is_valid_year(date.year()).then(|| date.to_string().into())
        }
        (Bound::Integer(micros), Timestamp(TimeUnit::Microsecond, zone)) => {
            let millis = (micros + if is_max { 999 } else { 0 }).div_euclid(1000);
            let time = DateTime::from_timestamp_millis(millis as i64)?;
            let suffix = if zone.is_some() { "Z" } else { "" };
            let text = format!("{}{suffix}", time.format("%Y-%m-%dT%H:%M:%S%.3f"));
            is_valid_year(time.year()).then(|| text.into())
        }
        (
            Bound::Integer(unscaled),
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale),
        ) if unscaled.unsigned_abs() <= MAX_UNSCALED_DECIMAL as u128 => {
            let value: f64 = format!("{unscaled}e{}", -scale).parse().ok()?;
            Some(value.into())
        }
        // Some readers order -0 before +0.
        (Bound::Float(0.0), _) => Some(json!(if is_max { 0.0 } else { -0.0 })),
        (Bound::Float(value), Float32 | Float64) => value.is_finite().then(|| value.into()),
        (Bound::Text(text), Utf8 | LargeUtf8 | Utf8View) => {
            match text.char_indices().nth(STRING_PREFIX_LENGTH) {
                None => Some(text.into()),
                Some((end, _)) if !is_max => Some(text[..end].into()),
                Some((_, char::MAX)) => None,
                Some((end, _)) => Some(format!("{}{}", &text[..end], char::MAX).into()),
            }
        }
        _ => None,
    }
}
