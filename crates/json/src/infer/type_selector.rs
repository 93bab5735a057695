//! Converts the complete tree of observed values to Arrow fields.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Fields};
use jiter::JsonWriter;
use nestwright_schema_ops::annotation::{HIDDEN_KEYS_KEY, JSON_EXTENSION};
use nestwright_schema_ops::plan::MAX_LEAVES;
use nestwright_schema_ops::text::format_type;

use super::field_types::FieldTypes;
use super::node::{ObjectNode, Occurrence, TreeState, TypeNode};
use super::schema::{Findings, TypedPath};
use crate::error::{Error, ErrorKind, Location, MixedField, ValueKind};
use crate::leaves::append_name;

/// The name of each input, and the [`Occurrence::order`] at which it starts.
#[derive(Default)]
pub(super) struct InputNames(Vec<(u64, Arc<str>)>);

impl InputNames {
    pub(super) fn new(input_name: Option<Arc<str>>) -> Self {
        Self(input_name.map(|name| (0, name)).into_iter().collect())
    }

    /// Adds the inputs of `later`, whose orders start at `offset`.
    pub(super) fn append(&mut self, later: Self, offset: u64) {
        let entries = later.0.into_iter();
        self.0
            .extend(entries.map(|(order, name)| (order + offset, name)));
    }

    /// Returns the location of `occurrence`. It has no input name if there is only one input.
    fn get_location(&self, occurrence: Occurrence) -> Location {
        let count = self.0.partition_point(|entry| entry.0 <= occurrence.order);
        let entry = self.0[..count].last().filter(|_| self.0.len() > 1);
        Location {
            input_name: entry.map(|(_, name)| name.clone()),
            line: occurrence.line,
        }
    }
}

/// One depth-first pass over a tree, which consumes it.
pub(super) struct TypeSelector {
    state: TreeState,
    input_names: InputNames,
    pub(super) field_types: FieldTypes,
    pub(super) findings: Findings,
    /// The path of the current field.
    path: String,
    /// The number of arrays between the current node and the field that has `path`.
    array_depth: usize,
    /// The number of fields that are not the first of their struct: the leaf count minus 1.
    sibling_count: usize,
}

impl TypeSelector {
    pub(super) fn new(state: TreeState, input_names: InputNames, field_types: FieldTypes) -> Self {
        Self {
            state,
            input_names,
            field_types,
            findings: Findings::default(),
            path: String::new(),
            array_depth: 0,
            sibling_count: 0,
        }
    }

    /// Returns a field for each key of `object`, in the order of first occurrence.
    pub(super) fn select_struct_fields(&mut self, mut object: ObjectNode) -> Result<Fields, Error> {
        let mut members: Vec<_> = object.take_members().collect();
        members.sort_by_key(|(_, member)| member.first.order);
        let mut fields = Vec::with_capacity(members.len());
        for (name, member) in members {
            self.sibling_count += usize::from(!fields.is_empty());
            if self.sibling_count >= MAX_LEAVES {
                return Err(Error::from(ErrorKind::TooManyFields).with_path(&self.path));
            }
            fields.push(self.select_child_field(&name, member.node)?);
        }
        Ok(fields.into())
    }

    /// Returns the overridden or inferred field for the child `name` of the current field.
    fn select_child_field(&mut self, name: &str, node: TypeNode) -> Result<Field, Error> {
        let (path_length, array_depth) = (self.path.len(), self.array_depth);
        append_name(&mut self.path, name);
        self.array_depth = 0;
        let field = match self.field_types.take_field(&self.path) {
            Some(field) => {
                self.findings.declared_paths.insert(self.path.clone());
                field.with_name(name)
            }
            None => self.select_field(name, node)?,
        };
        self.path.truncate(path_length);
        self.array_depth = array_depth;
        Ok(field)
    }

    /// Returns the nullable field `name` that stores all values of `node`.
    pub(super) fn select_field(&mut self, name: &str, node: TypeNode) -> Result<Field, Error> {
        if let Some(conflict) = node.find_conflict() {
            // A path into the field declares it to be an object, as which `[]` is accepted.
            if !(is_object_or_empty_array(&node) && self.field_types.has_descendant(&self.path)) {
                return self.select_mixed_field(name, node, conflict);
            }
        }
        let data_type = if let Some(object) = node.object {
            return self.select_object_field(name, *object);
        } else if node.has_kind(ValueKind::Array) {
            self.array_depth += 1;
            let element = self.select_field("element", *node.element.unwrap_or_default())?;
            self.array_depth -= 1;
            DataType::List(Arc::new(element))
        } else if node.has_kind(ValueKind::Number) {
            node.numeric_stats.select_data_type()
        } else if node.has_kind(ValueKind::Boolean) {
            DataType::Boolean
        } else if node.kinds.is_empty() {
            let suggestion = self.suggest_type(&DataType::Utf8);
            self.findings.null_fields.push(suggestion);
            DataType::Null
        } else {
            DataType::Utf8
        };
        Ok(Field::new(name, data_type, true))
    }

    fn select_object_field(&mut self, name: &str, mut object: ObjectNode) -> Result<Field, Error> {
        if !object.is_map() {
            // Flattening would remove a struct without fields, and Parquet cannot store one.
            let data_type = if object.members.is_empty() {
                build_map_type(Field::new("value", DataType::Utf8, true))
            } else {
                DataType::Struct(self.select_struct_fields(object)?)
            };
            return Ok(Field::new(name, data_type, true));
        }
        object.collapse(&mut self.state);
        // The keys inside the other values become fields, so only the kept ones are hidden.
        let mut values = object.other_values.take().unwrap_or_default();
        let hidden_keys = format_keys(&[&object])?;
        for (_, member) in object.take_members() {
            values.merge_node(member.node, &mut self.state);
        }
        let data_type = build_map_type(self.select_child_field("value", values)?);
        let suggestion = self.suggest_type(&data_type);
        self.findings.maps.push(suggestion);
        let mut field = Field::new(name, data_type, true);
        field.metadata_mut().insert(HIDDEN_KEYS_KEY, hidden_keys);
        Ok(field)
    }

    /// Returns a string field for mixed scalars, and otherwise a field of JSON text.
    fn select_mixed_field(
        &mut self,
        name: &str,
        node: TypeNode,
        conflict: [(ValueKind, Occurrence); 2],
    ) -> Result<Field, Error> {
        let mut field = Field::new(name, DataType::Utf8, true);
        let mut objects = Vec::new();
        if self.state.key_filter.is_some() {
            collect_objects(&node, &mut objects);
        }
        let metadata = field.metadata_mut();
        metadata.insert(HIDDEN_KEYS_KEY, format_keys(&objects)?);
        if node.has_kind(ValueKind::Object) || node.has_kind(ValueKind::Array) {
            metadata.insert(EXTENSION_TYPE_NAME_KEY, JSON_EXTENSION);
            metadata.insert(EXTENSION_TYPE_METADATA_KEY, "");
        }
        let mut suggested_type = DataType::Utf8;
        if is_object_or_empty_array(&node)
            && let Some(object) = node.object
        {
            let state = mem::take(&mut self.state);
            let mut selector = Self::new(state, InputNames::default(), FieldTypes::default());
            if let Ok(field) = selector.select_object_field(name, *object) {
                suggested_type = field.data_type().clone();
            }
            self.state = selector.state;
        }
        let TypedPath { path, ddl } = self.suggest_type(&suggested_type);
        let [first, conflicting] =
            conflict.map(|(kind, occurrence)| (kind, self.input_names.get_location(occurrence)));
        self.findings.mixed_fields.push(MixedField {
            path,
            first,
            conflicting,
            suggested_type: ddl,
        });
        Ok(field)
    }

    /// Returns the override that gives the current node `data_type`.
    fn suggest_type(&self, data_type: &DataType) -> TypedPath {
        let (prefix, suffix) = (
            "array<".repeat(self.array_depth),
            ">".repeat(self.array_depth),
        );
        TypedPath {
            path: self.path.clone(),
            ddl: format!("{prefix}{}{suffix}", format_type(data_type)),
        }
    }
}

/// Returns whether `node` has objects, `[]` and nothing else.
fn is_object_or_empty_array(node: &TypeNode) -> bool {
    node.kinds.len() == 2
        && node.has_kind(ValueKind::Object)
        && node.has_kind(ValueKind::Array)
        && node.element.is_none()
}

fn build_map_type(value: Field) -> DataType {
    let entry_fields = vec![Field::new("key", DataType::Utf8, false), value];
    let entries = Field::new_struct("key_value", entry_fields, false);
    DataType::Map(Arc::new(entries), false)
}

/// Adds the objects of `node`, and those in its arrays, to `objects`.
fn collect_objects<'a>(node: &'a TypeNode, objects: &mut Vec<&'a ObjectNode>) {
    objects.extend(node.object.as_deref());
    if let Some(element) = &node.element {
        collect_objects(element, objects);
    }
}

/// Returns the value of [`HIDDEN_KEYS_KEY`] for `objects`, which have the same path.
fn format_keys(objects: &[&ObjectNode]) -> Result<String, Error> {
    let mut text = Vec::new();
    let mut writer = JsonWriter::new(&mut text);
    write_keys(objects, &mut writer)?;
    writer.finish();
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Writes an object with each key of `objects`. The key `*` has the other values of a collapsed one.
fn write_keys(objects: &[&ObjectNode], writer: &mut JsonWriter) -> Result<(), Error> {
    let mut objects_by_key = BTreeMap::<&str, Vec<_>>::new();
    for object in objects {
        for (name, member) in object.names.as_slice().iter().zip(&object.members) {
            collect_objects(&member.node, objects_by_key.entry(name).or_default());
        }
        if let Some(values) = &object.other_values {
            collect_objects(values, objects_by_key.entry("*").or_default());
        }
    }
    writer.start_object()?;
    for (key, child_objects) in objects_by_key {
        writer.write_key(key)?;
        write_keys(&child_objects, writer)?;
    }
    Ok(writer.end_object()?)
}
