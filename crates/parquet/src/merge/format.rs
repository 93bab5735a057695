//! Resolves a layout and the options to the schema and the footer that every output has.

use std::collections::BTreeSet;

use arrow_schema::DataType;

use super::layout::{LeafLayout, MergeLayout, StoredType};
use super::options::MergeOptions;
use crate::codec::{CompressionCodec, PageCodec};
use crate::column::ColumnType;
use crate::error::Result;
use crate::output::FooterWriter;
use crate::schema::{self, EncodedSchema, SchemaNode, SchemaSource};
use crate::types::{Dialect, PhysicalType};

/// How the outputs of a merge are stored.
pub(super) struct OutputFormat {
    /// The name of the first input, which has the fields of `columns`.
    pub first_name: String,
    pub columns: Vec<SchemaNode>,
    pub leaves: Vec<OutputLeaf>,
    pub dialect: Dialect,
    pub footer: FooterWriter,
    /// Whether `footer` has the `created_by` of all inputs, so that it may have their statistics.
    pub keeps_statistics: bool,
}

/// How one leaf is stored in the outputs.
pub(super) struct OutputLeaf {
    /// The field path, for errors.
    pub path: String,
    pub column: ColumnType,
    pub stored_type: StoredType,
    pub codec: PageCodec,
    pub max_repetition_level: u8,
    pub max_definition_level: u8,
    /// The mean number of values in a row, if new chunks have bloom filters.
    pub bloom_filter_values_per_row: Option<f64>,
    /// The number of dictionary entries that the key type of a categorical column can address.
    pub max_category_count: usize,
    /// The size of the leaf's pages in all inputs before compression.
    pub uncompressed_size: u64,
}

impl OutputFormat {
    pub(super) fn new(layout: &MergeLayout, options: &MergeOptions) -> Result<Self> {
        let build_entries = |embedded_columns: Option<&[SchemaNode]>| {
            let may_split = options.target_file_size.is_some();
            layout
                .keys
                .build_entries(may_split, embedded_columns, &options.key_value_metadata)
        };
        let mut entries = build_entries(None);
        let dialect = Dialect::from_key_value_metadata(&entries);
        let mut columns = layout.columns.clone();
        let mut leaf_layouts = layout.leaves.iter();
        let mut is_mixed = |leaf: &SchemaNode| {
            leaf_layouts
                .next()
                .is_some_and(|layout| layout.has_mixed_types)
                || (layout.keys.has_mixed_int96_calendars()
                    && leaf.get_leaf_type().physical == PhysicalType::Int96)
        };
        apply_default_types(&mut columns, &dialect, &mut is_mixed)?;

        let schema_elements = EncodedSchema::new(&layout.root_element, &columns)?;
        let columns_without_embedded_schema = schema::read_schema(SchemaSource {
            elements: &schema_elements.split_elements(),
            column_orders: None,
            embedded_schema: None,
            key_value_metadata: &entries,
            microsecond_leaves: &BTreeSet::new(),
        })?;
        let get_leaf_fields =
            |columns| schema::map_leaves(columns, |path, _| path[path.len() - 1].field.clone());
        if layout.keys.has_embedded_schema
            || get_leaf_fields(&columns_without_embedded_schema) != get_leaf_fields(&columns)
        {
            entries = build_entries(Some(&columns));
        }

        let leaves = describe_leaves(&columns, layout, options)?;
        let mut footer = FooterWriter::for_new_chunks(schema_elements, entries, leaves.len());
        // Spark, Hive and Impala infer from `created_by` whether an INT96 is in UTC or local time.
        let has_int96 = leaves
            .iter()
            .any(|leaf| leaf.column.physical_type == PhysicalType::Int96);
        if layout.has_one_writer || (has_int96 && layout.is_written_by_parquet_mr) {
            footer.created_by = layout.created_by.clone();
        }
        Ok(Self {
            first_name: layout.first_name.clone(),
            columns,
            leaves,
            dialect,
            footer,
            keeps_statistics: layout.has_one_writer,
        })
    }
}

/// Gives each leaf under `nodes` that satisfies `is_mixed` the Parquet type that a new column of
/// its Arrow type has in `dialect`. Returns whether there was one.
fn apply_default_types(
    nodes: &mut [SchemaNode],
    dialect: &Dialect,
    is_mixed: &mut impl FnMut(&SchemaNode) -> bool,
) -> Result<bool> {
    let mut has_changed = false;
    for node in nodes {
        if node.children.is_empty() && is_mixed(node) {
            let default_node =
                schema::build_nodes(std::slice::from_ref(&node.field), dialect)?.remove(0);
            node.annotation = default_node.annotation;
            node.kind = default_node.kind;
        } else if !apply_default_types(&mut node.children, dialect, is_mixed)? {
            continue;
        }
        node.legacy_elements = None;
        has_changed = true;
    }
    Ok(has_changed)
}

/// Describes each leaf of the output `columns`.
fn describe_leaves(
    columns: &[SchemaNode],
    layout: &MergeLayout,
    options: &MergeOptions,
) -> Result<Vec<OutputLeaf>> {
    let schema_descriptor = schema::build_schema_descriptor(columns)?;
    let node_paths = schema::map_leaves(columns, |path, _| path.to_vec());
    let describe_leaf = |(index, (path, leaf)): (usize, (&Vec<&SchemaNode>, &LeafLayout))| {
        let node = path[path.len() - 1];
        let descriptor = schema_descriptor.column(index);
        let codec = match (options.compression, leaf.codec_ids.first()) {
            (Some(codec), _) => codec.into(),
            (None, Some(&codec_id)) => CompressionCodec::from_id(codec_id)?.into(),
            (None, None) => CompressionCodec::Snappy.into(),
        };
        let values_per_row = leaf.value_count as f64 / layout.row_count.max(1) as f64;
        Ok(OutputLeaf {
            path: leaf.report.path.clone(),
            stored_type: StoredType::new(path),
            codec,
            max_repetition_level: descriptor.max_rep_level() as u8,
            max_definition_level: descriptor.max_def_level() as u8,
            column: ColumnType::new(node, descriptor),
            bloom_filter_values_per_row: leaf.has_bloom_filter.then_some(values_per_row),
            max_category_count: count_addressable_entries(node.field.data_type()),
            uncompressed_size: leaf.uncompressed_size,
        })
    };
    node_paths
        .iter()
        .zip(&layout.leaves)
        .enumerate()
        .map(describe_leaf)
        .collect()
}

/// Returns the number of entries that the keys of `data_type` can address, if it is a dictionary.
fn count_addressable_entries(data_type: &DataType) -> usize {
    let DataType::Dictionary(key_type, _) = data_type else {
        return usize::MAX;
    };
    match **key_type {
        DataType::Int8 => i8::MAX as usize,
        DataType::UInt8 => u8::MAX.into(),
        DataType::Int16 => i16::MAX as usize,
        DataType::UInt16 => u16::MAX.into(),
        _ => usize::MAX,
    }
}
