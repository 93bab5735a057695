//! Turns an input into column chunks that have the levels and the physical types of the output.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use nestwright_io::{Control, Options, Sink, Source};
use nestwright_schema_ops::Plan;

use super::error::MergeError;
use super::file::{OutputFile, PendingRowGroup};
use super::format::OutputFormat;
use super::input::{MAX_BUFFERED_FILE_SIZE, MergeInputs, open_input, write_temporary_file};
use super::layout::{StoredType, check_same_fields};
use crate::column::ChunkOptions;
use crate::decode::{ArrowDecoder, MAX_BATCH_ROWS, build_schema};
use crate::encode::ArrowEncoder;
use crate::error::{Error, Result};
use crate::file::ParquetFile;
use crate::footer::{ColumnChunk, Footer, RowGroup};
use crate::io::{range_length, read_range};
use crate::output::{FooterWriter, OutputRowGroup};
use crate::rewrite::Rewriter;
use crate::schema::{self, EncodedSchema, SchemaNode, TYPE_ORDER};
use crate::types::{Calendar, PhysicalType};
use crate::writer::Route;

/// An input after its plan and its conversions.
pub(super) struct PreparedInput {
    /// The index among the inputs of the merge.
    pub index: usize,
    /// The row groups that have rows.
    pub row_groups: Vec<InputRowGroup>,
    /// The location of each output leaf.
    pub leaves: Vec<InputLeaf>,
    /// The number of values that the plan has replaced with null.
    pub invalid_value_count: u64,
    file: StoredFile,
    /// The converted columns, with one row group for each of `row_groups`.
    converted_file: Option<StoredFile>,
}

pub(super) struct InputRowGroup {
    /// The index in the footer.
    footer_index: usize,
    pub row_count: u64,
    /// The compressed size of the chunks that reach the output.
    pub size: u64,
}

/// The chunks of an input that have the values of one output leaf.
pub(super) struct InputLeaf {
    /// The index of the leaf in its file.
    pub column_index: usize,
    pub is_converted: bool,
    /// Whether the statistics of the chunks are also valid in the output.
    pub has_valid_statistics: bool,
}

/// The footer and the data of a file. A small file is in memory, and is no longer open.
pub(super) struct StoredFile {
    pub footer: Footer,
    pub source: Arc<dyn Source>,
    /// The contents of `source`, if they are in memory.
    pub bytes: Option<Bytes>,
}

/// One column chunk of a [`PreparedInput`].
pub(super) struct InputChunk<'a> {
    pub file: &'a StoredFile,
    pub row_group_index: usize,
    pub leaf: &'a InputLeaf,
    pub metadata: ColumnChunk<'a>,
}

impl StoredFile {
    /// Reads a small `file` with one request.
    fn new(file: &ParquetFile) -> Result<Self> {
        let data_range = 0..file.footer().file_offset;
        let mut source = file.source().clone();
        let mut bytes = None;
        if data_range.end <= MAX_BUFFERED_FILE_SIZE {
            source = Arc::new(
                bytes
                    .insert(read_range(source.as_ref(), &data_range)?)
                    .clone(),
            );
        }
        Ok(Self {
            footer: file.footer().clone(),
            source,
            bytes,
        })
    }
}

impl PreparedInput {
    /// Opens the input `index` of `inputs`, applies its plan, and converts it to `format`.
    pub(super) fn open(
        inputs: &dyn MergeInputs,
        index: usize,
        format: &OutputFormat,
        control: &Control,
    ) -> Result<Arc<Self>, MergeError> {
        let input = open_input(inputs, index)?;
        let add_index = |error| MergeError::for_input(index, error);
        let planned = input.plan_columns().map_err(add_index)?;
        check_same_fields(&format.columns, &planned.columns).map_err(|difference| {
            Box::new(difference.with_files(&format.first_name, &inputs.get_name(index)))
        })?;
        // The merge reports the progress.
        let control = Control {
            progress: None,
            ..*control
        };
        let prepared = match planned.rewriting_plan {
            None => Self::new(index, &input.file, &planned.columns, format, &control),
            Some(plan) => Self::from_plan(index, &input.file, plan, format, &control),
        };
        prepared.map(Arc::new).map_err(add_index)
    }

    /// Applies `plan` to `file`, and converts the result to `format`.
    fn from_plan(
        index: usize,
        file: &ParquetFile,
        plan: &Plan,
        format: &OutputFormat,
        control: &Control,
    ) -> Result<Self> {
        let rewriter = Rewriter::new(file, plan, &Options::default())?;
        let mut invalid_value_count = 0;
        let file = write_temporary_file(|sink| {
            invalid_value_count = rewriter.write(sink, control)?.invalid_values;
            Ok(())
        })?;
        Ok(Self {
            invalid_value_count,
            ..Self::new(index, &file, file.columns(), format, control)?
        })
    }

    /// Converts `columns`, whose leaves are unchanged leaves of `file`, to `format`.
    fn new(
        index: usize,
        file: &ParquetFile,
        columns: &[SchemaNode],
        format: &OutputFormat,
        control: &Control,
    ) -> Result<Self> {
        let mut leaves = Vec::with_capacity(format.leaves.len());
        let mut converted_columns = Vec::new();
        let mut converted_leaf_count = 0;
        for column in columns {
            let first_index = leaves.len();
            schema::for_each_leaf(slice::from_ref(column), |path, leaf| {
                let stored_type = StoredType::new(path);
                let calendars = [&file.dialect().calendar, &format.dialect.calendar];
                let is_converted = !stored_type
                    .is_compatible_with(&format.leaves[leaves.len()].stored_type)
                    || needs_rebase(path[path.len() - 1], &stored_type, calendars);
                let column_index = if is_converted {
                    converted_leaf_count + leaves.len() - first_index
                } else {
                    leaf.input_index.unwrap_or_default()
                };
                leaves.push(InputLeaf {
                    column_index,
                    is_converted,
                    has_valid_statistics: is_converted
                        || (format.keeps_statistics
                            && leaf.column_order.as_deref() == Some(TYPE_ORDER)),
                });
            });
            if leaves[first_index..].iter().any(|leaf| leaf.is_converted) {
                converted_columns.push(column);
                converted_leaf_count += leaves.len() - first_index;
            }
        }
        let footer = file.footer();
        let row_groups = footer.row_groups.iter().enumerate();
        let mut input = Self {
            index,
            row_groups: row_groups
                .filter(|(_, row_group)| row_group.row_count > 0)
                .map(|(footer_index, row_group)| InputRowGroup {
                    footer_index,
                    row_count: row_group.row_count,
                    size: 0,
                })
                .collect(),
            leaves,
            invalid_value_count: 0,
            file: StoredFile::new(file)?,
            converted_file: None,
        };
        if !converted_columns.is_empty() {
            let converted_file = write_temporary_file(|sink| {
                input.convert_columns(file, &converted_columns, format, sink, control)
            })?;
            input.check_converted_types(&converted_file, format)?;
            input.converted_file = Some(StoredFile::new(&converted_file)?);
        }
        for row_group_index in 0..input.row_groups.len() {
            let chunks = (0..input.leaves.len()).map(|leaf| input.get_chunk(row_group_index, leaf));
            let size: u64 = chunks
                .map(|chunk| range_length(&chunk.metadata.byte_range))
                .sum();
            input.row_groups[row_group_index].size = size.max(1);
        }
        Ok(input)
    }

    /// Decodes `columns` of `file`, and writes them to `sink` with the default types of the output's dialect.
    fn convert_columns(
        &self,
        file: &ParquetFile,
        columns: &[&SchemaNode],
        format: &OutputFormat,
        sink: &mut dyn Sink,
        control: &Control,
    ) -> Result<()> {
        let mut converters = Vec::new();
        for &column in columns {
            let schema = build_schema(slice::from_ref(column));
            let options = ChunkOptions::new(Some(format.leaves[0].codec));
            let encoder = ArrowEncoder::new(&schema, &format.dialect, options)?;
            converters.push((ArrowDecoder::new(slice::from_ref(column), schema)?, encoder));
        }
        let mut output = OutputFile::new(sink, 0)?;
        for row_group in &self.row_groups {
            let mut chunks = Vec::new();
            for (decoder, encoder) in &converters {
                let mut column_encoder = encoder.start_column()?;
                let indices = row_group.footer_index..=row_group.footer_index;
                for batch in decoder.read_row_groups(file, indices, MAX_BATCH_ROWS)? {
                    control.check_cancelled()?;
                    column_encoder.write_batch(batch?)?;
                }
                chunks.extend(column_encoder.finish()?);
            }
            let metadata = OutputRowGroup::new(row_group.row_count);
            output.write_row_group(PendingRowGroup { metadata, chunks }, control)?;
        }
        let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
        let nodes = schema::build_nodes(&fields, &format.dialect)?;
        let elements = EncodedSchema::with_default_root(&nodes)?;
        let footer =
            FooterWriter::for_new_chunks(elements, Vec::new(), schema::count_leaves(&nodes));
        output.finish(&footer).map(drop)
    }

    /// Checks that the leaves of `converted_file` have the types of `format`. They do not if an
    /// input has changed since the layout was determined.
    fn check_converted_types(
        &self,
        converted_file: &ParquetFile,
        format: &OutputFormat,
    ) -> Result<()> {
        let types = schema::map_leaves(converted_file.columns(), |path, _| StoredType::new(path));
        for (leaf, output) in self.leaves.iter().zip(&format.leaves) {
            if leaf.is_converted
                && !types[leaf.column_index].is_compatible_with(&output.stored_type)
            {
                let (actual, expected) = (&types[leaf.column_index], &output.stored_type);
                let reason = format!(
                    "its values convert to {:?}, but the other inputs of the merge have {:?}",
                    actual.leaf_type, expected.leaf_type
                );
                return Err(Error::unsupported_field(&output.path, reason));
            }
        }
        Ok(())
    }

    /// Returns the chunk of the output leaf `leaf_index` in `self.row_groups[row_group_index]`.
    pub(super) fn get_chunk(&self, row_group_index: usize, leaf_index: usize) -> InputChunk<'_> {
        let leaf = &self.leaves[leaf_index];
        let (file, row_group_index) = match &self.converted_file {
            Some(converted_file) if leaf.is_converted => (converted_file, row_group_index),
            _ => (&self.file, self.row_groups[row_group_index].footer_index),
        };
        InputChunk {
            file,
            row_group_index,
            leaf,
            metadata: file
                .footer
                .get_column_chunk(row_group_index, leaf.column_index),
        }
    }

    /// Returns the file range of the unconverted chunks of `self.row_groups[row_group_index]`, if it
    /// is small and each read of the file is a request to a store.
    pub(super) fn find_remote_range(&self, row_group_index: usize) -> Option<Range<u64>> {
        if self.file.bytes.is_some() || self.file.source.file().is_some() {
            return None;
        }
        let chunks = (0..self.leaves.len()).map(|leaf| self.get_chunk(row_group_index, leaf));
        let ranges = chunks
            .filter(|chunk| !chunk.leaf.is_converted)
            .map(|chunk| chunk.metadata.byte_range);
        let range =
            ranges.reduce(|left, right| left.start.min(right.start)..left.end.max(right.end))?;
        // Dropped columns are not worth downloading.
        let max_size = MAX_BUFFERED_FILE_SIZE.min(4 * self.row_groups[row_group_index].size);
        (range_length(&range) <= max_size).then_some(range)
    }

    /// Reads `range` of the file that has the unconverted chunks.
    pub(super) fn read_range(&self, range: &Range<u64>) -> Result<Bytes> {
        read_range(self.file.source.as_ref(), range)
    }

    /// Returns the footer fields of `self.row_groups[row_group_index]`.
    pub(super) fn get_row_group_metadata(&self, row_group_index: usize) -> &RowGroup {
        &self.file.footer.row_groups[self.row_groups[row_group_index].footer_index]
    }
}

impl InputLeaf {
    /// Returns the route that the conversion has taken.
    pub(super) fn get_route(&self) -> Route {
        if self.is_converted {
            Route::Encode
        } else {
            Route::Copy
        }
    }
}

/// Returns whether the values of `leaf`, which has `stored_type`, mean other dates in the two
/// `calendars`.
fn needs_rebase(leaf: &SchemaNode, stored_type: &StoredType, calendars: [&Calendar; 2]) -> bool {
    let is_legacy = |calendar: &Calendar| match stored_type.leaf_type.physical {
        PhysicalType::Int96 => calendar.is_legacy_int96,
        _ => calendar.needs_rebase(leaf.field.data_type()),
    };
    calendars[0] != calendars[1] && calendars.into_iter().any(is_legacy)
}
