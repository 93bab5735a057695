//! Turns shredded Variants into plain structs in a file and in a plan.
//!
//! A Variant is a leaf of a plan's schema. The leaves and levels of the output do not change if it
//! is a struct instead, and a node can then be anchored inside it.

use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use nestwright_json::variant::{TYPED_VALUE_NAME, is_variant};
use nestwright_schema_ops::plan::{
    Explode, Expr, FieldIndex, Node, Reshape, SchemaIndex, Shape, Stage, Transform, TransformCall,
    TransformFunction, with_children,
};
use nestwright_schema_ops::text::SPARK_SCHEMA_KEY;

use crate::file::ParquetFile;
use crate::schema::SchemaNode;
use crate::thrift::EMPTY_STRUCT;

/// Returns whether `field` is a shredded Variant.
pub(super) fn is_shredded(field: &Field) -> bool {
    is_variant(field)
        && matches!(field.data_type(), DataType::Struct(fields) if fields.find(TYPED_VALUE_NAME).is_some())
}

/// Returns a view of `file` whose shredded Variants are structs.
pub(super) fn expose_file(file: &ParquetFile) -> ParquetFile {
    let mut columns = file.columns().to_vec();
    columns.iter_mut().for_each(expose_schema_node);
    file.with_schema(columns, expose_schema(file.schema()))
}

fn expose_schema_node(node: &mut SchemaNode) {
    if is_shredded(&node.field) {
        node.annotation = EMPTY_STRUCT.into();
    }
    node.field = expose_field(&node.field);
    node.children.iter_mut().for_each(expose_schema_node);
}

/// Returns `stage` for an input whose shredded Variants are structs, or `None` if that would change
/// its result.
pub(super) fn expose_stage(stage: &Stage) -> Option<Stage> {
    let inputs = SchemaIndex::new(expose_schema(stage.inputs().schema()));
    let output = expose_schema(stage.output());
    let mut new_indices = Vec::with_capacity(stage.inputs().field_count());
    let row = FieldIndex::ROW;
    collect_new_indices((stage.inputs(), row), (&inputs, row), &mut new_indices);
    let get_new_index = |index: FieldIndex| new_indices[index.index()];
    Some(match stage {
        Stage::Reshape(reshape) => {
            let mut columns = reshape.columns.clone();
            for column in &mut columns {
                expose_plan_node(column, &new_indices);
            }
            Stage::Reshape(Reshape {
                inputs,
                columns,
                output,
            })
        }
        Stage::Explode(explode) => Stage::Explode(Explode {
            inputs,
            lists: explode.lists.iter().copied().map(get_new_index).collect(),
            output,
            ..*explode
        }),
        Stage::Transform(transform) => {
            let mut calls = Vec::new();
            for call in &transform.calls {
                let argument = get_new_index(call.argument);
                if call.function == TransformFunction::ToJson
                    && inputs.field(argument) != transform.inputs.field(call.argument)
                {
                    return None;
                }
                calls.push(TransformCall {
                    argument,
                    function: call.function,
                    result: expose_field(&call.result),
                });
            }
            Stage::Transform(Transform {
                inputs,
                calls,
                output,
            })
        }
    })
}

/// Appends the index in the `new` schema of a field of the `old` schema, and of its descendants.
fn collect_new_indices(
    (old, old_index): (&SchemaIndex, FieldIndex),
    (new, new_index): (&SchemaIndex, FieldIndex),
    new_indices: &mut Vec<FieldIndex>,
) {
    new_indices.push(new_index);
    for (old_child, new_child) in old.children(old_index).zip(new.children(new_index)) {
        collect_new_indices((old, old_child), (new, new_child), new_indices);
    }
}

fn expose_plan_node(node: &mut Node, new_indices: &[FieldIndex]) {
    node.field = expose_field(&node.field);
    let (anchor, operands) = match &mut node.expr {
        Expr::Input(anchor) | Expr::Const { anchor, .. } => (anchor, &mut [][..]),
        Expr::Struct { anchor, children } => (anchor, &mut children[..]),
        Expr::List { anchor, item } => (anchor, std::slice::from_mut(&mut **item)),
        Expr::Call { argument, .. } => return expose_plan_node(argument, new_indices),
    };
    *anchor = new_indices[anchor.index()];
    for operand in operands {
        expose_plan_node(operand, new_indices);
    }
}

fn expose_schema(schema: &Schema) -> SchemaRef {
    let mut metadata = schema.metadata().clone();
    // Spark's schema marks Variants too. The presence of its key selects the stored types.
    if metadata.contains_key(SPARK_SCHEMA_KEY) {
        metadata.insert(SPARK_SCHEMA_KEY, "");
    }
    let fields: Fields = schema.fields().iter().map(expose_field).collect();
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

fn expose_field(field: &FieldRef) -> FieldRef {
    let children = Shape::from_data_type(field.data_type()).children();
    if children.is_empty() {
        return field.clone();
    }
    let data_type = with_children(field.data_type(), children.iter().map(expose_field));
    let mut exposed = Field::clone(field).with_data_type(data_type);
    if is_shredded(field) {
        let metadata = exposed.metadata_mut();
        metadata
            .retain(|key, _| key != EXTENSION_TYPE_NAME_KEY && key != EXTENSION_TYPE_METADATA_KEY);
    }
    Arc::new(exposed)
}
