//! The parsed footer: the fields that a rewrite needs, and the encoded bytes of all others.
//!
//! A footer can list millions of column chunks. They are validated once and kept in encoded form,
//! and [`Footer::get_column_chunk`] parses one on demand.

mod anomalies;
mod bloom_filter;
mod chunk;
mod parse;
mod read;
mod statistics;

use bytes::Bytes;

pub(crate) use anomalies::FooterAnomalies;
pub(crate) use bloom_filter::read_bloom_filter_range;
pub(crate) use chunk::{ColumnChunk, IndexRanges};
pub(crate) use statistics::Statistics;

/// The first and the last four bytes of an unencrypted Parquet file.
pub(crate) const MAGIC: &[u8; 4] = b"PAR1";

/// A validated `FileMetaData`.
#[derive(Clone, Default)]
pub(crate) struct Footer {
    /// An encoded struct of the fields that are not parsed into those below.
    pub passthrough_fields: Vec<u8>,
    /// The encoded `SchemaElement`s, in depth-first order.
    pub schema_elements: Vec<Bytes>,
    pub row_groups: Vec<RowGroup>,
    pub key_value_metadata: Vec<KeyValue>,
    pub created_by: Option<Bytes>,
    /// The encoded `ColumnOrder` of each leaf column.
    pub column_orders: Option<Vec<Bytes>>,
    /// The file offset of the footer. All column chunks and indexes end at or before it.
    pub file_offset: u64,
    pub anomalies: FooterAnomalies,
    /// Whether any column chunk has a bloom filter.
    pub has_bloom_filters: bool,
    /// Whether any column chunk has a column index or an offset index.
    pub has_page_indexes: bool,
    /// The encoded footer.
    bytes: Bytes,
    /// The offset in `bytes` of each `ColumnChunk`, ordered by row group and then by column.
    chunk_offsets: Vec<u32>,
    /// For each column chunk, the number of bytes that its declared sizes omit. Empty unless the
    /// writer is known to understate them.
    size_corrections: Vec<u64>,
    /// The totals of each leaf column. Empty if there is no row group.
    column_totals: Vec<ColumnTotals>,
}

/// The sums over the column chunks of one leaf column in all row groups.
#[derive(Clone, Copy, Default)]
pub(crate) struct ColumnTotals {
    pub compressed_size: u64,
    pub uncompressed_size: u64,
    /// The number of values, including nulls.
    pub value_count: u64,
    /// The codec id, if all the column chunks have the same one.
    common_codec: Option<i32>,
}

/// One entry of the key-value metadata. Neither part has to be UTF-8.
#[derive(Clone, PartialEq)]
pub(crate) struct KeyValue {
    pub key: Bytes,
    pub value: Option<Bytes>,
}

impl KeyValue {
    /// Returns the last of `entries` that has `key`.
    fn find_last<'a>(entries: &'a [Self], key: &str) -> Option<&'a Self> {
        entries.iter().rfind(|entry| entry.key == key)
    }

    /// Returns the value of the last of `entries` that has `key`, if it is UTF-8. An entry without
    /// a value yields "".
    pub(crate) fn find_text<'a>(entries: &'a [Self], key: &str) -> Option<&'a str> {
        let entry = Self::find_last(entries, key)?;
        str::from_utf8(entry.value.as_deref().unwrap_or_default()).ok()
    }
}

/// A `RowGroup` without its column chunks.
#[derive(Clone)]
pub(crate) struct RowGroup {
    /// An encoded struct of the fields other than the column chunks and those below.
    pub passthrough_fields: Vec<u8>,
    pub row_count: u64,
    pub sorting_columns: Vec<SortingColumn>,
}

/// A column by which the rows of a row group are sorted.
#[derive(Clone)]
pub(crate) struct SortingColumn {
    /// The index of the leaf column.
    pub column_index: usize,
    /// An encoded struct of the other fields.
    pub passthrough_fields: Vec<u8>,
}

impl Footer {
    /// Returns the number of column chunks in each row group, or zero if there is no row group.
    pub(crate) fn column_count(&self) -> usize {
        self.column_totals.len()
    }

    /// Parses the chunk of the column `column_index` in the row group `row_group_index`.
    ///
    /// Stale index ranges are removed from the result, and understated sizes are corrected.
    pub(crate) fn get_column_chunk(
        &self,
        row_group_index: usize,
        column_index: usize,
    ) -> ColumnChunk<'_> {
        let chunk_index = row_group_index * self.column_count() + column_index;
        let mut chunk =
            ColumnChunk::parse_validated(&self.bytes[self.chunk_offsets[chunk_index] as usize..]);
        if self.anomalies.has_stale_indexes {
            chunk.remove_stale_indexes(self.file_offset);
        }
        if let Some(correction) = self.size_corrections.get(chunk_index) {
            chunk.byte_range.end += correction;
            chunk.uncompressed_size += correction;
        }
        chunk
    }

    /// Like [`Self::get_column_chunk`], but returns `None` if the file has no row groups or no
    /// column `column_index`.
    pub(crate) fn try_get_column_chunk(
        &self,
        row_group_index: usize,
        column_index: usize,
    ) -> Option<ColumnChunk<'_>> {
        (column_index < self.column_count())
            .then(|| self.get_column_chunk(row_group_index, column_index))
    }

    /// Returns the totals of the column `column_index`, which are zero if there is no row group.
    pub(crate) fn get_column_totals(&self, column_index: usize) -> ColumnTotals {
        self.column_totals
            .get(column_index)
            .copied()
            .unwrap_or_default()
    }

    /// Returns the codec ids of the chunks of the column `column_index`. An id may repeat.
    pub(crate) fn iter_codecs(&self, column_index: usize) -> impl Iterator<Item = i32> {
        let common_codec = self.get_column_totals(column_index).common_codec;
        let row_groups_to_parse = match common_codec {
            Some(_) => 0..0,
            None => 0..self.row_groups.len(),
        };
        let chunk_codecs = row_groups_to_parse
            .map(move |row_group_index| self.get_column_chunk(row_group_index, column_index).codec);
        common_codec.into_iter().chain(chunk_codecs)
    }

    /// Returns the value of the last key-value metadata entry that has `key`.
    pub(crate) fn get_metadata_value(&self, key: &str) -> Option<&[u8]> {
        KeyValue::find_last(&self.key_value_metadata, key)?
            .value
            .as_deref()
    }

    /// Returns the sum of the row counts of the row groups.
    pub(crate) fn row_count(&self) -> u64 {
        self.row_groups
            .iter()
            .map(|row_group| row_group.row_count)
            .fold(0, u64::saturating_add)
    }

    /// Returns whether `created_by` starts with `prefix`.
    pub(crate) fn is_created_by(&self, prefix: &str) -> bool {
        self.created_by
            .as_ref()
            .is_some_and(|created_by| created_by.starts_with(prefix.as_bytes()))
    }
}
