//! Derives the file-level footer fields of a rewrite from those of its input.

use std::collections::BTreeSet;

use arrow_schema::Fields;
use nestwright_io::Options;
use nestwright_schema_ops::Plan;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::error::Result;
use crate::file::ParquetFile;
use crate::footer::KeyValue;
use crate::output::FooterWriter;
use crate::schema::{self, EncodedSchema, NodeKind, SchemaNode, SchemaSource, find_node};
use crate::thrift::{FieldValue, ListBuilder, WireType};
use crate::types::PhysicalType;

/// Returns the footer of the file with `output_columns` that `plan` produces from `file`.
pub(super) fn build_footer(
    file: &ParquetFile,
    plan: &Plan,
    output_columns: &[SchemaNode],
    options: &Options,
) -> Result<FooterWriter> {
    let input_footer = file.footer();
    let input_keys = file.stored_keys();
    let schema_elements = EncodedSchema::new(&input_footer.schema_elements[0], output_columns)?;
    let rewrite_keys = |embedded_columns| {
        input_keys.build_output_entries(
            plan.output().metadata(),
            embedded_columns,
            &options.key_value_metadata,
        )
    };
    let embeds_arrow_schema = input_keys.embedded_metadata.is_some()
        || (find_node(output_columns, &may_need_arrow_schema).is_some()
            && !is_read_as(
                &schema_elements,
                &rewrite_keys(None),
                plan.output().fields(),
            )?);
    let key_value_metadata = rewrite_keys(embeds_arrow_schema.then_some(output_columns));

    if !plan.preserves_rows() {
        let leaf_count = schema::count_leaves(output_columns);
        let mut footer =
            FooterWriter::for_new_chunks(schema_elements, key_value_metadata, leaf_count);
        // Spark, Hive and Impala infer from `created_by` whether an INT96 is in UTC or local time.
        if find_node(output_columns, &is_int96_leaf).is_some() {
            footer.created_by = input_footer.created_by.clone();
        }
        return Ok(footer);
    }
    // Column orders describe the copied statistics, so none are added to a file that has none.
    let mut column_orders = None;
    if input_footer.column_orders.is_some() {
        let orders = schema::map_leaves(output_columns, |_, leaf| leaf.column_order.as_deref());
        let orders: Option<Vec<_>> = orders.into_iter().collect();
        column_orders = orders.map(|orders| {
            ListBuilder::from_values(WireType::STRUCT, orders.into_iter().map(FieldValue::Struct))
        });
    }
    Ok(FooterWriter {
        passthrough_fields: input_footer.passthrough_fields.clone(),
        schema_elements,
        key_value_metadata,
        created_by: input_footer.created_by.clone(),
        column_orders,
    })
}

fn is_int96_leaf(node: &SchemaNode) -> bool {
    matches!(node.kind, NodeKind::Leaf(_)) && node.get_leaf_type().physical == PhysicalType::Int96
}

/// Returns whether `node` has a new type or metadata, which may need an embedded Arrow schema.
fn may_need_arrow_schema(node: &SchemaNode) -> bool {
    let has_new_type = match &node.kind {
        NodeKind::Leaf(leaf) => leaf.input_index.is_none() || leaf.embedded_field.is_some(),
        _ => false,
    };
    has_new_type
        || node
            .field
            .metadata()
            .keys()
            .any(|key| key != PARQUET_FIELD_ID_META_KEY)
}

/// Returns whether a file with `schema_elements` and `key_value_metadata` is read as
/// `expected_fields` without an embedded Arrow schema.
fn is_read_as(
    schema_elements: &EncodedSchema,
    key_value_metadata: &[KeyValue],
    expected_fields: &Fields,
) -> Result<bool> {
    let columns = schema::read_schema(SchemaSource {
        elements: &schema_elements.split_elements(),
        column_orders: None,
        embedded_schema: None,
        key_value_metadata,
        microsecond_leaves: &BTreeSet::new(),
    })?;
    Ok(columns
        .iter()
        .map(|column| &column.field)
        .eq(expected_fields))
}
