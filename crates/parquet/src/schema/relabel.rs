//! Type changes that alter only the annotation or the embedded schema, and no stored value.

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, TimeUnit};
use nestwright_schema_ops::annotation::{
    ADJUSTED_TO_UTC_KEY, LOGICAL_TYPE_KEY, SpatialType, VARIANT_EXTENSION,
};
use nestwright_schema_ops::plan::{Expr, FieldIndex, Function, Node};
use nestwright_schema_ops::value::EpochUnit;

use super::{Annotation, NodeKind, SchemaNode};
use crate::types::{Dialect, LeafType, LogicalType};

/// Returns whether two fields agree in the metadata that an annotation is derived from.
pub(crate) fn has_same_annotation_metadata(left: &Field, right: &Field) -> bool {
    let keys = [
        EXTENSION_TYPE_NAME_KEY,
        LOGICAL_TYPE_KEY,
        ADJUSTED_TO_UTC_KEY,
    ];
    keys.iter()
        .all(|key| left.metadata().get(key) == right.metadata().get(key))
        && SpatialType::from_field(left) == SpatialType::from_field(right)
}

/// Sets the annotation of `node` to the one that its field metadata implies in `dialect`, if that
/// metadata differs from `input_field`'s and the stored values remain valid.
pub(super) fn update_annotation(node: &mut SchemaNode, input_field: &Field, dialect: &Dialect) {
    if has_same_annotation_metadata(input_field, &node.field) {
        return;
    }
    match node.kind {
        NodeKind::Struct { .. } if node.field.extension_type_name() == Some(VARIANT_EXTENSION) => {
            node.annotation = Annotation::encode_variant().into();
        }
        NodeKind::Leaf(_) => {
            if let Some(leaf_type) = LeafType::from_field(&node.field, dialect)
                && depends_on_field_metadata(&leaf_type.logical)
                && leaf_type.physical == node.get_leaf_type().physical
            {
                node.annotation = leaf_type.to_annotation().into();
            }
        }
        _ => {}
    }
}

fn depends_on_field_metadata(logical_type: &LogicalType) -> bool {
    use LogicalType::{Bson, Enum, Json, Spatial, Time, Uuid};
    matches!(
        logical_type,
        Uuid | Json | Enum | Bson | Spatial(_) | Time { .. }
    )
}

/// Returns the input leaf of `plan_node`, if it is a cast between two Arrow types that Parquet
/// stores identically. Such a cast changes only the embedded schema.
pub(super) fn get_relabeled_input(plan_node: &Node) -> Option<FieldIndex> {
    let Expr::Call {
        function: Function::Cast { .. },
        argument,
    } = &plan_node.expr
    else {
        return None;
    };
    let Expr::Input(field_index) = argument.expr else {
        return None;
    };
    let output_type = plan_node.field.data_type();
    let input_type = match argument.field.data_type() {
        // An INT96 leaf that is read as microseconds is cast to its own type, to store it as INT64.
        input_type if input_type == output_type => return None,
        // Only the input may be a dictionary: output keys may be too narrow for the values.
        DataType::Dictionary(_, value_type) => value_type,
        input_type => input_type,
    };
    (normalize_type(input_type) == normalize_type(output_type)).then_some(field_index)
}

/// Returns the Parquet type of `plan_node`, if it is an epoch cast of the leaf `input` that changes
/// no stored integer in a file of `dialect`. Such a cast changes only the annotation.
pub(super) fn get_epoch_leaf_type(
    plan_node: &Node,
    input: &SchemaNode,
    dialect: &Dialect,
) -> Option<LeafType> {
    let Expr::Call {
        function: Function::EpochCast { unit, .. },
        argument,
    } = &plan_node.expr
    else {
        return None;
    };
    if !matches!(argument.expr, Expr::Input(_)) || !matches!(input.kind, NodeKind::Leaf(_)) {
        return None;
    }
    let (integer_field, temporal_field) = if argument.field.data_type().is_integer() {
        (&argument.field, &plan_node.field)
    } else {
        (&plan_node.field, &argument.field)
    };
    let stored_unit = match (integer_field.data_type(), temporal_field.data_type()) {
        (DataType::Int32, DataType::Date32) => EpochUnit::Day,
        (DataType::Int64, DataType::Timestamp(TimeUnit::Millisecond, _)) => EpochUnit::Millisecond,
        (DataType::Int64, DataType::Timestamp(TimeUnit::Microsecond, _)) => EpochUnit::Microsecond,
        (DataType::Int64, DataType::Timestamp(TimeUnit::Nanosecond, _)) => EpochUnit::Nanosecond,
        _ => return None,
    };
    if stored_unit != *unit || dialect.calendar.needs_rebase(temporal_field.data_type()) {
        return None;
    }
    // The input must be stored as its Arrow type implies, which an INT96 is not.
    let stored_type = input.get_leaf_type();
    let implied_type = LeafType::from_field(&argument.field, dialect)?;
    let is_stored_as_implied = stored_type.physical == implied_type.physical
        && (argument.field.data_type().is_integer() || stored_type == implied_type);
    LeafType::from_field(&plan_node.field, dialect).filter(|_| is_stored_as_implied)
}

/// Returns one representative of all the Arrow types that are stored like `data_type`.
fn normalize_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("UTC".into())),
        other => other.clone(),
    }
}
