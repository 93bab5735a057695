//! Parses the footer and the page indexes with the `parquet` crate, as an independent
//! implementation, and compares each offset index with the pages.

use std::io::Cursor;

use bytes::Bytes;
use nestwright_io::{Source, catch_decoder_panic};
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::{ChunkReader, Length};

use crate::error::{DecodeError, DecodeResult, Error, Result};
use crate::file::ParquetFile;
use crate::io::{self, Buffer};
use crate::page::{PageHeader, PageKind, PageScanner};

/// Checks that the `parquet` crate parses the footer and the page indexes of `file`, and that each
/// offset index has the offset and the size of every data page and, outside lists, its first row.
///
/// # Errors
///
/// [`Error::Corrupt`] if not. Some writers produce such files, which are readable without their
/// indexes.
pub fn check_page_index(file: &ParquetFile) -> Result<()> {
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
    let source = SourceChunkReader {
        source: &**file.source(),
    };
    let metadata = catch_decoder_panic(|| reader.parse_and_finish(&source))
        .map_err(|panic| Error::corrupt("the footer", panic))?
        .map_err(|error| Error::corrupt("the footer", error))?;
    let Some(page_index) = metadata.page_index() else {
        return Ok(());
    };
    for (row_group_index, row_group) in metadata.row_groups().iter().enumerate() {
        for (column_index, column) in row_group.columns().iter().enumerate() {
            let Some(offset_index) = page_index.offset_index(row_group_index, column_index) else {
                continue;
            };
            let describe_chunk = || {
                format!(
                    "column {} in row group {row_group_index}",
                    column.column_path()
                )
            };
            let pages = locate_data_pages(file, row_group_index, column_index, describe_chunk)?;
            let is_repeated = column.column_descr().max_rep_level() > 0;
            compare_page_locations(&pages, offset_index.page_locations(), is_repeated)
                .map_err(|error| error.with_location(describe_chunk()))?;
        }
    }
    Ok(())
}

/// Compares the locations of `pages` with the `index_entries` for them. If `is_repeated`, the first
/// rows are ignored, because [`locate_data_pages`] counts values instead.
fn compare_page_locations(
    pages: &[PageLocation],
    index_entries: &[PageLocation],
    is_repeated: bool,
) -> DecodeResult<()> {
    if pages.len() != index_entries.len() {
        return Err(DecodeError::count_mismatch(
            "pages in the offset index",
            pages.len() as u64,
            index_entries.len() as u64,
        ));
    }
    for (page_index, (page, entry)) in pages.iter().zip(index_entries).enumerate() {
        let (property, expected, actual) = if page.offset != entry.offset {
            ("offset", page.offset, entry.offset)
        } else if page.compressed_page_size != entry.compressed_page_size {
            (
                "size",
                page.compressed_page_size.into(),
                entry.compressed_page_size.into(),
            )
        } else if !is_repeated && page.first_row_index != entry.first_row_index {
            ("first row", page.first_row_index, entry.first_row_index)
        } else {
            continue;
        };
        return Err(DecodeError::invalid(format!(
            "offset index entry {page_index}: expected {property} {expected}, found {actual}"
        )));
    }
    Ok(())
}

/// Returns the location of each data page of a column chunk. Its `first_row_index` is the number of
/// values in the earlier pages.
fn locate_data_pages(
    file: &ParquetFile,
    row_group_index: usize,
    column_index: usize,
    describe_chunk: impl Fn() -> String,
) -> Result<Vec<PageLocation>> {
    let chunk = file
        .footer()
        .get_column_chunk(row_group_index, column_index);
    let mut offset = chunk.byte_range.start as i64;
    let mut scanner = PageScanner::new(chunk.byte_range);
    let mut page = Buffer::default();
    let mut value_count = 0;
    let mut locations = Vec::new();
    while !scanner.is_done() {
        page.truncate(0);
        scanner.read_pages(&**file.source(), &mut page, 1, &describe_chunk)?;
        let header =
            PageHeader::parse(&page).map_err(|error| error.with_location(describe_chunk()))?;
        if matches!(
            header.kind,
            PageKind::DataV1 { .. } | PageKind::DataV2 { .. }
        ) {
            locations.push(PageLocation {
                offset,
                compressed_page_size: page.len() as i32,
                first_row_index: value_count,
            });
        }
        offset += page.len() as i64;
        value_count += header.level_count() as i64;
    }
    Ok(locations)
}

/// Adapts a [`Source`] to the `parquet` crate, which reads the metadata at its end.
struct SourceChunkReader<'a> {
    source: &'a dyn Source,
}

impl Length for SourceChunkReader<'_> {
    fn len(&self) -> u64 {
        self.source.size()
    }
}

impl ChunkReader for SourceChunkReader<'_> {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let length = self.len().saturating_sub(start) as usize;
        self.get_bytes(start, length).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let file_size = self.len();
        if length as u64 > file_size.saturating_sub(start) {
            return Err(ParquetError::EOF(format!(
                "{length} bytes at offset {start} exceed the file size of {file_size}"
            )));
        }
        io::read_range(self.source, &(start..start + length as u64))
            .map_err(|error| ParquetError::External(error.into()))
    }
}
