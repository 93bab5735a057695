//! Merges the `GeospatialStatistics` of the chunks of a `GEOMETRY` or `GEOGRAPHY` column.

use std::collections::BTreeSet;

use crate::error::DecodeResult;
use crate::footer::ColumnChunk;
use crate::output::EncodedMetadata;
use crate::thrift::fields::{column_metadata, geospatial_statistics};
use crate::thrift::{FieldValue, ListBuilder, ThriftReader, WireType, encode_struct, patch_struct};

/// Statistics that hold for all values of some chunks, and so for any of their rows.
#[derive(Default)]
pub(super) struct GeospatialStatistics {
    /// The fields of a `BoundingBox`: the minimum and the maximum of x, y, z and m.
    bounds: [Option<f64>; 8],
    /// The WKB type codes. Empty if they are unknown.
    type_codes: BTreeSet<i32>,
}

impl GeospatialStatistics {
    /// Returns the statistics of `chunk`, or `None` if it has only nulls. Invalid ones are unknown.
    pub(super) fn from_chunk(chunk: &ColumnChunk) -> Option<Self> {
        if chunk.parse_statistics().null_count == Some(chunk.value_count) {
            return None;
        }
        let mut statistics = Self::default();
        let mut reader = ThriftReader::new(&chunk.encoded[chunk.metadata_offset..]);
        let result = reader.read_struct(WireType::STRUCT, |reader, field_id, wire_type| {
            if field_id == column_metadata::GEOSPATIAL_STATISTICS {
                statistics.read_fields(reader, wire_type)?;
            }
            Ok(())
        });
        Some(result.map(|_| statistics).unwrap_or_default())
    }

    fn read_fields(&mut self, reader: &mut ThriftReader, wire_type: WireType) -> DecodeResult<()> {
        reader.read_struct(wire_type, |reader, field_id, wire_type| {
            if field_id == geospatial_statistics::GEOSPATIAL_TYPES {
                self.type_codes
                    .extend(reader.read_list(wire_type, ThriftReader::read_i32)?);
            } else if field_id == geospatial_statistics::BBOX {
                reader.read_struct(wire_type, |reader, field_id, wire_type| {
                    if let 1..=8 = field_id {
                        self.bounds[field_id as usize - 1] = Some(reader.read_f64(wire_type)?);
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Returns the statistics of the values of both. A range that wraps around becomes unknown.
    pub(super) fn merge(mut self, other: Self) -> Self {
        let other_ranges = other.bounds.as_chunks::<2>().0;
        for (range, other_range) in self
            .bounds
            .as_chunks_mut::<2>()
            .0
            .iter_mut()
            .zip(other_ranges)
        {
            *range = match (*range, *other_range) {
                ([Some(min), Some(max)], [Some(other_min), Some(other_max)])
                    if min <= max && other_min <= other_max =>
                {
                    [Some(min.min(other_min)), Some(max.max(other_max))]
                }
                _ => [None; 2],
            };
        }
        if self.type_codes.is_empty() || other.type_codes.is_empty() {
            self.type_codes.clear();
        } else {
            self.type_codes.extend(other.type_codes);
        }
        self
    }

    /// Returns `metadata`, which is that of a new chunk, with these statistics.
    pub(super) fn add_to_chunk(&self, metadata: EncodedMetadata) -> EncodedMetadata {
        let to_field = |bound: Option<f64>| bound.map_or(FieldValue::Absent, FieldValue::Double);
        let bounding_box = encode_struct(&(1..).zip(self.bounds.map(to_field)).collect::<Vec<_>>());
        // A box requires the ranges of x and y.
        let bounding_box = if self.bounds[..4].contains(&None) {
            FieldValue::Absent
        } else {
            FieldValue::Struct(&bounding_box)
        };
        let type_codes = self.type_codes.iter().copied().map(FieldValue::I32);
        let type_codes = ListBuilder::from_values(WireType::I32, type_codes);
        let statistics = encode_struct(&[
            (geospatial_statistics::BBOX, bounding_box),
            (
                geospatial_statistics::GEOSPATIAL_TYPES,
                FieldValue::List(&type_codes),
            ),
        ]);
        let (original, page_indexes) = metadata.into_parts();
        let changes = [(
            column_metadata::GEOSPATIAL_STATISTICS,
            FieldValue::Struct(&statistics),
        )];
        let mut patched = Vec::new();
        patch_struct(&mut patched, &original, &changes)
            .expect("this crate has encoded the metadata");
        EncodedMetadata::new(&patched, page_indexes)
    }
}
