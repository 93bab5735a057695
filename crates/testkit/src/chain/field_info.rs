//! Lists the fields of a schema that a path can match.

use arrow_schema::DataType;

use crate::cell::{Cell, CellKind};
use crate::model::FieldPath;

/// The row, or a field that a path can match.
#[derive(Clone)]
pub(super) struct FieldInfo<'a> {
    /// Empty for the row.
    pub(super) path: FieldPath,
    pub(super) cell: &'a Cell,
    pub(super) is_map_key_or_value: bool,
    pub(super) is_map_key: bool,
    /// Whether an ancestor is a list or a map.
    pub(super) is_in_list: bool,
}

/// Returns the row `prototype`, followed by all its fields in pre-order.
pub(super) fn list_fields(prototype: &Cell) -> Vec<FieldInfo<'_>> {
    let row = FieldInfo {
        path: FieldPath::new(),
        cell: prototype,
        is_map_key_or_value: false,
        is_map_key: false,
        is_in_list: false,
    };
    let mut fields = Vec::new();
    row.collect_fields(&mut fields);
    fields
}

impl<'a> FieldInfo<'a> {
    fn collect_fields(&self, fields: &mut Vec<Self>) {
        fields.push(self.clone());
        let parent = self.descend_through_lists();
        let is_map_entry = parent.kind == CellKind::MapEntry;
        for (index, cell) in parent.children.iter().enumerate() {
            let child = Self {
                path: self.build_child_path(&cell.name),
                cell,
                is_map_key_or_value: is_map_entry,
                is_map_key: is_map_entry && index == 0,
                is_in_list: self.is_in_list || self.cell.is_list_or_map(),
            };
            child.collect_fields(fields);
        }
    }

    /// Returns the first cell at or below this field that is neither a list nor a map.
    fn descend_through_lists(&self) -> &'a Cell {
        let mut cell = self.cell;
        while cell.is_list_or_map() {
            cell = &cell.children[0];
        }
        cell
    }

    /// Returns whether this field is a struct, or a list of structs.
    pub(super) fn contains_struct(&self) -> bool {
        self.descend_through_lists().kind == CellKind::Struct
    }

    /// Returns whether this field is a union, or a list of unions.
    pub(super) fn contains_union(&self) -> bool {
        matches!(
            self.descend_through_lists().kind,
            CellKind::Leaf(DataType::Union(..))
        )
    }

    pub(super) fn build_child_path(&self, name: &str) -> FieldPath {
        [&self.path[..], &[name.into()]].concat()
    }
}

/// Returns `path` in the syntax of recipes. Names with `*` remain wildcards or patterns.
pub(super) fn format_path(path: &[String]) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '*';
    let format_name = |name: &String| {
        if name.chars().all(is_plain) {
            name.clone()
        } else {
            format!("`{}`", name.replace('`', "``"))
        }
    };
    path.iter().map(format_name).collect::<Vec<_>>().join(".")
}
