//! The Spark schema in the metadata. Spark reads by it instead of the actual schema, and returns
//! nulls for a field name that the file lacks.

use std::collections::HashMap;

use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use serde_json::{Map, Value};

use super::lineage::{FieldLineage, StageLineage};
use crate::plan::schema_index::{FieldIndex, SchemaIndex};
use crate::text::spark::{SparkField, SparkTypeKind, get_spark_name};
use crate::types::Shape;

/// The keys of a field's metadata that contain its type, the names of its descendants, or a value.
const TYPE_DEPENDENT_KEYS: [&str; 4] = [
    "__CHAR_VARCHAR_TYPE_STRING",
    "CURRENT_DEFAULT",
    "EXISTS_DEFAULT",
    "ml_attr",
];

/// Delta's key for the field ids of elements, under paths that start with the field's name.
const NESTED_IDS_KEY: &str = "parquet.field.nested.ids";

/// Rewrites the Spark schema `json_text` for the output of the stage with `lineage`. Returns `None`
/// if it is malformed, or if the output has a type that Spark cannot read.
pub(super) fn rewrite_metadata(json_text: &str, lineage: &StageLineage) -> Option<String> {
    let declared = SparkField::from_json(json_text).ok()?;
    let input_row = SparkField::from_declared_schema(lineage.inputs.schema(), Some(declared));
    let rewriter = SparkSchemaRewriter {
        inputs: lineage.inputs,
        nested_inputs: index_nested_fields(lineage.inputs),
        input_fields: input_row.list_by_field_index(lineage.inputs),
    };
    let mut output_row = rewriter.describe_field(&lineage.row, true, None);
    assign_leaf_names(&mut output_row)?;
    Some(output_row.to_json())
}

struct SparkSchemaRewriter<'a> {
    inputs: &'a SchemaIndex,
    /// The Spark description of each field of `inputs`, by [`FieldIndex::index`].
    input_fields: Vec<&'a SparkField>,
    /// The result of [`index_nested_fields`].
    nested_inputs: HashMap<(FieldIndex, &'a str), FieldIndex>,
}

/// Returns the fields of `inputs` that have nested types, by their parent and their name.
fn index_nested_fields(inputs: &SchemaIndex) -> HashMap<(FieldIndex, &str), FieldIndex> {
    let mut fields = HashMap::new();
    let mut parents = vec![FieldIndex::ROW];
    while let Some(parent) = parents.pop() {
        for index in inputs.children(parent) {
            let field = inputs.field(index);
            if field.data_type().is_nested() {
                fields.insert((parent, field.name().as_str()), index);
                parents.push(index);
            }
        }
    }
    fields
}

impl SparkSchemaRewriter<'_> {
    /// Returns the Spark description of the field `output`. Only a struct field has metadata.
    /// `input_parent` is the input field that the parent of `output` is derived from or replaces.
    fn describe_field(
        &self,
        output: &FieldLineage,
        is_struct_field: bool,
        input_parent: Option<FieldIndex>,
    ) -> SparkField {
        let replaced = input_parent.and_then(|parent| self.find_replaced_field(output, parent));
        let mut description = match (
            output.get_unchanged_origin(),
            SparkTypeKind::from_field(&output.field),
        ) {
            (Some(origin), _) if output.children.is_empty() => {
                self.input_fields[origin.index()].clone()
            }
            // Only Spark's schema marks a nullified variant or user-defined type as such.
            _ if let Some(index) = replaced
                && matches!(self.inputs.shape(index), Shape::Leaf) =>
            {
                let mut description = self.input_fields[index.index()].clone();
                description.metadata.clear();
                description
            }
            (_, kind @ (SparkTypeKind::Struct | SparkTypeKind::Array | SparkTypeKind::Map)) => {
                let is_struct = matches!(kind, SparkTypeKind::Struct);
                let children = output.children.iter();
                let children = children
                    .map(|child| self.describe_field(child, is_struct, output.origin.or(replaced)));
                SparkField::new_unnamed(kind, children.collect())
            }
            (_, leaf_kind) => SparkField::new_unnamed(leaf_kind, Vec::new()),
        };
        if is_struct_field && let Some(origin) = output.origin {
            description.metadata = self.inherit_metadata(output, origin);
        }
        description.with_field_attributes(&output.field)
    }

    /// Returns the nested child of `input_parent` with the name and the type of `output`, if
    /// `output` has no origin, as after `nullify`.
    fn find_replaced_field(
        &self,
        output: &FieldLineage,
        input_parent: FieldIndex,
    ) -> Option<FieldIndex> {
        if output.origin.is_some() {
            return None;
        }
        let index = *self
            .nested_inputs
            .get(&(input_parent, output.field.name().as_str()))?;
        (self.inputs.field(index).data_type() == output.field.data_type()).then_some(index)
    }

    /// Returns the Spark metadata of `origin` that is still valid for the field `output`.
    fn inherit_metadata(&self, output: &FieldLineage, origin: FieldIndex) -> Map<String, Value> {
        let inputs = self.inputs;
        // An element has no metadata, so an exploded one inherits that of its list.
        let owner = inputs
            .iter_between(FieldIndex::ROW, origin)
            .find(|&index| !matches!(inputs.shape(inputs.parent(index)), Shape::List(_)))
            .unwrap_or(origin);
        let mut metadata = self.input_fields[owner.index()].metadata.clone();
        if !output.is_unchanged || owner != origin {
            metadata.retain(|key, _| {
                !TYPE_DEPENDENT_KEYS.contains(&key.as_str()) && key != NESTED_IDS_KEY
            });
        } else if output.field.name() != inputs.field(origin).name() {
            metadata.shift_remove(NESTED_IDS_KEY);
        }
        metadata
    }
}

/// Assigns a Spark type name to each leaf of `field` that has only an Arrow type. Returns `None` if
/// a leaf has a type that Spark cannot read.
fn assign_leaf_names(field: &mut SparkField) -> Option<()> {
    if let SparkTypeKind::Arrow(data_type) = &field.kind {
        field.kind = SparkTypeKind::from_name(get_inferred_spark_name(data_type)?);
    }
    for child in &mut field.children {
        assign_leaf_names(child)?;
    }
    Some(())
}

/// Returns the name of the type that Spark infers for a Parquet column written from `data_type`.
fn get_inferred_spark_name(data_type: &DataType) -> Option<String> {
    use DataType::*;
    use TimeUnit::*;
    match data_type {
        UInt8 => get_spark_name(&Int16),
        UInt16 => get_spark_name(&Int32),
        UInt32 => get_spark_name(&Int64),
        UInt64 => get_spark_name(&Decimal128(20, 0)),
        FixedSizeBinary(_) => get_spark_name(&Binary),
        Date64 => get_spark_name(&Date32),
        Timestamp(Second | Millisecond | Microsecond, zone) => {
            get_spark_name(&Timestamp(Microsecond, zone.as_ref().map(|_| "UTC".into())))
        }
        Dictionary(_, value_type) => get_inferred_spark_name(value_type),
        // Spark cannot read Parquet's INTERVAL, and only the latest Spark reads the other two.
        Interval(IntervalUnit::DayTime | IntervalUnit::MonthDayNano) | Time64(_) | Null => None,
        other => get_spark_name(other),
    }
}
