//! Converts between the fields of a data file and those of the table that it belongs to.
//!
//! A table format evolves its schema without rewriting files. A file can therefore have other
//! names and narrower types than the table, lack fields, and have fields that were dropped.

use std::collections::{HashMap, HashSet};

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Metadata, SchemaRef};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::context::StepContext;
use crate::definition::{deserialize_schema, serialize_schema};
use crate::edit::conversion::{check_required_fields, convert_leaf, replace_null_type};
use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, Origin};
use crate::literal::parse_literal;
use crate::path::append_name;
use crate::plan::Literal;
use crate::resolver::NameIndex;
use crate::types::{can_cast, get_plain_type, get_precision_and_scale};
use crate::value::DecimalDigits;

/// The key in a target field's metadata whose value is its [`FieldSource`], as JSON.
const SOURCE_KEY: &str = "nestwright.source";

/// Where a field of a [`FieldMapping`] gets its values. The default is the field of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldSource {
    /// The field id of the source. It takes precedence in a struct whose fields have ids.
    pub id: Option<i32>,
    /// The names that the source may have, in any letter case.
    pub names: Vec<String>,
    /// The value, as text, if there is no source. Without one it is null.
    pub default: Option<String>,
    /// The name of a [`Literal::Parameter`] that supplies the value, even if there is a source.
    pub parameter: Option<String>,
}

impl FieldSource {
    /// Returns `field` as a field of a mapping's target, with this source.
    pub fn attach_to(&self, mut field: Field) -> Field {
        let json = serde_json::json!(self).to_string();
        field.metadata_mut().insert(SOURCE_KEY, json);
        field
    }

    fn from_field(field: &Field) -> Result<Self, serde_json::Error> {
        match field.metadata().get(SOURCE_KEY) {
            Some(json) => serde_json::from_str(json),
            None => Ok(Self {
                names: vec![field.name().clone()],
                ..Self::default()
            }),
        }
    }
}

/// A target schema, and the [source](FieldSource) of each of its struct fields.
///
/// The result has the names, order, nullability, types and field metadata of the target. A value
/// keeps its layout, such as a dictionary or a large list.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldMapping {
    target: SchemaRef,
}

/// The side of a recipe on which a [`FieldMapping`] is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MappingSide {
    /// From a file to its table. Other fields are dropped, and timestamps are truncated to the
    /// table's unit, as the table's readers do.
    Input,
    /// From the recipe's result to a new file. No field or digit may be lost.
    Output,
}

impl FieldMapping {
    /// Creates the mapping to `target`, whose fields may have [sources](FieldSource::attach_to).
    pub fn new(target: SchemaRef) -> Self {
        Self { target }
    }

    /// Returns the name of each parameter, with the column that it supplies.
    pub fn list_parameters(&self) -> impl Iterator<Item = (String, &Field)> {
        let columns = self.target.fields().iter();
        columns
            .filter_map(|field| Some((FieldSource::from_field(field).ok()?.parameter?, &**field)))
    }

    /// Converts each text in `values` that is a parameter of this mapping to its column's type.
    ///
    /// # Errors
    ///
    /// If a text is not a value of that type.
    pub fn parse_parameters(
        &self,
        values: &mut HashMap<String, Option<Literal>>,
    ) -> Result<(), Diagnostic> {
        for (name, field) in self.list_parameters() {
            if let Some(Some(value)) = values.get_mut(&name)
                && let Literal::Text(text) = value
            {
                *value = parse_constant(text, field, &append_name("", field.name()))?;
            }
        }
        Ok(())
    }

    /// Replaces the columns of `root` with those of the target.
    pub(crate) fn apply_to(
        &self,
        root: &mut FieldBuilder,
        side: MappingSide,
        context: &mut StepContext,
    ) {
        let result = FieldBuilder::from_target_schema(&self.target)
            .and_then(|target| map_struct(root, &target, "", side));
        if context.ok_or_report(result).is_some() {
            check_required_fields(root, context);
            root.update_keys_sorted(&context.inputs);
        }
    }
}

impl Serialize for FieldMapping {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let schema = serialize_schema(&self.target).map_err(ser::Error::custom)?;
        schema.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FieldMapping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let target = deserialize_schema(&Deserialize::deserialize(deserializer)?);
        target.map(Self::new).map_err(de::Error::custom)
    }
}

/// Replaces the fields of the struct `parent` with those of `target`, whose path is `path`.
fn map_struct(
    parent: &mut FieldBuilder,
    target: &FieldBuilder,
    path: &str,
    side: MappingSide,
) -> Result<(), Diagnostic> {
    let names = NameIndex::new(parent);
    let children = parent.children.iter().enumerate();
    let indices_by_id: HashMap<_, _> = children
        .filter_map(|(index, child)| Some((child.field_id()?, index)))
        .collect();
    let mut used_indices = HashSet::new();
    let mut fields = Vec::with_capacity(target.children.len());
    for target_field in &target.children {
        let field_path = append_name(path, target_field.name());
        let build_error =
            |problem: String| Diagnostic::for_field(ErrorKind::Mismatch, &field_path, problem);
        let source = FieldSource::from_field(&target_field.field)
            .map_err(|error| build_error(format!("has an invalid {SOURCE_KEY}: {error}")))?;
        let index = match source.id {
            Some(id) if !indices_by_id.is_empty() => indices_by_id.get(&id).copied(),
            Some(id) if source.names.is_empty() && source.parameter.is_none() => {
                let problem = format!("has the field id {id}, but the file has no field ids");
                return Err(build_error(problem));
            }
            _ => source.names.iter().find_map(|name| {
                let exact_index = names.find_exact(name).first().copied();
                exact_index.or_else(|| names.find_ignoring_case(name).first().copied())
            }),
        };
        used_indices.extend(index);
        let mut field = match (index, source.parameter, source.default) {
            (_, Some(name), _) => build_constant(parent, target_field, Literal::Parameter(name)),
            (Some(index), None, _) => parent.children[index].clone(),
            (None, None, Some(text)) => {
                let value = parse_constant(&text, &target_field.field, &field_path)?;
                build_constant(parent, target_field, value)
            }
            (None, None, None) => {
                FieldBuilder::new_null(Field::new("", DataType::Null, true).into())
            }
        };
        map_field(&mut field, target_field, &field_path, side)?;
        field.set_name(target_field.name());
        fields.push(field);
    }
    let extra_index = (0..parent.children.len()).find(|index| !used_indices.contains(index));
    if let (MappingSide::Output, Some(index)) = (side, extra_index) {
        let extra_path = append_name(path, parent.children[index].name());
        let problem = "is not in the schema of the output table";
        return Err(Diagnostic::for_field(
            ErrorKind::Mismatch,
            extra_path,
            problem,
        ));
    }
    parent.children = fields;
    Ok(())
}

/// Converts `field` to the type, nullability and metadata of `target`, whose path is `path`.
fn map_field(
    field: &mut FieldBuilder,
    target: &FieldBuilder,
    path: &str,
    side: MappingSide,
) -> Result<(), Diagnostic> {
    if field.field.data_type().is_null() {
        replace_null_type(field, target);
        field.visit_mut(&mut |descendant| {
            descendant.field_mut().metadata_mut().remove(SOURCE_KEY);
        });
    } else {
        convert_field(field, target, path, side)?;
    }
    let mut metadata = target.field.metadata().clone();
    metadata.remove(SOURCE_KEY);
    if metadata.contains_key(EXTENSION_TYPE_NAME_KEY) {
        copy_metadata_entry(&field.field, EXTENSION_TYPE_METADATA_KEY, &mut metadata);
    }
    field.field_mut().set_metadata(metadata);
    field.set_nullable(target.field.is_nullable());
    Ok(())
}

/// Converts the type of `field`, which is not the null type, to that of `target`.
fn convert_field(
    field: &mut FieldBuilder,
    target: &FieldBuilder,
    path: &str,
    side: MappingSide,
) -> Result<(), Diagnostic> {
    let source_type = field.field.data_type();
    let target_type = target.field.data_type();
    match (field.kind, target.kind) {
        (FieldKind::Struct, FieldKind::Struct) => map_struct(field, target, path, side),
        // Both are Variants. Some writers omit the annotation, and each file has its own shredding.
        (FieldKind::Struct | FieldKind::Leaf, FieldKind::Leaf)
            if matches!(
                (source_type, target_type),
                (DataType::Struct(_), DataType::Struct(_))
            ) =>
        {
            field.kind = FieldKind::Leaf;
            field.children.clear();
            Ok(())
        }
        (FieldKind::Leaf, FieldKind::Leaf) if has_same_values(source_type, target_type) => Ok(()),
        (FieldKind::Leaf, FieldKind::Leaf) if can_cast(source_type, target_type) => {
            let lossy =
                side == MappingSide::Input && matches!(target_type, DataType::Timestamp(..));
            convert_leaf(field, target_type, lossy, path)
        }
        (kind, target_kind) if kind == target_kind && kind != FieldKind::Leaf => {
            for (index, target_child) in target.children.iter().enumerate() {
                let child_path = target.format_child_path(path, index);
                map_field(&mut field.children[index], target_child, &child_path, side)?;
            }
            Ok(())
        }
        _ => {
            let actual = field.describe_type();
            let expected = target.describe_type();
            let problem = format!("is {actual}, but the table has {expected}");
            Err(Diagnostic::for_field(ErrorKind::Mismatch, path, problem))
        }
    }
}

/// Returns whether two leaf types differ at most in their layout or in the name of a time zone.
fn has_same_values(left: &DataType, right: &DataType) -> bool {
    use DataType::*;
    match (get_plain_type(left), get_plain_type(right)) {
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => true,
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => true,
        (Timestamp(left_unit, Some(_)), Timestamp(right_unit, Some(_))) => left_unit == right_unit,
        (left, right) => match get_precision_and_scale(left) {
            Some(parameters) => Some(parameters) == get_precision_and_scale(right),
            None => left == right,
        },
    }
}

fn copy_metadata_entry(field: &Field, key: &str, metadata: &mut Metadata) {
    if let Some(value) = field.metadata().get(key) {
        metadata.insert(key, value);
    }
}

/// Returns a field of `parent` with the type of `target`, and `value` in every row.
fn build_constant(parent: &FieldBuilder, target: &FieldBuilder, value: Literal) -> FieldBuilder {
    let mut field = FieldBuilder::new_null(target.field.clone());
    if let Some(anchor) = parent.get_anchor() {
        field.origin = Origin::Const { value, anchor };
    }
    field
}

/// Parses `text`, a partition value or a default of `field`, whose path is `path`.
fn parse_constant(text: &str, field: &Field, path: &str) -> Result<Literal, Diagnostic> {
    let data_type = field.data_type();
    // Java formats some decimals with an exponent, which a literal cannot have.
    let unscaled_value = get_precision_and_scale(data_type)
        .and_then(|(_, scale)| DecimalDigits::parse(text).ok()?.to_exact_i128(scale as i8));
    let literal = unscaled_value.map_or_else(
        || parse_literal(text, data_type),
        |value| Ok(Literal::Integer(value)),
    );
    literal.map_err(|_| {
        let problem = format!("has a partition value or a default that is not a valid {data_type}");
        Diagnostic::for_field(ErrorKind::Mismatch, path, problem)
    })
}
