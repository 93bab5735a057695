//! An inferred schema, and the fields in it that the user should know about.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use nestwright_schema_ops::annotation::HIDDEN_KEYS_KEY;
use nestwright_schema_ops::plan::{CallHandling, Shape, with_children};
use nestwright_schema_ops::{Hint, Plan};

use super::options::OnConflict;
use crate::error::{Error, ErrorKind, MixedField, build_type_hint};
use crate::leaves::{decode_leaf_index, encode_leaf_index, iter_leaf_types, map_leaf_fields};

/// The maximum number of fields that one warning names.
const MAX_LISTED_FIELDS: usize = 50;

/// The path of a field, and the DDL of a type for it.
#[derive(Debug)]
pub(super) struct TypedPath {
    pub(super) path: String,
    pub(super) ddl: String,
}

/// The fields for which inference made a choice, each list in schema order.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) mixed_fields: Vec<MixedField>,
    pub(super) maps: Vec<TypedPath>,
    /// The leaves without a non-null value.
    pub(super) null_fields: Vec<TypedPath>,
    /// The overridden fields.
    pub(super) declared_paths: HashSet<String>,
}

/// The schema of JSON rows, with its mixed fields and inferred maps.
///
/// Decode the rows with [`keeps_json_text`](crate::DecodeOptions::keeps_json_text).
#[derive(Debug)]
pub struct InferredSchema {
    schema: SchemaRef,
    schema_with_hidden_keys: Option<SchemaRef>,
    findings: Findings,
    on_conflict: OnConflict,
}

impl InferredSchema {
    /// Creates the schema of `fields`, in which mixed fields and maps have their hidden keys.
    pub(super) fn new(fields: Fields, findings: Findings, on_conflict: OnConflict) -> Self {
        let mut schema = Arc::new(Schema::new(fields));
        let mut schema_with_hidden_keys = None;
        if !findings.mixed_fields.is_empty() || !findings.maps.is_empty() {
            let fields: Fields = schema.fields().iter().map(remove_hidden_keys).collect();
            schema_with_hidden_keys = Some(schema);
            schema = Arc::new(Schema::new(fields));
        }
        Self {
            schema,
            schema_with_hidden_keys,
            findings,
            on_conflict,
        }
    }

    /// Returns the schema. Its fields are in the order of their first occurrence.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns the schema with [`HIDDEN_KEYS_KEY`] on each mixed field and inferred map, if it has
    /// any. Planning a recipe for it fails if a step that removes or masks fields would miss a key.
    pub fn schema_with_hidden_keys(&self) -> Option<&SchemaRef> {
        self.schema_with_hidden_keys.as_ref()
    }

    /// Returns the fields whose values have several kinds, other than the overridden ones.
    pub fn mixed_fields(&self) -> &[MixedField] {
        &self.findings.mixed_fields
    }

    /// Returns the paths of the fields whose types were overridden.
    pub fn declared_paths(&self) -> &HashSet<String> {
        &self.findings.declared_paths
    }

    /// Returns a warning about the mixed fields, and one about the inferred maps, if there are any
    /// whose values reach the output. `removed_leaves` are the paths of the leaves that do not.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::MixedFields`] instead of the first warning, with [`OnConflict::Error`].
    pub fn check_fields(&self, removed_leaves: &[String]) -> Result<Vec<Hint>, Error> {
        if self.schema_with_hidden_keys.is_none() {
            return Ok(Vec::new());
        }
        let removed_leaves: HashSet<_> = removed_leaves.iter().collect();
        let mixed_fields = self.mixed_fields().iter();
        let mixed_fields = mixed_fields.filter(|field| !removed_leaves.contains(&field.path));
        if self.on_conflict == OnConflict::Error && mixed_fields.clone().next().is_some() {
            return Err(ErrorKind::MixedFields(mixed_fields.cloned().collect()).into());
        }
        let mixed_warning = build_warning(
            "have values of several JSON kinds, and are read as text",
            mixed_fields.map(|field| (&*field.path, &*field.suggested_type)),
        );
        let maps = self.findings.maps.iter();
        let maps = maps.filter(|map| !removed_leaves.contains(&format!("{}.key", map.path)));
        let map_warning = build_warning(
            "have over 1,000 distinct keys, and are read as maps",
            maps.map(|map| (&*map.path, &*map.ddl)),
        );
        Ok(mixed_warning.into_iter().chain(map_warning).collect())
    }

    /// Returns a warning about the fields without a value that `plan`, which is for this schema,
    /// outputs with the null type.
    pub fn check_null_fields(&self, plan: &Plan) -> Option<Hint> {
        let null_fields = &self.findings.null_fields;
        if null_fields.is_empty() {
            return None;
        }
        let mut next_index = 0;
        let traced_input = map_leaf_fields(plan.input(), |leaf| {
            let is_next = |field: &TypedPath| field.path == leaf.path;
            if !leaf.field.data_type().is_null()
                || !null_fields.get(next_index).is_some_and(is_next)
            {
                return None;
            }
            next_index += 1;
            Some(
                leaf.field
                    .clone()
                    .with_data_type(encode_leaf_index(next_index - 1)),
            )
        });
        let traced_plan = plan.with_input_types(traced_input, CallHandling::Keep);
        let output_types = iter_leaf_types(traced_plan.output().fields());
        let indices: HashSet<_> = output_types.filter_map(decode_leaf_index).collect();
        let output_fields = null_fields
            .iter()
            .enumerate()
            .filter(|(index, _)| indices.contains(index));
        build_warning(
            "have no values, and get the null type, which some Parquet readers reject",
            output_fields.map(|(_, field)| (&*field.path, &*field.ddl)),
        )
    }
}

/// Returns the warning that `fields`, which are paths with their suggested types, have `problem`.
fn build_warning<'a>(
    problem: &str,
    mut fields: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<Hint> {
    let listed_fields: Vec<_> = fields.by_ref().take(MAX_LISTED_FIELDS).collect();
    if listed_fields.is_empty() {
        return None;
    }
    let mut paths = Vec::from_iter(listed_fields.iter().map(|field| field.0)).join(", ");
    if let omitted_count @ 1.. = fields.count() {
        paths += &format!(" and {omitted_count} more");
    }
    let introduction = format!("these fields {problem}: {paths}; declare their types with ");
    Some(build_type_hint(introduction, listed_fields))
}

fn remove_hidden_keys(field: &FieldRef) -> FieldRef {
    let data_type: DataType = match Shape::from_data_type(field.data_type()) {
        Shape::Leaf => field.data_type().clone(),
        shape => with_children(
            field.data_type(),
            shape.children().iter().map(remove_hidden_keys),
        ),
    };
    let mut field = Field::clone(field).with_data_type(data_type);
    field.metadata_mut().remove(HIDDEN_KEYS_KEY);
    Arc::new(field)
}
