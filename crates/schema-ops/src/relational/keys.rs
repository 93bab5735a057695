//! The root columns that every child table repeats.

use std::collections::HashSet;

use super::columns::{Column, FlatRow, build_collision_error};
use crate::context::StepContext;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::FieldBuilder;
use crate::name::quote_name;
use crate::plan::{FieldIndex, SchemaIndex};

/// Returns the columns of `root`, the flattened row of `inputs`, that `paths` select, each once.
///
/// A path is the name of such a column, or the path of a leaf or of a struct of leaves.
pub(super) fn resolve_keys(
    paths: &[String],
    inputs: &SchemaIndex,
    root: &FlatRow,
) -> Result<Vec<Column>, Error> {
    let mut keys = Vec::new();
    let mut context = StepContext::new(inputs.clone());
    for path in paths {
        let has_name = |column: &&Column| column.name == *path || quote_name(&column.name) == *path;
        if let Some(column) = root.values.iter().find(has_name) {
            keys.push(column.clone());
            continue;
        }
        let row = FieldBuilder::from_input(inputs, FieldIndex::ROW);
        let matches = context.resolve_paths(&row, [path]).concat();
        for index in matches
            .iter()
            .filter_map(|path| inputs.find_descendant(path))
        {
            let overlaps = |column: &&Column| {
                inputs.contains(index, column.index) || inputs.contains(column.index, index)
            };
            match root.lists.iter().find(overlaps) {
                Some(list) => context.report_error(Diagnostic::for_field(
                    ErrorKind::Type,
                    inputs.format_path(index),
                    format!("is not a root column: {} becomes a child table", list.path),
                )),
                None => keys.extend(root.values.iter().filter(overlaps).cloned()),
            }
        }
    }
    Error::check_empty(context.diagnostics).map_err(|error| error.with_message_prefix("key: "))?;
    let mut visited = HashSet::new();
    keys.retain(|key| visited.insert(key.index));
    Ok(keys)
}

/// Returns the name of each of `keys` in the child table `table_name`, whose own columns are those
/// of `row`. A name that the child already has gets the prefix `root_name`.
pub(super) fn choose_key_names(
    keys: &[Column],
    row: &FlatRow,
    root_name: &str,
    table_name: &str,
) -> Result<Vec<String>, Diagnostic> {
    let value_names: HashSet<_> = row.values.iter().map(|column| &column.name).collect();
    let choose_name = |key: &Column| {
        if !value_names.contains(&key.name) {
            return Ok(key.name.clone());
        }
        let name = format!("{root_name}_{}", key.name);
        if value_names.contains(&name) || keys.iter().any(|other| other.name == name) {
            let message = format!(
                "cannot repeat the key {} in table {}, which has both {} and {}",
                key.path,
                quote_name(table_name),
                quote_name(&key.name),
                quote_name(&name),
            );
            return Err(build_collision_error(message, &key.path));
        }
        Ok(name)
    };
    keys.iter().map(choose_name).collect()
}
