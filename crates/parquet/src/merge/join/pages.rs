//! The pages and the dictionary of a joined chunk, and the choice of their encoding.

use std::sync::Arc;

use super::buffer::{PageBuffer, compute_byte_array_size};
use super::page::{DataPage, get_statistics_field_id};
use crate::codec::CompressionCodec;
use crate::column::{
    BloomFilter, CompressionBuffers, DataPageSummary, DictionaryBuilder, PageStore, SizeStatistics,
};
use crate::error::{DecodeResult, Result};
use crate::io::Buffer;
use crate::merge::format::OutputLeaf;
use crate::output::{EncodedChunk, SpillPool};
use crate::page::{PageHeader, PageKind, PageRewriter, PageTransform};
use crate::thrift::fields::{data_page_header_v2, page_header};
use crate::thrift::{FieldValue, patch_struct};
use crate::types::PhysicalType;

/// A page ends at the first input page boundary after this many entries or bytes of plain values.
const TARGET_PAGE_ENTRY_COUNT: usize = 20_000;
const TARGET_PAGE_SIZE: usize = 512 << 10;
/// Pages of files with more leaves are smaller, because every leaf has one in memory.
const MAX_LEAF_COUNT_FOR_FULL_PAGES: usize = 256;
/// The number of indices after which a dictionary that has not saved space is abandoned.
const MAX_TRIAL_INDEX_COUNT: usize = 1 << 20;
/// The size of such dictionaries in all leaves together, and the size that each may always reach.
const MAX_TOTAL_TRIAL_SIZE: usize = 64 << 20;
const MIN_TRIAL_SIZE: usize = 48 << 10;

/// The state that one thread reuses to write pages.
#[derive(Default)]
pub(super) struct WriteBuffers {
    pub compression: CompressionBuffers,
    body: Vec<u8>,
    page_rewriter: PageRewriter,
    recompressed_page: Buffer,
}

/// The encoding of the next output pages. It only ever changes to a later variant.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Pages have indices, but are held back until the dictionary is known to save space.
    Trial,
    Dictionary,
    Plain,
}

/// The output side of a joined chunk.
pub(super) struct OutputPages<'a> {
    leaf: &'a OutputLeaf,
    store: PageStore<'a>,
    mode: Mode,
    pub dictionary: DictionaryBuilder,
    pub page: PageBuffer,
    /// The complete pages of [`Mode::Trial`].
    trial_pages: Vec<PageBuffer>,
    /// The number of indices in `trial_pages`, and the plain-encoded size of their values.
    trial_index_count: usize,
    trial_plain_size: usize,
    /// The size at which the dictionary is abandoned if it has not saved space.
    max_trial_size: usize,
    /// Present in [`Mode::Plain`] if the chunk has one. Until then, the dictionary has all values.
    pub bloom_filter: Option<BloomFilter>,
    expected_row_count: u64,
    /// The factor by which pages are smaller than the targets.
    page_size_divisor: usize,
}

impl<'a> OutputPages<'a> {
    /// Starts a chunk of `leaf`, in a row group of `leaf_count` leaves and at most about
    /// `expected_row_count` rows.
    pub(super) fn new(
        leaf: &'a OutputLeaf,
        leaf_count: usize,
        expected_row_count: u64,
        spill_pool: Arc<SpillPool>,
    ) -> Self {
        let is_boolean = leaf.column.physical_type == PhysicalType::Boolean;
        Self {
            leaf,
            store: PageStore::new(&leaf.column, leaf.codec, spill_pool),
            mode: if is_boolean { Mode::Plain } else { Mode::Trial },
            dictionary: DictionaryBuilder::new(&leaf.column.descriptor, true),
            page: PageBuffer::default(),
            trial_pages: Vec::new(),
            trial_index_count: 0,
            trial_plain_size: 0,
            max_trial_size: (MAX_TOTAL_TRIAL_SIZE / leaf_count).max(MIN_TRIAL_SIZE),
            bloom_filter: None,
            expected_row_count,
            page_size_divisor: leaf_count.div_ceil(MAX_LEAF_COUNT_FOR_FULL_PAGES).min(4),
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.mode == Mode::Plain
    }

    pub(super) fn is_page_full(&self) -> bool {
        self.page.summary.entry_count >= TARGET_PAGE_ENTRY_COUNT / self.page_size_divisor
            || self.page.get_plain_size() >= TARGET_PAGE_SIZE / self.page_size_divisor
    }

    /// Returns whether the dictionary should take no further values.
    pub(super) fn is_dictionary_full(&self) -> bool {
        let is_trial_over = self.trial_index_count >= MAX_TRIAL_INDEX_COUNT
            || (!self.trial_pages.is_empty()
                && self.dictionary.values().as_bytes().len() >= self.max_trial_size);
        !self.dictionary.accepts_plain_values() || (self.mode == Mode::Trial && is_trial_over)
    }

    /// Ends the current page, unless it is empty.
    pub(super) fn flush_page(&mut self, buffers: &mut WriteBuffers) -> Result<()> {
        if self.page.summary.entry_count == 0 {
            return Ok(());
        }
        if self.mode != Mode::Trial {
            let dictionary = (self.mode == Mode::Dictionary).then_some(&self.dictionary);
            let WriteBuffers {
                body, compression, ..
            } = buffers;
            return self
                .page
                .write_page(&mut self.store, dictionary, self.leaf, body, compression);
        }
        self.trial_index_count += self.page.indices.len();
        self.trial_plain_size += self.page.indexed_size;
        self.trial_pages.push(std::mem::take(&mut self.page));
        let index_size = self.trial_index_count * self.dictionary.bit_width() / 8;
        let encoded_size = self.dictionary.values().as_bytes().len() + index_size;
        let saves_space = encoded_size < self.trial_plain_size / 10 * 9;
        if self.dictionary.len() > 0 && (saves_space || self.leaf.column.is_categorical) {
            self.end_trial(Mode::Dictionary, buffers)?;
        }
        Ok(())
    }

    /// Writes the pages that were held back in `mode`. The current page must be empty.
    fn end_trial(&mut self, mode: Mode, buffers: &mut WriteBuffers) -> Result<()> {
        self.mode = mode;
        for page in std::mem::take(&mut self.trial_pages) {
            self.page = page;
            if mode == Mode::Plain {
                self.page.expand_indices(&self.dictionary);
            }
            self.flush_page(buffers)?;
        }
        Ok(())
    }

    /// Ends the dictionary. All later values are plain-encoded.
    pub(super) fn switch_to_plain(&mut self, buffers: &mut WriteBuffers) -> Result<()> {
        let values_per_row = self.leaf.bloom_filter_values_per_row.unwrap_or_default();
        self.end_dictionary(
            (values_per_row * self.expected_row_count as f64) as u64,
            buffers,
        )
    }

    /// Like [`Self::switch_to_plain`], where about `further_value_count` values will follow.
    fn end_dictionary(
        &mut self,
        further_value_count: u64,
        buffers: &mut WriteBuffers,
    ) -> Result<()> {
        self.flush_page(buffers)?;
        let values = self.dictionary.values();
        if self.leaf.bloom_filter_values_per_row.is_some() && self.mode != Mode::Plain {
            let filter = self
                .bloom_filter
                .insert(BloomFilter::new(values.len() as u64 + further_value_count)?);
            filter.insert_values(values, 0..values.len() as u32);
        }
        match self.mode {
            Mode::Trial => self.end_trial(Mode::Plain, buffers)?,
            Mode::Dictionary => self.store.set_dictionary(values, &buffers.compression)?,
            Mode::Plain => {}
        }
        self.mode = Mode::Plain;
        self.dictionary = DictionaryBuilder::new(&self.leaf.column.descriptor, false);
        Ok(())
    }

    /// Returns the stored form of the output page that has the entries of the input page `bytes`,
    /// which is compressed with `input_codec`, and its size before compression.
    pub(super) fn adapt_page<'b>(
        &self,
        mut bytes: &'b [u8],
        input_codec: CompressionCodec,
        keeps_statistics: bool,
        buffers: &'b mut WriteBuffers,
    ) -> DecodeResult<MovedPage<'b>> {
        if !self.leaf.codec.accepts_pages_of(input_codec as i32) {
            let transform = PageTransform {
                level_map: None,
                max_repetition_level: 0,
                input_codec,
                output_codec: Some(self.leaf.codec),
                default_level_index: 0,
            };
            buffers.recompressed_page.truncate(0);
            buffers.page_rewriter.rewrite_pages(
                bytes,
                0,
                &transform,
                &mut buffers.recompressed_page,
            )?;
            bytes = &buffers.recompressed_page;
        }
        let header = PageHeader::parse(bytes)?;
        let mut encoded_header = header.encoded;
        if !keeps_statistics {
            buffers.body.clear();
            remove_statistics(&header, &mut buffers.body)?;
            encoded_header = &buffers.body;
        }
        Ok(MovedPage {
            parts: [encoded_header, &bytes[header.encoded.len()..]],
            uncompressed_size: encoded_header.len() + header.uncompressed_size,
            is_v2: matches!(header.kind, PageKind::DataV2 { .. }),
        })
    }

    /// Appends `moved_page`, which has the entries of `page` and `nan_count` NaNs. The current page
    /// must be empty.
    pub(super) fn add_moved_page(
        &mut self,
        moved_page: MovedPage,
        page: DataPage,
        nan_count: usize,
    ) -> Result<()> {
        let plain_size = page.get_plain_size();
        let summary = DataPageSummary {
            continues_row: false,
            encoding: page.encoding,
            is_v2: moved_page.is_v2,
            entry_count: page.entry_count,
            row_count: page.row_count,
            null_count: page.entry_count - page.non_null_count,
            nan_count,
            size_statistics: SizeStatistics {
                byte_array_size: plain_size
                    .and_then(|size| compute_byte_array_size(self.leaf, size, page.non_null_count)),
                repetition_histogram: page.repetition_levels.histogram().to_vec(),
                definition_histogram: page.definition_levels.histogram().to_vec(),
            },
            bounds: page.bounds,
        };
        self.store
            .add_stored_page(&moved_page.parts, moved_page.uncompressed_size, summary)
    }

    pub(super) fn finish(mut self, buffers: &mut WriteBuffers) -> Result<EncodedChunk> {
        self.end_dictionary(0, buffers)?;
        self.store.finish(self.bloom_filter)
    }
}

/// An input page in the codec of the output.
pub(super) struct MovedPage<'a> {
    /// The header and the compressed body.
    parts: [&'a [u8]; 2],
    uncompressed_size: usize,
    is_v2: bool,
}

/// Appends the data page `header` to `output`, without the parts whose meaning depends on the
/// `created_by` of its file.
fn remove_statistics(header: &PageHeader, output: &mut Vec<u8>) -> DecodeResult<()> {
    let mut changes = vec![(get_statistics_field_id(header), FieldValue::Absent)];
    let mut type_header_id = page_header::DATA_PAGE_HEADER;
    if let PageKind::DataV2 { is_compressed, .. } = header.kind {
        changes.insert(
            0,
            (
                data_page_header_v2::IS_COMPRESSED,
                FieldValue::Bool(is_compressed),
            ),
        );
        type_header_id = page_header::DATA_PAGE_HEADER_V2;
    }
    let mut type_header = Vec::new();
    patch_struct(&mut type_header, header.encoded_type_header, &changes)?;
    patch_struct(
        output,
        header.encoded,
        &[(type_header_id, FieldValue::Struct(&type_header))],
    )
}
