//! Reads the footer of a file, and corrects the column chunk sizes of old writers.

use bytes::Bytes;

use super::parse::parse_footer;
use super::{ColumnChunk, Footer, MAGIC};
use crate::error::{DecodeError, Error, Limit, Result};
use crate::io::{self, Buffer, Source};
use crate::page::{PageHeader, PageScanner};

/// The last four bytes of a file with an encrypted footer.
const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";

/// The size of the footer length and the magic number, which follow the footer.
const TRAILER_SIZE: u64 = 8;

/// The number of bytes to read from the end of the file first. Most footers need no second read.
const INITIAL_READ_SIZE: u64 = 64 << 10;

impl Footer {
    /// Reads and validates the footer of `source`.
    pub(crate) fn read(source: &dyn Source) -> Result<Self> {
        let (file_offset, bytes) = read_footer_bytes(source)?;
        let mut footer = parse_footer(&bytes, file_offset).map_err(add_footer_location)?;
        if footer.understates_chunk_sizes() {
            footer.correct_chunk_sizes(source)?;
        }
        Ok(footer)
    }

    /// Returns whether the writer is parquet-mr before 1.2.9, which omitted the header of the
    /// dictionary page from the size of a column chunk.
    fn understates_chunk_sizes(&self) -> bool {
        let created_by = String::from_utf8_lossy(self.created_by.as_deref().unwrap_or_default());
        let Some(version) = created_by.strip_prefix("parquet-mr version ") else {
            return created_by == "parquet-mr";
        };
        version
            .split(['.', ' ', '-'])
            .map_while(|component| component.parse::<u32>().ok())
            .lt([1, 2, 9])
    }

    /// Reads the pages of every column chunk from `source` to compute `size_corrections`.
    fn correct_chunk_sizes(&mut self, source: &dyn Source) -> Result<()> {
        let mut buffer = Buffer::default();
        let mut corrections = Vec::with_capacity(self.chunk_offsets.len());
        for row_group_index in 0..self.row_groups.len() {
            for column_index in 0..self.column_count() {
                let chunk = self.get_column_chunk(row_group_index, column_index);
                let get_location =
                    || format!("column {column_index} in row group {row_group_index}");
                let end =
                    find_chunk_end(source, &chunk, self.file_offset, &mut buffer, get_location)?;
                let correction = end.saturating_sub(chunk.byte_range.end);
                corrections.push(correction);
                self.column_totals[column_index].compressed_size += correction;
            }
        }
        self.size_corrections = corrections;
        Ok(())
    }
}

/// Returns the file offset after the page that completes the value count of `chunk`.
///
/// Pages are read into `buffer`, and must end at or before the file offset `data_end`.
/// `get_location` names the column chunk in an error.
fn find_chunk_end(
    source: &dyn Source,
    chunk: &ColumnChunk,
    data_end: u64,
    buffer: &mut Buffer,
    get_location: impl Fn() -> String,
) -> Result<u64> {
    let mut scanner = PageScanner::new(chunk.byte_range.start..data_end);
    let mut value_count = 0;
    while value_count < chunk.value_count {
        buffer.truncate(0);
        scanner.read_pages(source, buffer, 1, &get_location)?;
        let header =
            PageHeader::parse(buffer).map_err(|error| error.with_location(get_location()))?;
        value_count += header.level_count() as u64;
    }
    Ok(scanner.next_page_offset())
}

/// Returns the file offset and the bytes of the footer of `source`.
fn read_footer_bytes(source: &dyn Source) -> Result<(u64, Bytes)> {
    let file_size = source.size();
    let tail_start = file_size.saturating_sub(INITIAL_READ_SIZE);
    let tail = io::read_range(source, &(tail_start..file_size))?;
    let footer_size = parse_trailer(&tail)?;
    let footer_end = file_size - TRAILER_SIZE;
    let available_size = footer_end.saturating_sub(MAGIC.len() as u64);
    if footer_size > available_size {
        return Err(add_footer_location(DecodeError::value_out_of_range(
            "footer length",
            0..=available_size as i64,
            footer_size as i64,
        )));
    }
    Limit::FooterSize
        .check_value(footer_size)
        .map_err(add_footer_location)?;
    let footer_start = footer_end - footer_size;
    let bytes = match footer_start.checked_sub(tail_start) {
        Some(offset) => tail.slice(offset as usize..(offset + footer_size) as usize),
        None => io::read_range(source, &(footer_start..footer_end))?,
    };
    Ok((footer_start, bytes))
}

/// Checks the magic number at the end of `tail`, and returns the footer length that precedes it.
fn parse_trailer(tail: &[u8]) -> Result<u64> {
    let (before_magic, magic) = tail.split_last_chunk().ok_or(Error::NotParquet)?;
    let footer_size = before_magic.last_chunk().ok_or(Error::NotParquet)?;
    match magic {
        MAGIC => Ok(u32::from_le_bytes(*footer_size).into()),
        ENCRYPTED_MAGIC => Err(Error::Encrypted),
        _ => Err(Error::NotParquet),
    }
}

fn add_footer_location(error: DecodeError) -> Error {
    error.with_location("the footer")
}
