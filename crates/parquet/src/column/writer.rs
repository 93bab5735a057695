//! Encodes selected entries of input batches as the pages of one output column chunk.

use std::sync::Arc;

use parquet::basic::Type;

use super::bloom_filter::BloomFilter;
use super::compression::{CompressionBuffers, SnappyTags};
use super::dictionary::DictionaryBuilder;
use super::metadata::DataPageSummary;
use super::options::{ChunkOptions, ColumnType, ValueEstimate};
use super::pages::PageStore;
use super::reader::{BATCH_ENTRY_COUNT, LevelBatch};
use super::statistics::Bounds;
use super::values::{DistinctIds, ValueBuffer, filter_map_branchless};
use crate::codec::CompressionCodec;
use crate::error::{Error, Result};
use crate::levels::{LevelMap, get_bit_width};
use crate::output::{EncodedChunk, SpillPool};
use crate::rle;
use crate::thrift::enums::encoding;
use crate::word_compressor::WordCompressor;

/// A page ends at the first row boundary after this many entries or bytes of plain values.
const TARGET_PAGE_ENTRY_COUNT: usize = 20_000;
const TARGET_PAGE_SIZE: usize = 512 << 10;

/// Maps the levels of input entries to the levels of the output column.
pub(crate) struct LevelTransform {
    pub definition_levels: LevelMap,
    /// The number of outer lists that the output column does not have. Each element of the
    /// innermost of them starts an output row.
    pub removed_list_count: u32,
}

/// An error of [`ColumnChunkWriter::write_entries`].
#[derive(Debug)]
pub(crate) enum WriteError {
    /// An entry is null at a level that is required in the output column.
    NullInRequiredField,
    Other(Error),
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Writes one column chunk of v1 data pages from entries of [`LevelBatch`]es.
pub(crate) struct ColumnChunkWriter<'a> {
    column: &'a ColumnType,
    pages: PageStore<'a>,
    buffers: &'a CompressionBuffers,
    dictionary: DictionaryBuilder,
    /// Whether values are plain-encoded. Dictionary-encoded pages must precede plain pages, so this
    /// is never reset.
    is_plain: bool,
    bloom_filter: Option<BloomFilter>,
    page: PageBuffer,
    /// The ids of the non-null values that are being written.
    value_ids: Vec<u32>,
    /// The runs that `value_ids` consists of, if repeats are being written.
    run_ids: Vec<u32>,
    run_lens: Vec<u32>,
    distinct_ids: DistinctIds,
    page_body: Vec<u8>,
    /// Present if plain pages have 8-byte values and are compressed with Snappy.
    word_compressor: Option<WordCompressor>,
}

/// The unencoded contents of the current data page.
#[derive(Default)]
struct PageBuffer {
    /// Empty if the column is not repeated.
    repetition_levels: Vec<u32>,
    definition_levels: Vec<u32>,
    dictionary_indices: Vec<u32>,
    plain_values: Vec<u8>,
    non_null_count: usize,
    /// Whether [`ColumnChunkWriter::write_repeats`] has added entries.
    has_repeats: bool,
    nan_count: usize,
    bounds: Option<Bounds>,
}

impl<'a> ColumnChunkWriter<'a> {
    /// Creates a writer for a chunk of `column`. All writers of a thread can share `buffers`.
    pub(crate) fn new(
        column: &'a ColumnType,
        options: ChunkOptions,
        estimate: ValueEstimate,
        buffers: &'a CompressionBuffers,
    ) -> Result<Self> {
        let spill_pool = SpillPool::new(estimate.spill_threshold);
        Self::with_spill_pool(
            column,
            options,
            estimate.has_many_duplicates,
            spill_pool,
            buffers,
        )
    }

    /// Like [`Self::new`], for a writer that shares the memory of `spill_pool` with others. See
    /// [`ValueEstimate`] for `has_many_duplicates`.
    pub(crate) fn with_spill_pool(
        column: &'a ColumnType,
        options: ChunkOptions,
        has_many_duplicates: bool,
        spill_pool: Arc<SpillPool>,
        buffers: &'a CompressionBuffers,
    ) -> Result<Self> {
        let bloom_filter = options.bloom_filter_capacity.map(BloomFilter::new);
        let has_snappy_words = options.codec.kind == CompressionCodec::Snappy
            && ValueBuffer::get_fixed_width(&column.descriptor) == Some(size_of::<u64>());
        Ok(Self {
            column,
            pages: PageStore::new(column, options.codec, spill_pool),
            buffers,
            dictionary: DictionaryBuilder::new(&column.descriptor, has_many_duplicates),
            is_plain: column.descriptor.physical_type() == Type::BOOLEAN,
            bloom_filter: bloom_filter.transpose()?,
            page: PageBuffer::default(),
            value_ids: Vec::new(),
            run_ids: Vec::new(),
            run_lens: Vec::new(),
            word_compressor: has_snappy_words.then(WordCompressor::default),
            distinct_ids: DistinctIds::default(),
            page_body: Vec::new(),
        })
    }

    /// Must be called before the batches of another reader are written, whose value ids differ.
    pub(crate) fn start_input_chunk(&mut self) {
        self.dictionary.clear_value_ids();
    }

    /// Returns the number of rows that have been written.
    pub(crate) fn row_count(&self) -> u64 {
        self.pages.row_count() + self.page.row_count() as u64
    }

    /// Returns the number of entries with `values` after which the size of the page is checked.
    pub(crate) fn choose_step_len(&self, values: &ValueBuffer) -> usize {
        // Large plain values need short steps.
        if self.is_plain || values.len() > values.dictionary_len {
            (TARGET_PAGE_SIZE / values.max_value_size.max(1)).clamp(1, BATCH_ENTRY_COUNT)
        } else {
            BATCH_ENTRY_COUNT
        }
    }

    /// Appends the entries of `batch` from `first_entry` on, each as many times as its element of
    /// `counts`, with their levels mapped by `level_map`. The column must not be repeated, and no
    /// count may exceed [`Self::choose_step_len`].
    ///
    /// Unlike with [`Self::write_entries`], a repeat costs only the copy of a level and an id.
    pub(crate) fn write_repeats(
        &mut self,
        batch: &LevelBatch,
        mut first_entry: usize,
        mut counts: &[u32],
        level_map: &LevelMap,
    ) -> Result<(), WriteError> {
        let step_len = self.choose_step_len(&batch.values);
        let max_input_level = u32::from(level_map.max_input_level());
        while !counts.is_empty() {
            let mut entry_count = 0;
            let fits_step = |&&count: &&u32| {
                entry_count += count as usize;
                entry_count <= step_len
            };
            let step_counts;
            (step_counts, counts) = counts.split_at(counts.iter().take_while(fits_step).count());
            let entries = first_entry..first_entry + step_counts.len();
            first_entry = entries.end;
            let levels = &batch.definition_levels[entries.clone()];

            self.run_ids.resize(levels.len(), 0);
            self.run_lens.resize(levels.len(), 0);
            let (run_ids, run_lens) = (&mut self.run_ids[..], &mut self.run_lens[..]);
            let mut run_count = 0;
            for ((&level, &id), &count) in levels
                .iter()
                .zip(&batch.value_ids[entries])
                .zip(step_counts)
            {
                run_ids[run_count] = id;
                run_lens[run_count] = count;
                run_count += usize::from((level == max_input_level) & (count > 0));
            }
            self.run_ids.truncate(run_count);
            self.run_lens.truncate(run_count);
            self.value_ids.clear();
            append_runs(
                self.run_ids.iter().copied(),
                &self.run_lens,
                &mut self.value_ids,
            );
            self.write_values(&batch.values, true)?;

            let start = self.page.definition_levels.len();
            let output_levels = levels
                .iter()
                .map(|&level| level_map.map_level(level).into());
            append_runs(output_levels, step_counts, &mut self.page.definition_levels);
            check_required_levels(&self.page.definition_levels[start..], level_map)?;
            self.page.has_repeats = true;
            self.flush_full_page()?;
        }
        Ok(())
    }

    /// Appends the entries of `batch` at `entry_indices`, with their levels mapped by `transform`.
    /// They must form whole output rows, and may repeat.
    pub(crate) fn write_entries(
        &mut self,
        batch: &LevelBatch,
        mut entry_indices: &[u32],
        transform: &LevelTransform,
    ) -> Result<(), WriteError> {
        let values = &batch.values;
        let step_len = self.choose_step_len(values);
        while !entry_indices.is_empty() {
            let starts_row = |&position: &usize| {
                let level = batch.repetition_levels[entry_indices[position] as usize];
                level <= transform.removed_list_count
            };
            let step_end = (step_len..entry_indices.len()).find(starts_row);
            let (step, remaining) = entry_indices.split_at(step_end.unwrap_or(entry_indices.len()));
            let max_input_level = u32::from(transform.definition_levels.max_input_level());
            filter_map_branchless(&mut self.value_ids, step, |entry_index| {
                let is_non_null = batch.definition_levels[entry_index as usize] == max_input_level;
                (batch.value_ids[entry_index as usize], is_non_null)
            });
            self.write_values(values, false)?;
            self.write_levels(batch, step, transform)?;
            self.flush_full_page()?;
            entry_indices = remaining;
        }
        Ok(())
    }

    /// Appends whole rows that have output levels. `repetition_levels` is empty if the column is
    /// not repeated. `value_ids` are the ids in `values` of the non-null entries.
    pub(crate) fn write_rows(
        &mut self,
        values: &ValueBuffer,
        repetition_levels: &[u32],
        definition_levels: &[u32],
        value_ids: &[u32],
    ) -> Result<()> {
        self.value_ids.clear();
        self.value_ids.extend_from_slice(value_ids);
        self.write_values(values, false)?;
        self.page
            .repetition_levels
            .extend_from_slice(repetition_levels);
        self.page
            .definition_levels
            .extend_from_slice(definition_levels);
        self.flush_full_page()
    }

    /// Adds the `values` with the ids `self.value_ids` to the page, statistics and bloom filter.
    /// `has_runs` is whether `self.run_ids` has the same ids without their repeats.
    fn write_values(&mut self, values: &ValueBuffer, has_runs: bool) -> Result<()> {
        if !self.is_plain
            && !self.dictionary.accepts_plain_values()
            && values.len() > values.dictionary_len
            && let Some(max_id) = self.value_ids.iter().copied().max()
            && max_id as usize >= values.dictionary_len
        {
            self.flush_page()?;
            self.is_plain = true;
        }
        let distinct_ids = match has_runs {
            // Each plain value has its own id.
            true if self.is_plain => &self.run_ids,
            true => self.distinct_ids.find_distinct(&self.run_ids, values.len()),
            false => self
                .distinct_ids
                .find_distinct(&self.value_ids, values.len()),
        };
        let page = &mut self.page;
        if self.is_plain {
            values.gather_plain(&self.value_ids, &mut page.plain_values);
        } else {
            let dictionary = &mut self.dictionary;
            if self.column.is_categorical && dictionary.len() == 0 {
                dictionary.add_values(values, 0..values.dictionary_len as u32);
            }
            dictionary.add_values(values, distinct_ids.iter().copied());
            dictionary.append_indices(&self.value_ids, &mut page.dictionary_indices);
        }
        page.non_null_count += self.value_ids.len();
        if let Some(sort_order) = self.column.sort_order {
            sort_order.update_bounds(&mut page.bounds, values, distinct_ids);
            page.nan_count += sort_order.count_nans(&page.bounds, values, &self.value_ids);
        }
        if let Some(bloom_filter) = &mut self.bloom_filter {
            bloom_filter.insert_values(values, distinct_ids.iter().copied());
        }
        Ok(())
    }

    fn flush_full_page(&mut self) -> Result<()> {
        if self.page.definition_levels.len() >= TARGET_PAGE_ENTRY_COUNT
            || self.page.plain_values.len() >= TARGET_PAGE_SIZE
        {
            self.flush_page()?;
        }
        Ok(())
    }

    fn write_levels(
        &mut self,
        batch: &LevelBatch,
        entry_indices: &[u32],
        transform: &LevelTransform,
    ) -> Result<(), WriteError> {
        let page = &mut self.page;
        let level_map = &transform.definition_levels;
        let start = page.definition_levels.len();
        let map_definition_level =
            |&index: &u32| u32::from(level_map.map_level(batch.definition_levels[index as usize]));
        page.definition_levels
            .extend(entry_indices.iter().map(map_definition_level));
        check_required_levels(&page.definition_levels[start..], level_map)?;
        if self.column.descriptor.max_rep_level() > 0 {
            let removed_count = transform.removed_list_count;
            let map_repetition_level = |&index: &u32| {
                batch.repetition_levels[index as usize].saturating_sub(removed_count)
            };
            page.repetition_levels
                .extend(entry_indices.iter().map(map_repetition_level));
        }
        Ok(())
    }

    /// Encodes and stores the current page, unless it is empty.
    fn flush_page(&mut self) -> Result<()> {
        let page = &mut self.page;
        let entry_count = page.definition_levels.len();
        if entry_count == 0 {
            return Ok(());
        }
        let descriptor = &self.column.descriptor;
        let body = &mut self.page_body;
        body.clear();
        for (levels, max_level) in [
            (&page.repetition_levels, descriptor.max_rep_level()),
            (&page.definition_levels, descriptor.max_def_level()),
        ] {
            if max_level > 0 {
                rle::encode_v1_levels(levels, get_bit_width(max_level as u8), body);
            }
        }
        // A page of nulls needs no dictionary, and the chunk may never get one.
        let is_dictionary_encoded = !self.is_plain && self.dictionary.len() > 0;
        let mut compressed_values = None;
        if is_dictionary_encoded {
            self.dictionary
                .encode_indices(&page.dictionary_indices, body);
        } else if descriptor.physical_type() == Type::BOOLEAN {
            rle::pack_booleans(&page.plain_values, body);
        } else if page.has_repeats
            && let Some(compressor) = &mut self.word_compressor
            && let Some(stream) = compressor.compress_page(&page.plain_values)
        {
            let tags = compressed_values.insert(SnappyTags::default());
            tags.append_stream(stream, page.plain_values.len())
                .expect("the stream has the size of the values");
        } else {
            body.extend_from_slice(&page.plain_values);
        }
        let summary = DataPageSummary {
            encoding: if is_dictionary_encoded {
                encoding::RLE_DICTIONARY
            } else {
                encoding::PLAIN
            },
            entry_count,
            row_count: page.row_count(),
            null_count: entry_count - std::mem::take(&mut page.non_null_count),
            nan_count: std::mem::take(&mut page.nan_count),
            bounds: page.bounds.take(),
            ..DataPageSummary::default()
        };
        page.repetition_levels.clear();
        page.definition_levels.clear();
        page.dictionary_indices.clear();
        page.plain_values.clear();
        page.has_repeats = false;
        match compressed_values {
            Some(values) => self
                .pages
                .add_snappy_page(body, &values, summary, self.buffers),
            None => self.pages.add_data_page(body, summary, self.buffers),
        }
    }

    /// Flushes the last page, and returns the complete chunk.
    pub(crate) fn finish(mut self) -> Result<EncodedChunk> {
        self.flush_page()?;
        self.pages
            .set_dictionary(self.dictionary.values(), self.buffers)?;
        self.pages.finish(self.bloom_filter)
    }
}

impl PageBuffer {
    fn row_count(&self) -> usize {
        let continuation_count = self
            .repetition_levels
            .iter()
            .filter(|&&level| level > 0)
            .count();
        self.definition_levels.len() - continuation_count
    }
}

/// Returns an error if one of `output_levels`, which are results of `level_map`, is a null in a
/// required field. Such a level is mapped to a marker above the maximum.
fn check_required_levels(output_levels: &[u32], level_map: &LevelMap) -> Result<(), WriteError> {
    if level_map.forbids_nulls_from(0)
        && output_levels.iter().max() > Some(&level_map.max_output_level().into())
    {
        return Err(WriteError::NullInRequiredField);
    }
    Ok(())
}

/// Appends each of `values` to `output` as many times as its element of `counts`.
fn append_runs(values: impl Iterator<Item = u32>, counts: &[u32], output: &mut Vec<u32>) {
    /// Writing a whole block, whose excess the next run overwrites, saves short runs a branch.
    const BLOCK_LEN: usize = 8;
    let mut len = output.len();
    output.resize(len + counts.iter().sum::<u32>() as usize + BLOCK_LEN, 0);
    let slots = &mut output[..];
    for (value, &count) in values.zip(counts) {
        let count = count as usize;
        slots[len..][..BLOCK_LEN].fill(value);
        if count > BLOCK_LEN {
            slots[len..][..count].fill(value);
        }
        len += count;
    }
    output.truncate(len);
}
