//! Flattens the rows of one table into columns and lists, and validates their names.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field};

use crate::error::{Diagnostic, ErrorKind};
use crate::field_builder::MAP_ENTRY_NAMES;
use crate::hint::{Setting, hint};
use crate::name::quote_name;
use crate::path::append_name;
use crate::plan::{Expr, FieldIndex, Literal, Node, SchemaIndex, Shape};
use crate::value::source_text;

/// The column with the zero-based position of a row in its table. Only a parent table has it.
pub const ROW_ID_COLUMN: &str = "_row_id";
/// The column of a child table with the [`ROW_ID_COLUMN`] of the parent row.
pub const PARENT_ID_COLUMN: &str = "_parent_id";
/// The column of a child table with the zero-based position of the element in its list.
pub const INDEX_COLUMN: &str = "_index";

/// The name of the column for an element that is not a struct.
const VALUE_COLUMN: &str = "value";

/// A field outside all lists, with its flattened name.
#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    /// The path in the output of the recipe, for messages.
    pub(super) path: String,
    pub(super) index: FieldIndex,
}

impl Column {
    /// Returns the top-level node that outputs this field of `inputs` as `name`.
    pub(super) fn build_node(&self, inputs: &SchemaIndex, name: &str) -> Node {
        let field = Field::clone(inputs.field(self.index))
            .with_name(name)
            .with_nullable(inputs.is_nullable_between(FieldIndex::ROW, self.index));
        Node {
            field: Arc::new(field),
            expr: Expr::Input(self.index),
        }
    }

    /// Returns the child `segment` of this struct, which is the field `index`.
    fn get_child(&self, segment: &str, index: FieldIndex, is_row: bool) -> Self {
        Self {
            name: if is_row {
                segment.to_owned()
            } else {
                format!("{}_{segment}", self.name)
            },
            path: append_name(&self.path, segment),
            index,
        }
    }
}

/// Returns the required `Int64` column `name` with the position of each row of its stage.
pub(super) fn build_sequence_node(name: &str) -> Node {
    Node {
        field: Arc::new(Field::new(name, DataType::Int64, false)),
        expr: Expr::Const {
            value: Some(Literal::Sequence { start: 0, step: 1 }),
            anchor: FieldIndex::ROW,
        },
    }
}

/// The fields of a table's rows after flattening, in depth-first order.
#[derive(Default)]
pub(super) struct FlatRow {
    /// The leaves, which the table stores.
    pub(super) values: Vec<Column>,
    /// The lists and maps, each of which becomes a child table.
    pub(super) lists: Vec<Column>,
}

impl FlatRow {
    /// Flattens the field `index` of `inputs`: the row, or an element of the list at `path`. With
    /// `is_map_entry`, its children are named `key` and `value`.
    pub(super) fn new(
        inputs: &SchemaIndex,
        index: FieldIndex,
        path: &str,
        is_map_entry: bool,
    ) -> Self {
        let mut row = Self::default();
        let element = Column {
            name: VALUE_COLUMN.to_owned(),
            path: path.to_owned(),
            index,
        };
        if !matches!(get_shape(inputs, index), Shape::Struct(_)) {
            row.add_field(inputs, element);
            return row;
        }
        for (position, child) in inputs.children(index).enumerate() {
            let segment = match MAP_ENTRY_NAMES.get(position) {
                Some(name) if is_map_entry => *name,
                _ => inputs.field(child).name(),
            };
            row.add_field(inputs, element.get_child(segment, child, true));
        }
        row
    }

    fn add_field(&mut self, inputs: &SchemaIndex, column: Column) {
        match get_shape(inputs, column.index) {
            Shape::Leaf => self.values.push(column),
            Shape::List(_) => self.lists.push(column),
            Shape::Struct(_) => {
                for child in inputs.children(column.index) {
                    let segment = inputs.field(child).name();
                    self.add_field(inputs, column.get_child(segment, child, false));
                }
            }
        }
    }

    /// Returns an error for each value that has the name of a generated column or of another value.
    pub(super) fn check_names(&self, table_name: &str) -> Vec<Diagnostic> {
        let table_name = quote_name(table_name);
        let mut diagnostics = Vec::new();
        let mut paths_by_name = HashMap::new();
        for Column { name, path, .. } in &self.values {
            let quoted_name = quote_name(name);
            let message = if [ROW_ID_COLUMN, PARENT_ID_COLUMN, INDEX_COLUMN].contains(&&**name) {
                format!(
                    "{path} would be the column {quoted_name} of table {table_name}, but that name \
                     is reserved for a generated column"
                )
            } else if let Some(first_path) = paths_by_name.insert(name, path) {
                format!(
                    "{first_path} and {path} would both be the column {quoted_name} of table \
                     {table_name}"
                )
            } else {
                continue;
            };
            diagnostics.push(build_collision_error(message, path));
        }
        diagnostics
    }
}

/// Returns the error for a name conflict that renaming the field at `path` resolves.
pub(super) fn build_collision_error(message: String, path: &str) -> Diagnostic {
    let hint = hint!(format!("rename {path} with "), Setting::Step("rename"));
    Diagnostic::new(ErrorKind::Collision, message)
        .with_path(path)
        .with_hint(hint)
}

/// Returns the shape of the field `index` of `inputs`. A value with its source text is a leaf.
fn get_shape(inputs: &SchemaIndex, index: FieldIndex) -> Shape<'_> {
    match source_text::get_value_type(inputs.field(index).data_type()) {
        Some(_) => Shape::Leaf,
        None => inputs.shape(index),
    }
}
