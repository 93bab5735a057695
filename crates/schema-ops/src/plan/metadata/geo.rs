//! The GeoParquet metadata, which lists the geometry columns, their coordinate reference systems
//! and their bounding-box columns.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::lineage::{FieldLineage, StageLineage};
use crate::error::{Diagnostic, ErrorKind};
use crate::plan::opaque::parse_geometry_columns;
use crate::plan::schema_index::FieldIndex;

/// A recipe moves a GeoParquet geometry column inside another field, where readers would not find
/// its coordinate reference system.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the geometry column {path} must stay at the top level, as GeoParquet requires")]
pub(crate) struct NestedGeometryError {
    /// The column's path in the stage's input.
    path: String,
}

impl From<NestedGeometryError> for Diagnostic {
    fn from(error: NestedGeometryError) -> Self {
        Self::new(ErrorKind::Type, error.to_string()).with_path(error.path)
    }
}

/// Checks that the stage with `lineage` nests no geometry column that `json_text` lists.
pub(super) fn check_geometries_not_nested(
    json_text: &str,
    lineage: &StageLineage,
) -> Result<(), NestedGeometryError> {
    let input_columns = lineage.index_input_columns();
    let geometries = parse_geometry_columns(json_text)
        .keys()
        .filter_map(|name| input_columns.get(name.as_str()).copied())
        .collect();
    for column in &lineage.row.children {
        if let Some(index) = find_geometry(&column.children, &geometries) {
            let path = lineage.inputs.format_path(index);
            return Err(NestedGeometryError { path });
        }
    }
    Ok(())
}

/// Returns the first of `geometries` that is unchanged in `fields`, at any depth.
fn find_geometry(fields: &[FieldLineage], geometries: &HashSet<FieldIndex>) -> Option<FieldIndex> {
    fields.iter().find_map(|field| {
        field
            .get_unchanged_origin()
            .filter(|origin| geometries.contains(origin))
            .or_else(|| find_geometry(&field.children, geometries))
    })
}

/// Rewrites `json` for the output of the stage with `lineage`. Returns `None` if no geometry column
/// remains.
pub(super) fn rewrite_metadata(json: &mut Value, lineage: &StageLineage) -> Option<()> {
    let input_columns = lineage.index_input_columns();
    let output_columns = lineage.index_output_columns();
    let get_output_name = |input_name: &Value| {
        let column = output_columns.get(input_columns.get(input_name.as_str()?)?)?;
        column.is_unchanged.then(|| column.field.name().as_str())
    };

    let mut columns = Map::new();
    for column in &lineage.row.children {
        if let Some(origin) = column.get_unchanged_origin()
            && let input_name = lineage.inputs.field(origin).name().as_str()
            && input_columns.get(input_name) == Some(&origin)
            && let Some(entry) = json["columns"].get(input_name)
        {
            let mut entry = entry.clone();
            rewrite_covering(&mut entry, get_output_name);
            columns.insert(column.field.name().clone(), entry);
        }
    }
    let primary_name = match get_output_name(&json["primary_column"]) {
        Some(name) if columns.contains_key(name) => name,
        _ => columns.keys().next()?,
    };
    json["primary_column"] = primary_name.into();
    json["columns"] = columns.into();
    Some(())
}

/// Renames the bounding-box columns in the `covering` of a geometry column's `entry`. Removes the
/// covering if `get_output_name` returns `None` for any of them.
fn rewrite_covering<'a>(entry: &mut Value, get_output_name: impl Fn(&Value) -> Option<&'a str>) {
    let Some(covering) = entry.get_mut("covering") else {
        return;
    };
    let mut is_complete = true;
    for path in iter_members(covering).flat_map(iter_members) {
        // The first segment of a path is the name of a top-level column.
        if let Some(column_name) = path.get_mut(0) {
            match get_output_name(column_name) {
                Some(output_name) => *column_name = output_name.into(),
                None => is_complete = false,
            }
        }
    }
    if !is_complete && let Some(members) = entry.as_object_mut() {
        members.shift_remove("covering");
    }
}

/// Returns the values of the members of `json`, if it is an object.
fn iter_members(json: &mut Value) -> impl Iterator<Item = &mut Value> {
    json.as_object_mut().into_iter().flat_map(Map::values_mut)
}
