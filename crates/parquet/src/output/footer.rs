//! Serializes a `FileMetaData` incrementally, so that the footer is never entirely in memory.

use std::cell::Cell;

use bytes::Bytes;
use nestwright_io::WriteSummary;

use super::aligned::AlignedWriter;
use super::chunk::OutputChunk;
use super::page_index::PageIndexLayout;
use crate::error::{DecodeError, DecodeResult, Error, Limit, Result};
use crate::footer::{KeyValue, MAGIC};
use crate::schema::{EncodedSchema, TYPE_ORDER};
use crate::thrift::fields::{file_metadata, key_value, row_group};
use crate::thrift::{EMPTY_STRUCT, FieldValue, ListBuilder, WireType, encode_struct, patch_struct};

/// In the form that readers parse before they trust statistics.
const CREATED_BY: &str = concat!("nestwright version ", env!("CARGO_PKG_VERSION"));

/// The file-level fields of an output footer.
pub(crate) struct FooterWriter {
    /// An encoded struct of the `FileMetaData` fields that are written unchanged.
    pub passthrough_fields: Vec<u8>,
    pub schema_elements: EncodedSchema,
    pub key_value_metadata: Vec<KeyValue>,
    pub created_by: Option<Bytes>,
    pub column_orders: Option<ListBuilder>,
}

/// The fields of an output `RowGroup` that do not depend on its column chunks.
pub(crate) struct OutputRowGroup<'a> {
    /// An encoded struct of the `RowGroup` fields that are written unchanged.
    pub passthrough_fields: &'a [u8],
    pub row_count: u64,
    pub sorting_columns: ListBuilder,
}

/// Receives the consecutive parts of a serialized footer.
type WriteBytes<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

fn add_footer_location(error: DecodeError) -> Error {
    error.with_location("the output footer")
}

impl FooterWriter {
    /// Creates the footer of a file in which all chunks of the `leaf_count` leaves are new.
    pub(crate) fn for_new_chunks(
        schema_elements: EncodedSchema,
        key_value_metadata: Vec<KeyValue>,
        leaf_count: usize,
    ) -> Self {
        let column_orders = std::iter::repeat_n(FieldValue::Struct(TYPE_ORDER), leaf_count);
        Self {
            passthrough_fields: encode_struct(&[(file_metadata::VERSION, FieldValue::I32(1))]),
            schema_elements,
            key_value_metadata,
            created_by: Some(CREATED_BY.into()),
            column_orders: Some(ListBuilder::from_values(WireType::STRUCT, column_orders)),
        }
    }

    /// Returns the size of the `path_in_schema` fields of one row group.
    pub(crate) fn compute_column_paths_size(&self) -> Result<u64> {
        /// The field header and the list header.
        const HEADERS_SIZE: usize = 4;

        let paths = self
            .schema_elements
            .encode_column_paths()
            .map_err(add_footer_location)?;
        Ok(paths
            .iter()
            .map(|path| (HEADERS_SIZE + path.encoded_elements().len()) as u64)
            .sum())
    }

    /// Writes the page indexes of `chunks` and the footer to `output`, and returns the summary of
    /// the file. The indexes are not searched for unless `may_have_page_indexes`.
    ///
    /// `chunks` are the chunks of all `row_groups`, ordered by row group and then by column.
    pub(crate) fn finish_file<'a>(
        &self,
        mut output: AlignedWriter,
        row_groups: &[OutputRowGroup],
        chunks: impl Iterator<Item = OutputChunk<'a>> + Clone,
        may_have_page_indexes: bool,
    ) -> Result<WriteSummary> {
        let mut page_indexes = PageIndexLayout::default();
        if may_have_page_indexes {
            page_indexes = PageIndexLayout::write_indexes(chunks.clone(), &mut output)?;
        }
        let chunks = chunks.map(|mut chunk| {
            page_indexes.assign_ranges(&mut chunk);
            chunk
        });
        let footer_size =
            self.serialize_footer(row_groups, chunks, &mut |bytes| output.write(bytes))?;
        output.write(&footer_size.to_le_bytes())?;
        output.write(MAGIC)?;
        Ok(WriteSummary {
            rows: OutputRowGroup::sum_row_counts(row_groups),
            bytes: output.finish()?,
            ..WriteSummary::default()
        })
    }

    /// Passes the serialized footer to `write_bytes` in parts, and returns its size.
    ///
    /// `chunks` are the chunks of all `row_groups`, ordered by row group and then by column.
    pub(crate) fn serialize_footer<'a>(
        &self,
        row_groups: &[OutputRowGroup],
        mut chunks: impl Iterator<Item = OutputChunk<'a>>,
        write_bytes: WriteBytes,
    ) -> Result<u32> {
        let mut footer_size = 0;
        let write_bytes = &mut |bytes: &[u8]| {
            footer_size += bytes.len() as u64;
            Limit::FooterSize
                .check_value(footer_size)
                .map_err(add_footer_location)?;
            write_bytes(bytes)
        };
        // The struct is encoded without the elements of its long lists, which are streamed.
        let schema_offset = Cell::new(0);
        let row_groups_offset = Cell::new(0);
        let key_values_offset = Cell::new(0);
        let schema = self.schema_elements.as_list();
        let row_count = OutputRowGroup::sum_row_counts(row_groups);
        let key_values =
            FieldValue::DeferredList(self.key_value_metadata.len(), &key_values_offset);
        let created_by = self.created_by.as_deref();
        let column_orders = self.column_orders.as_ref();
        let changes = [
            (
                file_metadata::SCHEMA,
                FieldValue::DeferredList(schema.len(), &schema_offset),
            ),
            (file_metadata::NUM_ROWS, FieldValue::from_u64(row_count)),
            (
                file_metadata::ROW_GROUPS,
                FieldValue::DeferredList(row_groups.len(), &row_groups_offset),
            ),
            (file_metadata::KEY_VALUE_METADATA, key_values),
            (
                file_metadata::CREATED_BY,
                created_by.map_or(FieldValue::Absent, FieldValue::Binary),
            ),
            (
                file_metadata::COLUMN_ORDERS,
                column_orders.map_or(FieldValue::Absent, FieldValue::List),
            ),
        ];
        let mut fields = Vec::new();
        patch_struct(&mut fields, &self.passthrough_fields, &changes)
            .map_err(add_footer_location)?;

        write_bytes(&fields[..schema_offset.get()])?;
        write_bytes(schema.encoded_elements())?;
        write_bytes(&fields[schema_offset.get()..row_groups_offset.get()])?;
        let column_paths = self
            .schema_elements
            .encode_column_paths()
            .map_err(add_footer_location)?;
        for row_group in row_groups {
            row_group.serialize_row_group(&column_paths, &mut chunks, write_bytes)?;
        }
        drop(column_paths);
        write_bytes(&fields[row_groups_offset.get()..key_values_offset.get()])?;
        for entry in &self.key_value_metadata {
            serialize_key_value(entry, write_bytes)?;
        }
        write_bytes(&fields[key_values_offset.get()..])?;
        Ok(footer_size as u32)
    }
}

/// Passes the `KeyValue` of `entry` to `write_bytes` without copying the value, which may be large.
fn serialize_key_value(entry: &KeyValue, write_bytes: WriteBytes) -> Result<()> {
    let value_offset = Cell::new(0);
    let value_field = match &entry.value {
        Some(value) => FieldValue::DeferredBinary(value.len(), &value_offset),
        None => FieldValue::Absent,
    };
    let fields = encode_struct(&[
        (key_value::KEY, FieldValue::Binary(&entry.key)),
        (key_value::VALUE, value_field),
    ]);
    let (prefix, suffix) = fields.split_at(value_offset.get());
    write_bytes(prefix)?;
    write_bytes(entry.value.as_deref().unwrap_or_default())?;
    write_bytes(suffix)
}

/// The fields of a `RowGroup` that are computed from its column chunks.
#[derive(Default)]
struct RowGroupTotals {
    file_offset: Option<u64>,
    compressed_size: u64,
    uncompressed_size: u64,
}

impl OutputRowGroup<'_> {
    /// Describes a row group of `row_count` rows that inherits no metadata from an input.
    pub(crate) fn new(row_count: u64) -> Self {
        Self {
            passthrough_fields: EMPTY_STRUCT,
            row_count,
            sorting_columns: ListBuilder::new(WireType::STRUCT),
        }
    }

    pub(crate) fn sum_row_counts(row_groups: &[Self]) -> u64 {
        let row_counts = row_groups.iter().map(|row_group| row_group.row_count);
        row_counts.fold(0, u64::saturating_add)
    }

    /// Passes the `RowGroup` to `write_bytes`. It takes one of `chunks` for each of `column_paths`.
    fn serialize_row_group<'a>(
        &self,
        column_paths: &[ListBuilder],
        chunks: impl Iterator<Item = OutputChunk<'a>>,
        write_bytes: WriteBytes,
    ) -> Result<()> {
        let encode_fields = |totals: &RowGroupTotals| {
            self.encode_fields(column_paths.len(), totals)
                .map_err(add_footer_location)
        };
        // The totals follow the chunks, so the bytes before the chunks do not depend on them.
        let mut totals = RowGroupTotals::default();
        let (fields, chunks_offset) = encode_fields(&totals)?;
        write_bytes(&fields[..chunks_offset])?;
        let mut column_chunk = Vec::new();
        let mut scratch = Vec::new();
        for (path, chunk) in column_paths.iter().zip(chunks) {
            column_chunk.clear();
            chunk
                .write_column_chunk(&mut column_chunk, path, &mut scratch)
                .map_err(add_footer_location)?;
            write_bytes(&column_chunk)?;
            totals.file_offset.get_or_insert(chunk.offset);
            totals.compressed_size += chunk.compressed_size();
            totals.uncompressed_size = totals
                .uncompressed_size
                .saturating_add(chunk.uncompressed_size());
        }
        let (fields, _) = encode_fields(&totals)?;
        write_bytes(&fields[chunks_offset..])
    }

    /// Returns the `RowGroup` without its `chunk_count` chunks, and the offset where they belong.
    fn encode_fields(
        &self,
        chunk_count: usize,
        totals: &RowGroupTotals,
    ) -> DecodeResult<(Vec<u8>, usize)> {
        let chunks_offset = Cell::new(0);
        let sorting_columns = if self.sorting_columns.len() == 0 {
            FieldValue::Absent
        } else {
            FieldValue::List(&self.sorting_columns)
        };
        let file_offset = totals
            .file_offset
            .map_or(FieldValue::Absent, FieldValue::from_u64);
        let changes = [
            (
                row_group::COLUMNS,
                FieldValue::DeferredList(chunk_count, &chunks_offset),
            ),
            (
                row_group::TOTAL_BYTE_SIZE,
                FieldValue::from_u64(totals.uncompressed_size),
            ),
            (row_group::NUM_ROWS, FieldValue::from_u64(self.row_count)),
            (row_group::SORTING_COLUMNS, sorting_columns),
            (row_group::FILE_OFFSET, file_offset),
            (
                row_group::TOTAL_COMPRESSED_SIZE,
                FieldValue::from_u64(totals.compressed_size),
            ),
        ];
        let mut fields = Vec::new();
        patch_struct(&mut fields, self.passthrough_fields, &changes)?;
        Ok((fields, chunks_offset.get()))
    }
}
