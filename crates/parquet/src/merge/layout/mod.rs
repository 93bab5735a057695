//! Determines from the footers of the inputs how one file can store all their rows.

mod fields;
mod geo;
mod keys;
mod pandas;

use std::collections::BTreeSet;

use bytes::Bytes;
use nestwright_io::scheduler::{IO_THREAD_COUNT, map_parallel};
use nestwright_io::{Control, Options};

pub(super) use self::fields::{StoredType, check_same_fields};
use self::keys::FooterKeys;
use super::error::{Incompatibility, MergeError};
use super::input::{MergeInput, MergeInputs, open_input};
use super::options::MergeOptions;
use super::sizing::SizeLimits;
use crate::codec::PageCodec;
use crate::error::{Error, Result};
use crate::footer::Footer;
use crate::io::range_length;
use crate::rewrite::{ColumnReport, Rewriter};
use crate::schema::{self, SchemaNode};
use crate::writer::{Route, check_has_columns};

/// The number of inputs whose layouts [`MergeLayout::scan`] holds at a time.
const SCAN_BATCH_LEN: usize = 1024;

/// The schema, the codecs and the footer keys that some inputs have in common. It holds no file.
#[derive(Clone)]
pub struct MergeLayout {
    /// The name of the first input.
    pub(super) first_name: String,
    /// The encoded root element and the columns of the first input, after its plan.
    pub(super) root_element: Bytes,
    pub(super) columns: Vec<SchemaNode>,
    pub(super) leaves: Vec<LeafLayout>,
    pub(super) keys: FooterKeys,
    /// The `created_by` of the first input.
    pub(super) created_by: Option<Bytes>,
    /// Whether all inputs have column orders and the same `created_by`, so that readers trust the
    /// statistics of all or of none.
    pub(super) has_one_writer: bool,
    pub(super) is_written_by_parquet_mr: bool,
    pub(super) row_count: u64,
    /// The rows and the bytes of the smallest and of the largest row group.
    row_group_extremes: Option<[(u64, u64); 2]>,
    row_group_count: usize,
    warnings: BTreeSet<String>,
}

/// The properties of one output leaf in all inputs.
#[derive(Clone)]
pub(super) struct LeafLayout {
    /// The origin of the leaf, and the slowest route of any plan.
    pub report: ColumnReport,
    /// Whether the inputs differ in the Parquet type.
    pub has_mixed_types: bool,
    /// Whether the values of some input must be converted to another Parquet type.
    needs_conversion: bool,
    /// The ids of the codecs, in order of first appearance.
    pub codec_ids: Vec<i32>,
    pub has_bloom_filter: bool,
    pub value_count: u64,
    pub uncompressed_size: u64,
}

impl MergeLayout {
    /// Returns the layout of `input` alone. Errors call it `name`. It reads no pages.
    pub fn new(name: &str, input: &MergeInput) -> Result<Self> {
        let planned = input.plan_columns()?;
        let columns = planned.columns.into_owned();
        check_has_columns(
            input
                .plan
                .as_ref()
                .map_or(input.file.schema(), |plan| plan.output()),
        )?;
        schema::check_no_file_type(&columns)?;
        let footer = input.file.footer();
        let mut leaves = describe_leaves(input, &columns);
        if let Some(plan) = planned.rewriting_plan {
            let rewriter = Rewriter::new(&input.file, plan, &Options::default())?;
            for (leaf, report) in leaves.iter_mut().zip(rewriter.columns()) {
                leaf.report = report;
            }
        }
        let keys = FooterKeys::new(name, input, &columns);
        let row_group_sizes: Vec<_> = (0..footer.row_groups.len())
            .map(|index| measure_row_group(footer, index))
            .filter(|&(row_count, _)| row_count > 0)
            .collect();
        let extremes = row_group_sizes
            .iter()
            .min()
            .zip(row_group_sizes.iter().max());
        Ok(Self {
            first_name: name.to_owned(),
            root_element: Bytes::copy_from_slice(&footer.schema_elements[0]),
            columns,
            leaves,
            keys,
            created_by: footer.created_by.as_deref().map(Bytes::copy_from_slice),
            has_one_writer: footer.column_orders.is_some(),
            is_written_by_parquet_mr: footer.is_created_by("parquet-mr"),
            row_count: footer.row_count(),
            row_group_extremes: extremes.map(|(&smallest, &largest)| [smallest, largest]),
            row_group_count: row_group_sizes.len(),
            warnings: footer
                .anomalies
                .iter_omissions()
                .map(String::from)
                .collect(),
        })
    }

    /// Opens all of `inputs`, a bounded number at a time, and returns their common layout.
    pub fn scan(inputs: &dyn MergeInputs, control: &Control) -> Result<Self, MergeError> {
        let read_layout = |&index: &usize| {
            control.check_cancelled()?;
            Self::new(&inputs.get_name(index), &open_input(inputs, index)?)
                .map_err(|error| MergeError::for_input(index, error))
        };
        let thread_count = if inputs.is_remote() {
            IO_THREAD_COUNT
        } else {
            control.jobs
        };
        let mut common_layout: Option<Self> = None;
        let indices: Vec<_> = (0..inputs.count()).collect();
        for indices in indices.chunks(SCAN_BATCH_LEN) {
            for layout in control.install(|| map_parallel(indices, thread_count, read_layout)) {
                match &mut common_layout {
                    Some(common_layout) => common_layout.append(layout?).map_err(Box::new)?,
                    None => common_layout = Some(layout?),
                }
            }
        }
        let message = "a merge needs at least one input, but there are none";
        common_layout.ok_or_else(|| Error::Unsupported(message.into()).into())
    }

    /// Extends this layout to the inputs of `next`, which follow its own.
    pub fn append(&mut self, next: Self) -> Result<(), Incompatibility> {
        check_same_fields(&self.columns, &next.columns)
            .map_err(|difference| difference.with_files(&self.first_name, &next.first_name))?;
        self.keys.append(next.keys)?;
        let mut leaves = self.leaves.iter_mut();
        fields::unify_nodes(&mut self.columns, &next.columns, &mut |first, second| {
            let leaf = leaves.next().expect("both layouts have the same leaves");
            if first.annotation != second.annotation {
                let (first_type, second_type) = (first.get_leaf_type(), second.get_leaf_type());
                leaf.has_mixed_types |= first_type != second_type;
                leaf.needs_conversion |= !fields::has_same_values(&first_type, &second_type);
            }
        });
        for (leaf, next_leaf) in self.leaves.iter_mut().zip(next.leaves) {
            leaf.append(next_leaf);
        }
        self.has_one_writer &= next.has_one_writer && self.created_by == next.created_by;
        self.is_written_by_parquet_mr &= next.is_written_by_parquet_mr;
        self.row_count = self.row_count.saturating_add(next.row_count);
        let extremes = self
            .row_group_extremes
            .into_iter()
            .chain(next.row_group_extremes);
        self.row_group_extremes =
            extremes.reduce(|left, right| [left[0].min(right[0]), left[1].max(right[1])]);
        self.row_group_count += next.row_group_count;
        self.warnings.extend(next.warnings);
        Ok(())
    }

    /// Returns the origin and the expected route of each output leaf under `options`. Whether a
    /// chunk must be re-encoded because of its encodings is known only from its pages.
    pub fn columns(&self, options: &MergeOptions) -> Vec<ColumnReport> {
        let limits = SizeLimits::new(options);
        let keeps_row_group = |&(row_count, bytes): &(u64, u64)| {
            limits.keeps_row_group(row_count, bytes)
                || (self.row_group_count == 1 && limits.fits_row_group(row_count, bytes))
        };
        let copies_row_groups = self.has_one_writer
            && self
                .row_group_extremes
                .iter()
                .flatten()
                .all(keeps_row_group);
        let requested_codec = options.compression.map(PageCodec::from);
        let predict_route = |leaf: &LeafLayout| {
            let is_recompressed = match requested_codec {
                Some(codec) => leaf.codec_ids.iter().any(|&id| !codec.accepts_pages_of(id)),
                None => leaf.codec_ids.len() > 1,
            };
            if leaf.needs_conversion {
                Route::Encode
            } else if is_recompressed {
                Route::Recompress
            } else if copies_row_groups {
                Route::Copy
            } else {
                Route::Relevel
            }
        };
        let build_report = |leaf: &LeafLayout| ColumnReport {
            route: leaf.report.route.max(predict_route(leaf)),
            ..leaf.report.clone()
        };
        self.leaves.iter().map(build_report).collect()
    }

    /// Returns a message for each part of the inputs' metadata that the outputs omit.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = self.warnings.iter().cloned();
        warnings.chain(self.keys.describe_omissions()).collect()
    }
}

impl LeafLayout {
    fn append(&mut self, next: Self) {
        self.report.route = self.report.route.max(next.report.route);
        self.report.source = self.report.source.take().or(next.report.source);
        self.report.bytes += next.report.bytes;
        self.has_mixed_types |= next.has_mixed_types;
        self.needs_conversion |= next.needs_conversion;
        self.add_codecs(next.codec_ids);
        self.has_bloom_filter |= next.has_bloom_filter;
        self.value_count = self.value_count.saturating_add(next.value_count);
        self.uncompressed_size = self
            .uncompressed_size
            .saturating_add(next.uncompressed_size);
    }

    fn add_codecs(&mut self, codec_ids: impl IntoIterator<Item = i32>) {
        for codec_id in codec_ids {
            if !self.codec_ids.contains(&codec_id) {
                self.codec_ids.push(codec_id);
            }
        }
    }
}

/// Describes each leaf of `columns`, which are those of `input` after its plan.
fn describe_leaves(input: &MergeInput, columns: &[SchemaNode]) -> Vec<LeafLayout> {
    let footer = input.file.footer();
    let input_paths = schema::map_leaves(input.file.columns(), |path, _| schema::format_path(path));
    schema::map_leaves(columns, |path, leaf| {
        let input_leaves = &path[path.len() - 1].input_leaves;
        // A cast leaf is stored like its argument, and a new one like the first input leaf.
        let origin_index = leaf.input_index.unwrap_or(input_leaves.start as usize);
        let totals = footer.get_column_totals(origin_index);
        let has_bloom_filter = |row_group_index| {
            let chunk = footer.get_column_chunk(row_group_index, origin_index);
            chunk.index_ranges.bloom_filter.start > 0
        };
        let mut layout = LeafLayout {
            report: ColumnReport {
                path: schema::format_path(path),
                source: leaf.input_index.map(|index| input_paths[index].clone()),
                route: if input.is_encoded {
                    Route::Encode
                } else {
                    Route::Copy
                },
                bytes: totals.compressed_size,
            },
            has_mixed_types: false,
            needs_conversion: false,
            codec_ids: Vec::new(),
            has_bloom_filter: footer.has_bloom_filters
                && !input_leaves.is_empty()
                && (0..footer.row_groups.len()).any(has_bloom_filter),
            value_count: totals.value_count,
            uncompressed_size: totals.uncompressed_size,
        };
        if origin_index < footer.column_count() {
            layout.add_codecs(footer.iter_codecs(origin_index));
        }
        layout
    })
}

/// Returns the rows and the compressed bytes of the row group `index` of `footer`.
fn measure_row_group(footer: &Footer, index: usize) -> (u64, u64) {
    let get_size = |column| range_length(&footer.get_column_chunk(index, column).byte_range);
    let bytes = (0..footer.column_count()).map(get_size).sum();
    (footer.row_groups[index].row_count, bytes)
}
