//! Takes the bounds of a chunk whose values are kept from the statistics of its input chunk.

use crate::column::statistics::{Bounds, SortOrder};
use crate::error::{DecodeResult, Result};
use crate::file::ParquetFile;
use crate::footer::{ColumnChunk, Statistics};
use crate::io::read_range;
use crate::output::EncodedMetadata;
use crate::page::{PageHeader, PageKind};
use crate::thrift::fields::{
    column_index, column_metadata, data_page_header, data_page_header_v2, statistics,
};
use crate::thrift::{FieldValue, ThriftReader, WireType, encode_struct, patch_struct};

/// Converts plain-encoded numbers to those of another type, in the same order.
pub(crate) type ConvertValues = fn(&[u8]) -> Vec<u8>;

/// The bounds that an input chunk declares for its values.
pub(super) struct InputBounds<'a> {
    sort_order: SortOrder,
    convert_values: Option<ConvertValues>,
    statistics: Statistics<'a>,
    chunk_bounds: Bounds,
    /// The bounds of each data page in the column index. Empty if there is none.
    page_bounds: Vec<Bounds>,
}

impl<'a> InputBounds<'a> {
    /// Reads the bounds of `chunk` of `file`, whose values have `sort_order` after `convert_values`.
    /// Returns `None` if its statistics have none.
    pub(super) fn read(
        file: &ParquetFile,
        chunk: &ColumnChunk<'a>,
        sort_order: SortOrder,
        convert_values: Option<ConvertValues>,
    ) -> Result<Option<Self>> {
        let statistics = chunk.parse_statistics();
        let Some(chunk_bounds) = to_bounds(&statistics)
            .and_then(|bounds| convert_bounds(bounds, convert_values, sort_order))
        else {
            return Ok(None);
        };
        let mut page_bounds = Vec::new();
        let index_range = &chunk.index_ranges.column_index;
        if !index_range.is_empty() {
            let column_index = read_range(file.source().as_ref(), index_range)?;
            page_bounds = parse_page_bounds(&column_index).unwrap_or_default();
        }
        Ok(Some(Self {
            sort_order,
            convert_values,
            statistics,
            chunk_bounds,
            page_bounds,
        }))
    }

    /// Returns whether the statistics show that no value is a NaN.
    pub(super) fn excludes_nan(&self) -> bool {
        self.statistics.nan_count == Some(0)
    }

    /// Returns the narrowest known bounds of the data page `page_index`, which has `header` and is
    /// not all null.
    pub(super) fn get_page_bounds(&self, page_index: usize, header: &PageHeader) -> Bounds {
        let field_id = match header.kind {
            PageKind::DataV2 { .. } => data_page_header_v2::STATISTICS,
            _ => data_page_header::STATISTICS,
        };
        let parse_header = || {
            to_bounds(&Statistics::from_field(
                header.encoded_type_header,
                field_id,
            ))
        };
        let bounds = self
            .page_bounds
            .get(page_index)
            .cloned()
            .or_else(parse_header);
        bounds
            .and_then(|bounds| convert_bounds(bounds, self.convert_values, self.sort_order))
            .unwrap_or_else(|| self.chunk_bounds.clone())
    }

    /// Returns `metadata`, of a chunk with `null_count` nulls and no NaN, with the bounds of the input
    /// chunk. Those of its pages may be truncated.
    pub(super) fn apply_to_metadata(
        &self,
        metadata: EncodedMetadata,
        null_count: u64,
    ) -> DecodeResult<EncodedMetadata> {
        use statistics::*;

        let input = &self.statistics;
        let to_flag = |flag: Option<bool>| flag.map_or(FieldValue::Absent, FieldValue::Bool);
        let nan_count = match self.sort_order {
            SortOrder::Float => FieldValue::I64(0),
            _ => FieldValue::Absent,
        };
        let statistics = encode_struct(&[
            (NULL_COUNT, FieldValue::from_u64(null_count)),
            (MAX_VALUE, FieldValue::Binary(&self.chunk_bounds.max)),
            (MIN_VALUE, FieldValue::Binary(&self.chunk_bounds.min)),
            (IS_MAX_VALUE_EXACT, to_flag(input.is_max_value_exact)),
            (IS_MIN_VALUE_EXACT, to_flag(input.is_min_value_exact)),
            (NAN_COUNT, nan_count),
        ]);
        let (old_metadata, page_indexes) = metadata.into_parts();
        let mut new_metadata = Vec::new();
        let change = (column_metadata::STATISTICS, FieldValue::Struct(&statistics));
        patch_struct(&mut new_metadata, &old_metadata, &[change])?;
        Ok(EncodedMetadata::new(&new_metadata, page_indexes))
    }
}

fn to_bounds(statistics: &Statistics) -> Option<Bounds> {
    Some(Bounds {
        min: statistics.min_value?.to_vec(),
        max: statistics.max_value?.to_vec(),
    })
}

/// Returns `bounds` after `convert_values`, if they can be compared in `sort_order` and written.
fn convert_bounds(
    mut bounds: Bounds,
    convert_values: Option<ConvertValues>,
    sort_order: SortOrder,
) -> Option<Bounds> {
    if let Some(convert_values) = convert_values {
        bounds.min = convert_values(&bounds.min);
        bounds.max = convert_values(&bounds.max);
    }
    let has_valid_len = match sort_order {
        SortOrder::Bytes | SortOrder::Decimal => true,
        _ => bounds.min.len() == bounds.max.len() && (1..=8).contains(&bounds.min.len()),
    };
    has_valid_len.then(|| sort_order.finalize_bounds(bounds))?
}

/// Returns the bounds of each page in the encoded `ColumnIndex`.
fn parse_page_bounds(encoded: &[u8]) -> DecodeResult<Vec<Bounds>> {
    let mut min_values = Vec::new();
    let mut max_values = Vec::new();
    ThriftReader::new(encoded).read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
        let values = match field_id {
            column_index::MIN_VALUES => &mut min_values,
            column_index::MAX_VALUES => &mut max_values,
            _ => return Ok(()),
        };
        *values = reader.read_list(wire_type, |reader, wire_type| {
            Ok(reader.read_binary(wire_type)?.to_vec())
        })?;
        Ok(())
    })?;
    let pairs = min_values.into_iter().zip(max_values);
    Ok(pairs.map(|(min, max)| Bounds { min, max }).collect())
}
