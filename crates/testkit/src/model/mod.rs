//! The reference implementation of the steps, as edits of one row. It favors clarity over speed.
//!
//! This module has the traversals and the invariants. Its submodules have the edits.

mod conversion;
mod masking;
mod restructuring;
mod transformation;

use std::collections::HashSet;

pub(crate) use masking::HASH_KEY_VARIABLE;
pub(crate) use restructuring::FlattenOptions;
pub(crate) use transformation::ParseOptions;

use crate::cell::{Cell, CellKind};

/// The field names from the row to a field.
pub(crate) type FieldPath = Vec<String>;

/// The value of a cell that a step rejects. [`Cell::has_invalid_value`] detects it.
const VALUE_ERROR: &str = "<value error>";

impl Cell {
    /// Restores the invariants after an edit: the descendants of a null are null, prototype
    /// elements are null, and only the first field with a given id keeps it.
    pub(crate) fn normalize(&mut self) {
        self.visit_with_state(&mut HashSet::new(), &|cell, seen_ids| {
            if let Some(field_id) = cell.field_id
                && !seen_ids.insert(field_id)
            {
                cell.field_id = None;
            }
            if cell.is_list_or_map() {
                cell.children[0].value = None;
                if cell.value.is_none() {
                    cell.children.truncate(1);
                }
            } else if cell.value.is_none() {
                for child in &mut cell.children {
                    child.value = None;
                }
            }
        });
    }

    /// Returns whether a step rejected a value, or a non-nullable field is null where its parent is not.
    pub(crate) fn has_invalid_value(&self) -> bool {
        let is_invalid = |child: &Self| match child.value {
            Some(_) => child.has_invalid_value(),
            None => !child.nullable,
        };
        self.value.as_deref() == Some(VALUE_ERROR)
            || self.get_value_children().iter().any(is_invalid)
    }

    /// Calls `visit` on this cell and its descendants, in pre-order.
    ///
    /// The elements of a list are all one field, so each starts from a copy of the same `state`.
    /// Only the prototype element advances it.
    fn visit_with_state<S: Clone>(&mut self, state: &mut S, visit: &impl Fn(&mut Self, &mut S)) {
        visit(self, state);
        let field_count = if self.is_list_or_map() {
            1
        } else {
            self.children.len()
        };
        let (fields, elements) = self.children.split_at_mut(field_count);
        for element in elements {
            element.visit_with_state(&mut state.clone(), visit);
        }
        for field in fields {
            field.visit_with_state(state, visit);
        }
    }

    /// Calls `visit` on the field at `path`, once for each element of the enclosing lists.
    pub(crate) fn visit_path(&mut self, path: &[String], visit: &impl Fn(&mut Self)) {
        let Some((name, remaining_path)) = path.split_first() else {
            visit(self);
            return;
        };
        let is_list = self.is_list_or_map();
        for child in &mut self.children {
            if is_list {
                child.visit_path(path, visit);
            } else if &child.name == name {
                child.visit_path(remaining_path, visit);
            }
        }
    }

    /// Calls `visit` on the field at `path` or, if that is a list, on each of its innermost elements.
    pub(crate) fn visit_structs(&mut self, path: &[String], visit: &impl Fn(&mut Self)) {
        self.visit_path(path, &|cell| {
            if cell.is_list_or_map() {
                for element in &mut cell.children {
                    element.visit_structs(&[], visit);
                }
            } else {
                visit(cell);
            }
        });
    }

    /// Calls `edit` on every field of every struct, in post-order, with the path that the field had
    /// before the traversal. Removes the fields for which it returns false. `path` is this cell's.
    pub(crate) fn retain_fields(
        &mut self,
        path: &mut FieldPath,
        edit: &impl Fn(&FieldPath, &mut Self) -> bool,
    ) {
        if self.is_list_or_map() {
            for element in &mut self.children {
                element.retain_fields(path, edit);
            }
            return;
        }
        let is_struct = self.kind == CellKind::Struct;
        self.children.retain_mut(|child| {
            path.push(child.name.clone());
            child.retain_fields(path, edit);
            let is_retained = !is_struct || edit(path, child);
            path.pop();
            is_retained
        });
    }

    /// Returns whether this cell is a struct without fields, or a list of such structs.
    pub(crate) fn is_empty_struct(&self) -> bool {
        match self.kind {
            CellKind::Struct => self.children.is_empty(),
            CellKind::List(_) => self.children[0].is_empty_struct(),
            CellKind::Leaf(_) | CellKind::Map | CellKind::MapEntry => false,
        }
    }

    /// Returns the index of the child called `name`. Panics if there is none.
    fn find_child_index(&self, name: &str) -> usize {
        let index = self.children.iter().position(|child| child.name == name);
        index.unwrap_or_else(|| panic!("the cell has no child '{name}'"))
    }

    /// Returns the child called `name`. Panics if there is none.
    fn get_child(&self, name: &str) -> &Self {
        &self.children[self.find_child_index(name)]
    }

    pub(crate) fn clear_field_ids(&mut self) {
        self.visit_with_state(&mut (), &|cell, ()| cell.field_id = None);
    }

    /// Numbers the fields of this row that have no id, starting after the highest id in use.
    /// Neither the row nor a map entry gets one.
    pub(crate) fn assign_field_ids(&mut self) {
        let mut last_id = self.find_max_field_id();
        for column in &mut self.children {
            column.visit_with_state(&mut last_id, &|cell, last_id| {
                if cell.field_id.is_none() && cell.kind != CellKind::MapEntry {
                    *last_id += 1;
                    cell.field_id = Some(*last_id);
                }
            });
        }
    }

    fn find_max_field_id(&self) -> i32 {
        let child_ids = self.children.iter().map(Self::find_max_field_id);
        child_ids.chain(self.field_id).max().unwrap_or(0)
    }
}
