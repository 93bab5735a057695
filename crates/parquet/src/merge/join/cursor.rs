//! A position in an input chunk, which can be saved by cloning it.

use std::sync::Arc;

use bytes::Bytes;

use super::page::{DataPage, InputDictionary, ReadBuffers};
use super::slicer::PageSlicer;
use crate::codec::CompressionCodec;
use crate::error::{DecodeError, DecodeResult, Error, Result};
use crate::io::{Buffer, Source};
use crate::merge::format::OutputLeaf;
use crate::merge::prepare::InputChunk;
use crate::page::{PageKind, PageScanner, iter_pages};

/// The number of bytes that one chunk reads ahead from a local file and from any other source.
const LOCAL_READ_AHEAD_SIZE: usize = 256 << 10;
const REMOTE_READ_AHEAD_SIZE: usize = 8 << 20;
/// The maximum sum of the read-ahead of the chunks of one row group.
const TOTAL_READ_AHEAD_SIZE: usize = 64 << 20;
/// A page with more entries is returned in slices.
const MAX_PAGE_ENTRY_COUNT: usize = 1 << 18;

/// Returns the rows of one input chunk as whole pages where possible, and otherwise as slices.
#[derive(Clone)]
pub(crate) struct ChunkCursor {
    source: Arc<dyn Source>,
    row_group_index: usize,
    pub(super) codec: CompressionCodec,
    pub(super) has_valid_statistics: bool,
    pub(super) dictionary: Option<Arc<InputDictionary>>,
    scanner: PageScanner,
    read_ahead_size: usize,
    /// Whole pages as they are stored, which have not been parsed.
    unparsed_pages: Bytes,
    /// The number of entries that the footer declares, and that the parsed pages have.
    expected_entry_count: u64,
    parsed_entry_count: u64,
    expected_row_count: u64,
    returned_row_count: u64,
    /// The remainder of a page that is being cut.
    slicer: Option<PageSlicer>,
    /// The page that follows `slicer`, if it has been parsed.
    next_page: Option<DataPage>,
}

impl ChunkCursor {
    /// Starts at the first row of `chunk`, whose row group has `leaf_count` chunks that are read.
    /// Its pages are read from its file unless they are `buffered_pages`.
    pub(crate) fn new(
        chunk: &InputChunk,
        buffered_pages: Option<Bytes>,
        leaf_count: usize,
    ) -> Result<Self> {
        let file = chunk.file;
        let mut range = chunk.metadata.byte_range.clone();
        if buffered_pages.is_some() {
            range.start = range.end;
        }
        let max_read_ahead_size = match file.source.file() {
            Some(_) => LOCAL_READ_AHEAD_SIZE,
            None => REMOTE_READ_AHEAD_SIZE,
        };
        Ok(Self {
            source: file.source.clone(),
            row_group_index: chunk.row_group_index,
            codec: CompressionCodec::from_id(chunk.metadata.codec)?,
            has_valid_statistics: chunk.leaf.has_valid_statistics,
            dictionary: None,
            scanner: PageScanner::new(range),
            read_ahead_size: max_read_ahead_size.min(TOTAL_READ_AHEAD_SIZE / leaf_count),
            unparsed_pages: buffered_pages.unwrap_or_default(),
            expected_entry_count: chunk.metadata.value_count,
            parsed_entry_count: 0,
            expected_row_count: file.footer.row_groups[chunk.row_group_index].row_count,
            returned_row_count: 0,
            slicer: None,
            next_page: None,
        })
    }

    /// Converts `error` to an [`Error`] that names `leaf` and the row group.
    pub(super) fn add_location(&self, leaf: &OutputLeaf, error: DecodeError) -> Error {
        error.with_location(describe_chunk(leaf, self.row_group_index))
    }

    /// Returns the next entries, in which at most `max_row_count` rows start. Returns `None` if
    /// `max_row_count` is zero and the last row is complete.
    pub(super) fn read_page(
        &mut self,
        max_row_count: u64,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> Result<Option<DataPage>> {
        let page = self.take_page(
            usize::try_from(max_row_count).unwrap_or(usize::MAX),
            leaf,
            buffers,
        )?;
        self.returned_row_count += page.as_ref().map_or(0, |page| page.row_count as u64);
        let expected_row_count = self.expected_row_count;
        let has_entries = self.slicer.is_some() || self.next_page.is_some();
        if page.is_none() && has_entries != (self.returned_row_count < expected_row_count) {
            let actual = self.returned_row_count + u64::from(has_entries);
            return Err(self.add_location(
                leaf,
                DecodeError::count_mismatch("rows", expected_row_count, actual),
            ));
        }
        Ok(page)
    }

    fn take_page(
        &mut self,
        max_row_count: usize,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> Result<Option<DataPage>> {
        if self.slicer.is_none() {
            self.parse_next_page(leaf, buffers)?;
            let takes_entries = |page: &mut DataPage| max_row_count > 0 || page.continues_row;
            let Some(mut page) = self.next_page.take_if(takes_entries) else {
                return Ok(None);
            };
            if page.row_count <= max_row_count
                && page.entry_count <= MAX_PAGE_ENTRY_COUNT
                && !page.continues_row
            {
                // A page of the output must end with its last row.
                if leaf.max_repetition_level > 0 && page.movable_bytes.is_some() {
                    self.parse_next_page(leaf, buffers)?;
                    page.movable_bytes.take_if(|_| {
                        self.next_page
                            .as_ref()
                            .is_some_and(|next| next.continues_row)
                    });
                }
                return Ok(Some(page));
            }
            self.slicer = Some(
                PageSlicer::new(page, leaf, buffers)
                    .map_err(|error| self.add_location(leaf, error))?,
            );
        }
        let slice = self
            .slicer
            .as_mut()
            .map_or(Ok(None), |slicer| slicer.next_slice(max_row_count, leaf));
        self.slicer.take_if(|slicer| slicer.is_exhausted());
        slice.map_err(|error| self.add_location(leaf, error))
    }

    /// Sets `next_page` to the next data page that has entries, unless it is set or there is none.
    fn parse_next_page(&mut self, leaf: &OutputLeaf, buffers: &mut ReadBuffers) -> Result<()> {
        while self.next_page.is_none() && self.parsed_entry_count < self.expected_entry_count {
            if self.unparsed_pages.is_empty() {
                let mut buffer = Buffer::default();
                let get_location = || describe_chunk(leaf, self.row_group_index);
                let source = self.source.as_ref();
                self.scanner
                    .read_pages(source, &mut buffer, self.read_ahead_size, get_location)?;
                self.unparsed_pages = buffer.into_bytes();
            }
            let page_offset = self.scanner.next_page_offset() - self.unparsed_pages.len() as u64;
            self.parse_stored_page(leaf, buffers)
                .map_err(|error| self.add_location(leaf, error.with_page_offset(page_offset)))?;
        }
        Ok(())
    }

    /// Parses the first of `unparsed_pages`, which becomes `dictionary` or `next_page`.
    fn parse_stored_page(
        &mut self,
        leaf: &OutputLeaf,
        buffers: &mut ReadBuffers,
    ) -> DecodeResult<()> {
        let pages = self.unparsed_pages.clone();
        let Some((header, body)) = iter_pages(&pages).next().transpose()? else {
            return Ok(());
        };
        header.verify_checksum(body)?;
        let bytes = self.unparsed_pages.split_to(header.page_size());
        let is_first_page = self.parsed_entry_count == 0;
        self.parsed_entry_count += header.level_count() as u64;
        if self.parsed_entry_count > self.expected_entry_count {
            return Err(DecodeError::count_mismatch(
                "values",
                self.expected_entry_count,
                self.parsed_entry_count,
            ));
        }
        if let PageKind::Dictionary = header.kind {
            if !is_first_page || self.dictionary.is_some() {
                return Err(DecodeError::invalid(format!(
                    "a dictionary page of {} values is not the first page of its chunk",
                    header.value_count
                )));
            }
            self.dictionary = Some(Arc::new(InputDictionary::new(
                &header,
                pages.slice_ref(body),
                self.codec,
            )));
        } else if header.level_count() > 0 {
            let page = DataPage::parse(
                &header,
                &bytes,
                self.codec,
                self.has_valid_statistics,
                leaf,
                buffers,
            )?;
            if is_first_page && page.continues_row {
                let message =
                    "the first repetition level of the column chunk is above 0, expected 0";
                return Err(DecodeError::invalid(message));
            }
            self.next_page = Some(page);
        }
        Ok(())
    }
}

/// Returns the location of the chunk of `leaf` in the input row group `row_group_index`.
fn describe_chunk(leaf: &OutputLeaf, row_group_index: usize) -> String {
    format!("column {} in row group {row_group_index}", leaf.path)
}
