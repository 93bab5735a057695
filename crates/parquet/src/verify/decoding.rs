//! Checks that decoding preserves all 12 bytes of INTERVAL and INT96 values. It applies to outputs
//! in other formats, which cannot be compared with the physical values.
//!
//! Each stored value and each decoded value is normalized to one 128-bit integer, independently of
//! the decoder's conversions.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, Decimal128Array, RecordBatchIterator};
use arrow_schema::{ArrowError, DataType, IntervalUnit};
use nestwright_exec::retype::{RetypeError, cast_strictly, replace_arrays, retype_schema};
use nestwright_io::Control;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{FieldIndex, SchemaIndex};
use nestwright_schema_ops::value::get_unit_nanos;

use super::comparison::{BoxedReader, Comparison, read_all_rows};
use crate::error::Result;
use crate::file::ParquetFile;
use crate::provenance::{flag_selected_leaves, select_leaves};
use crate::schema::{self, SchemaNode};
use crate::types::{LogicalType, PhysicalType, decode_int96_nanos};

/// The type of the normalized values.
const NORMALIZED_TYPE: DataType = DataType::Decimal128(38, 0);

/// Returns comparisons of the stored with the decoded values of the INTERVAL and INT96 leaves of
/// `file` that `plan` reads, in batches of at most `max_batch_rows`.
///
/// # Errors
///
/// If a decoder cannot be created for those leaves.
pub fn build_decoding_comparisons<'a>(
    file: &ParquetFile,
    plan: &Plan,
    max_batch_rows: usize,
    control: &Control<'a>,
) -> Result<Vec<Comparison<'a>>> {
    let (input_projection, _) = plan.prune_input()?;
    let mut is_read = Vec::new();
    flag_selected_leaves(file.columns(), Some(&input_projection), &mut is_read);
    let mut comparisons = Vec::new();
    for stored_type in [StoredType::Interval, StoredType::Int96] {
        let has_stored_type = |leaf: &SchemaNode| stored_type.matches_leaf(leaf, file);
        let leaf_flags = schema::map_leaves(file.columns(), |ancestors, leaf| {
            has_stored_type(ancestors[ancestors.len() - 1])
                && leaf.input_index.is_some_and(|index| is_read[index])
        });
        if !leaf_flags.contains(&true) {
            continue;
        }
        let mut projection = select_leaves(file.columns(), &mut leaf_flags.into_iter());
        projection.add_required_children(&SchemaIndex::new(file.schema().clone()), FieldIndex::ROW);
        let decoded_columns = schema::project_nodes(file.columns(), &projection);
        let stored_columns: Vec<_> = decoded_columns
            .iter()
            .map(|column| column.to_physical_where(has_stored_type))
            .collect();
        let stored_batches = read_all_rows(file, &stored_columns, max_batch_rows, control)?;
        let decoded_batches = read_all_rows(file, &decoded_columns, max_batch_rows, control)?;
        comparisons.push(Comparison {
            expected: stored_type.normalize_batches(stored_batches),
            actual: stored_type.normalize_batches(decoded_batches),
        });
    }
    Ok(comparisons)
}

/// A Parquet type of 12 bytes that this crate converts itself.
#[derive(Clone, Copy)]
enum StoredType {
    Interval,
    Int96,
}

impl StoredType {
    /// Returns whether `leaf` of `file` has this type and must decode to its stored values.
    fn matches_leaf(self, leaf: &SchemaNode, file: &ParquetFile) -> bool {
        let leaf_type = leaf.get_leaf_type();
        match self {
            Self::Interval => leaf_type.logical == LogicalType::Interval,
            // Decoding rebases or unwraps Spark's INT96 values, so they differ by design.
            Self::Int96 => {
                leaf_type.physical == PhysicalType::Int96
                    && leaf_type.logical != LogicalType::Null
                    && !file.dialect().is_written_by_spark
            }
        }
    }

    /// Replaces each stored or decoded array in the batches of `reader` by its normalized values.
    fn normalize_batches(self, reader: BoxedReader<'_>) -> BoxedReader<'_> {
        let needs_normalization = |data_type: &DataType| {
            matches!(
                data_type,
                DataType::FixedSizeBinary(12) | DataType::Interval(_) | DataType::Timestamp(..)
            )
        };
        let schema = retype_schema(&reader.schema(), &mut |data_type| {
            needs_normalization(data_type).then_some(NORMALIZED_TYPE)
        });
        let output_schema = schema.clone();
        let batches = reader.map(move |batch| {
            let normalize_array = |array: ArrayRef, _: &DataType| self.normalize_array(&array);
            replace_arrays(
                &batch?,
                &schema,
                &mut (needs_normalization, normalize_array),
            )
            .map_err(|error| ArrowError::ExternalError(error.into()))
        });
        Box::new(RecordBatchIterator::new(batches, output_schema))
    }

    /// Normalizes an `array` of timestamps, of intervals, or of stored values of this type.
    fn normalize_array(self, array: &ArrayRef) -> Result<ArrayRef, RetypeError> {
        let values: Vec<i128> = match array.data_type() {
            DataType::Timestamp(unit, _) => {
                let unit_nanos = i128::from(get_unit_nanos(*unit));
                let integers = cast_strictly(array, &DataType::Int64)?;
                let values = integers.as_primitive::<Int64Type>().values();
                values
                    .iter()
                    .map(|&value| i128::from(value) * unit_nanos)
                    .collect()
            }
            DataType::Interval(_) => {
                let intervals =
                    cast_strictly(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
                let values = intervals
                    .as_primitive::<IntervalMonthDayNanoType>()
                    .values();
                values
                    .iter()
                    .map(|value| {
                        pack_interval(value.months, value.days, value.nanoseconds / 1_000_000)
                    })
                    .collect()
            }
            _ => {
                let (values, _) = array.as_fixed_size_binary().value_data().as_chunks();
                values[..array.len()]
                    .iter()
                    .map(|value| self.normalize_stored_value(value))
                    .collect()
            }
        };
        let normalized_array = Decimal128Array::new(values.into(), array.nulls().cloned());
        Ok(Arc::new(normalized_array.with_data_type(NORMALIZED_TYPE)))
    }

    fn normalize_stored_value(self, value: &[u8; 12]) -> i128 {
        match self {
            Self::Int96 => decode_int96_nanos(value),
            Self::Interval => {
                let (words, _) = value.as_chunks();
                let [months, days, millis] =
                    [0, 1, 2].map(|index| i32::from_le_bytes(words[index]));
                pack_interval(months, days, millis.into())
            }
        }
    }
}

/// Packs the components of an interval into one integer. Each is taken modulo 2^32, so that its
/// signed and its unsigned interpretation have the same result.
fn pack_interval(months: i32, days: i32, millis: i64) -> i128 {
    i128::from(months as u32) << 64 | i128::from(days as u32) << 32 | i128::from(millis as u32)
}
