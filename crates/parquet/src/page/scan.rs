//! Reads a column chunk in batches of whole pages, without reading any byte twice.

use std::ops::Range;

use super::PageHeader;
use crate::error::{DecodeError, Result};
use crate::io::{self, Buffer, Source};

/// The minimum number of bytes to read for a page header. Most headers are smaller.
const HEADER_READ_SIZE: usize = 256;

/// A cursor over the pages of one column chunk.
#[derive(Clone)]
pub(crate) struct PageScanner {
    /// The file range that has not been read from the source.
    unread_range: Range<u64>,
    /// The bytes that were read beyond the last returned page.
    lookahead: Vec<u8>,
}

impl PageScanner {
    /// Returns a scanner of the pages in the file range `chunk_range`.
    pub(crate) fn new(chunk_range: Range<u64>) -> Self {
        Self {
            unread_range: chunk_range,
            lookahead: Vec::new(),
        }
    }

    /// Returns whether every page has been returned.
    pub(crate) fn is_done(&self) -> bool {
        self.unread_range.is_empty() && self.lookahead.is_empty()
    }

    /// Returns the file offset of the first page that has not been returned.
    pub(crate) fn next_page_offset(&self) -> u64 {
        self.unread_range.start - self.lookahead.len() as u64
    }

    /// Appends whole pages from `source` to `buffer`, until it has grown by `min_size` bytes or the
    /// column chunk ends. It is an error if no page remains.
    ///
    /// `get_location` names the column chunk in an error.
    pub(crate) fn read_pages(
        &mut self,
        source: &dyn Source,
        buffer: &mut Buffer,
        min_size: usize,
        get_location: impl Fn() -> String,
    ) -> Result<()> {
        let file_offset = self.next_page_offset();
        let start = buffer.len();
        let add_location = |error: DecodeError, page_start: usize| {
            error
                .with_page_offset(file_offset + (page_start - start) as u64)
                .with_location(get_location())
        };
        buffer.extend_from_slice(&self.lookahead);
        self.fill_buffer(source, buffer, start + min_size.max(HEADER_READ_SIZE))?;
        // The end of the whole pages in `buffer`.
        let mut end = start;
        while end < start + min_size && (end < buffer.len() || end == start) {
            let buffered_size = buffer.len() - end;
            match PageHeader::parse(&buffer[end..]).map(|header| header.page_size()) {
                Ok(page_size) => {
                    let available_size =
                        buffered_size as u64 + io::range_length(&self.unread_range);
                    if page_size as u64 > available_size {
                        let error =
                            DecodeError::unexpected_end(0, page_size, available_size as usize);
                        return Err(add_location(error, end));
                    }
                    end += page_size;
                    self.fill_buffer(source, buffer, end)?;
                }
                Err(error) if error.is_unexpected_end() && !self.unread_range.is_empty() => {
                    let length = buffer.len() + buffered_size.max(HEADER_READ_SIZE);
                    self.fill_buffer(source, buffer, length)?;
                }
                Err(error) => return Err(add_location(error, end)),
            }
        }
        self.lookahead = buffer[end..].to_vec();
        buffer.truncate(end);
        Ok(())
    }

    /// Reads from `source` until `buffer` has `length` bytes or the column chunk ends.
    fn fill_buffer(
        &mut self,
        source: &dyn Source,
        buffer: &mut Buffer,
        length: usize,
    ) -> Result<()> {
        let start = self.unread_range.start;
        let missing_size = length.saturating_sub(buffer.len()) as u64;
        let end = self.unread_range.end.min(start + missing_size);
        if end > start {
            buffer.extend_from_source(source, &(start..end))?;
            self.unread_range.start = end;
        }
        Ok(())
    }
}
