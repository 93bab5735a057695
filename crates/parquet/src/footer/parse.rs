//! Parses and validates an encoded `FileMetaData`.

use std::ops::Range;

use bytes::Bytes;

use super::{ColumnChunk, ColumnTotals, Footer, KeyValue, MAGIC, RowGroup, SortingColumn};
use crate::error::{DecodeError, DecodeErrorKind, DecodeResult};
use crate::io;
use crate::thrift::fields::{file_metadata, key_value, row_group, sorting_column};
use crate::thrift::{EMPTY_STRUCT, ThriftReader, WireType};

/// Parses the footer in `bytes`, which start at `file_offset` in their file.
pub(super) fn parse_footer(bytes: &Bytes, file_offset: u64) -> DecodeResult<Footer> {
    let mut parser = FooterParser {
        footer: Footer {
            bytes: bytes.clone(),
            file_offset,
            ..Footer::default()
        },
        referenced_size: 0,
    };
    let passthrough_fields = ThriftReader::new(bytes)
        .read_struct_with_passthrough(WireType::STRUCT, |reader, field_id, wire_type| {
            parser.read_file_metadata_field(reader, field_id, wire_type)
        })?;
    let mut footer = parser.footer;
    footer.passthrough_fields = passthrough_fields;
    // `column_count` is that of the widest row group, so the totals agree only if all are as wide.
    let expected_chunk_count = footer.row_groups.len() * footer.column_count();
    if footer.chunk_offsets.len() != expected_chunk_count {
        return Err(DecodeError::count_mismatch(
            "column chunks in all row groups",
            expected_chunk_count as u64,
            footer.chunk_offsets.len() as u64,
        ));
    }
    Ok(footer)
}

struct FooterParser {
    /// The fields that have been parsed so far.
    footer: Footer,
    /// The total size of the column chunks, page indexes and bloom filters parsed so far.
    referenced_size: u64,
}

impl FooterParser {
    /// Reads the field `field_id` of `FileMetaData`, unless it is a passthrough field.
    fn read_file_metadata_field(
        &mut self,
        reader: &mut ThriftReader,
        field_id: i16,
        wire_type: WireType,
    ) -> DecodeResult<()> {
        use file_metadata::*;
        match field_id {
            SCHEMA => {
                self.footer.schema_elements =
                    self.read_struct_list(reader, wire_type, "SchemaElement")?;
            }
            ROW_GROUPS if !self.footer.row_groups.is_empty() => {
                return Err(duplicate_field_error(reader, "FileMetaData.row_groups"));
            }
            ROW_GROUPS => {
                self.footer.row_groups = reader.read_list(wire_type, |reader, element_type| {
                    self.read_row_group(reader, element_type)
                })?;
            }
            KEY_VALUE_METADATA => {
                self.footer.key_value_metadata = reader
                    .read_list(wire_type, |reader, element_type| {
                        self.read_key_value(reader, element_type)
                    })?;
            }
            CREATED_BY => {
                self.footer.created_by = Some(self.read_shared_binary(reader, wire_type)?)
            }
            COLUMN_ORDERS => {
                self.footer.column_orders =
                    Some(self.read_struct_list(reader, wire_type, "ColumnOrder")?);
            }
            ENCRYPTION_ALGORITHM | FOOTER_SIGNING_KEY_METADATA => {
                return Err(DecodeError::new(DecodeErrorKind::Encrypted));
            }
            _ => self.footer.anomalies.record_field(field_id, LAST_KNOWN),
        }
        Ok(())
    }

    /// Reads a binary value as a slice that shares the buffer of the footer.
    fn read_shared_binary(
        &self,
        reader: &mut ThriftReader,
        wire_type: WireType,
    ) -> DecodeResult<Bytes> {
        Ok(self.footer.bytes.slice_ref(reader.read_binary(wire_type)?))
    }

    /// Reads a list of non-empty structs in their encoded form. An error calls them `struct_name`.
    fn read_struct_list(
        &self,
        reader: &mut ThriftReader,
        wire_type: WireType,
        struct_name: &str,
    ) -> DecodeResult<Vec<Bytes>> {
        reader.read_list(wire_type, |reader, element_type| {
            let start = reader.byte_offset();
            let encoded = reader.read_struct(element_type, |_, _, _| Ok(()))?;
            if encoded == EMPTY_STRUCT {
                let message = format!("expected at least one field in {struct_name}, found none");
                return Err(DecodeError::invalid(message).with_offset(start));
            }
            Ok(self.footer.bytes.slice_ref(encoded))
        })
    }

    fn read_key_value(
        &self,
        reader: &mut ThriftReader,
        wire_type: WireType,
    ) -> DecodeResult<KeyValue> {
        let start = reader.byte_offset();
        let mut key = None;
        let mut value = None;
        reader.read_struct(wire_type, |reader, field_id, wire_type| {
            match field_id {
                key_value::KEY => key = Some(self.read_shared_binary(reader, wire_type)?),
                // Some writers store an integer in this field, which other readers also skip.
                key_value::VALUE if wire_type == WireType::BINARY => {
                    value = Some(self.read_shared_binary(reader, wire_type)?);
                }
                _ => {}
            }
            Ok(())
        })?;
        let key =
            key.ok_or_else(|| DecodeError::missing_field("KeyValue.key").with_offset(start))?;
        Ok(KeyValue { key, value })
    }

    fn read_row_group(
        &mut self,
        reader: &mut ThriftReader,
        wire_type: WireType,
    ) -> DecodeResult<RowGroup> {
        use row_group::*;
        let start = reader.byte_offset();
        let first_chunk_index = self.footer.chunk_offsets.len();
        let mut row_count = None;
        let mut sorting_columns = Vec::new();
        let passthrough_fields =
            reader.read_struct_with_passthrough(wire_type, |reader, field_id, wire_type| {
                match field_id {
                    COLUMNS if self.footer.chunk_offsets.len() > first_chunk_index => {
                        return Err(duplicate_field_error(reader, "RowGroup.columns"));
                    }
                    COLUMNS => {
                        reader.read_list(wire_type, |reader, element_type| {
                            let column_index = self.footer.chunk_offsets.len() - first_chunk_index;
                            self.read_column_chunk(reader, element_type, column_index)
                        })?;
                    }
                    NUM_ROWS => row_count = Some(reader.read_count(wire_type)?),
                    SORTING_COLUMNS => {
                        sorting_columns = reader.read_list(wire_type, read_sorting_column)?
                    }
                    _ => self.footer.anomalies.record_field(field_id, LAST_KNOWN),
                }
                Ok(())
            })?;
        let row_count = row_count
            .ok_or_else(|| DecodeError::missing_field("RowGroup.num_rows").with_offset(start))?;
        Ok(RowGroup {
            passthrough_fields,
            row_count,
            sorting_columns,
        })
    }

    /// Reads and validates a chunk of the column `column_index`, and adds it to the footer's
    /// offsets and totals.
    fn read_column_chunk(
        &mut self,
        reader: &mut ThriftReader,
        wire_type: WireType,
        column_index: usize,
    ) -> DecodeResult<()> {
        let start = reader.byte_offset();
        self.footer.chunk_offsets.push(start as u32);
        let mut chunk = ColumnChunk::read(reader, wire_type, &mut self.footer.anomalies)?;
        self.footer.anomalies.has_stale_indexes |=
            chunk.remove_stale_indexes(self.footer.file_offset);
        let index_ranges = &chunk.index_ranges;
        for (subject, range) in [
            ("column chunk", &chunk.byte_range),
            ("bloom filter", &index_ranges.bloom_filter),
            ("column index", &index_ranges.column_index),
            ("offset index", &index_ranges.offset_index),
        ] {
            self.check_referenced_range(subject, range)
                .map_err(|error| error.with_offset(start))?;
        }

        let footer = &mut self.footer;
        footer.has_bloom_filters |= index_ranges.bloom_filter.start > 0;
        footer.has_page_indexes |=
            !index_ranges.column_index.is_empty() || !index_ranges.offset_index.is_empty();
        if column_index == footer.column_totals.len() {
            footer.column_totals.push(ColumnTotals {
                common_codec: Some(chunk.codec),
                ..ColumnTotals::default()
            });
        }
        let totals = &mut footer.column_totals[column_index];
        totals.compressed_size += io::range_length(&chunk.byte_range);
        totals.uncompressed_size = totals
            .uncompressed_size
            .saturating_add(chunk.uncompressed_size);
        totals.value_count = totals.value_count.saturating_add(chunk.value_count);
        totals.common_codec.take_if(|codec| *codec != chunk.codec);
        Ok(())
    }

    /// Checks that `range` is between the leading magic number and the footer, and that all ranges
    /// together fit there, so that no later read can exceed the file size. The error calls the
    /// range `subject`.
    #[inline]
    fn check_referenced_range(
        &mut self,
        subject: &'static str,
        range: &Range<u64>,
    ) -> DecodeResult<()> {
        let data_range = MAGIC.len() as u64..self.footer.file_offset;
        if range.end > data_range.end || (!range.is_empty() && range.start < data_range.start) {
            return Err(DecodeError::range_out_of_bounds(
                subject,
                data_range,
                range.clone(),
            ));
        }
        self.referenced_size += io::range_length(range);
        if self.referenced_size > data_range.end {
            return Err(overlap_error(self.referenced_size, data_range.end));
        }
        Ok(())
    }
}

fn read_sorting_column(
    reader: &mut ThriftReader,
    wire_type: WireType,
) -> DecodeResult<SortingColumn> {
    let start = reader.byte_offset();
    let mut column_index = None;
    let passthrough_fields =
        reader.read_struct_with_passthrough(wire_type, |reader, field_id, wire_type| {
            if field_id == sorting_column::COLUMN_IDX {
                column_index = Some(reader.read_size(wire_type)?);
            }
            Ok(())
        })?;
    let column_index = column_index
        .ok_or_else(|| DecodeError::missing_field("SortingColumn.column_idx").with_offset(start))?;
    Ok(SortingColumn {
        column_index,
        passthrough_fields,
    })
}

/// Returns the error for a second occurrence of the field `name`, at the offset of `reader`.
#[cold]
fn duplicate_field_error(reader: &ThriftReader, name: &str) -> DecodeError {
    DecodeError::invalid(format!("expected field {name} once, found it twice"))
        .with_offset(reader.byte_offset())
}

#[cold]
fn overlap_error(referenced_size: u64, data_size: u64) -> DecodeError {
    DecodeError::invalid(format!(
        "column chunks or indexes overlap: their sizes add up to {referenced_size} bytes, but \
         only {data_size} bytes precede the footer"
    ))
}
