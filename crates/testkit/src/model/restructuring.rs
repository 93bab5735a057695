//! The model of the steps that change the nesting or the rows.

use std::mem;

use arrow_schema::{DataType, Field};

use super::{FieldPath, VALUE_ERROR};
use crate::cell::{Cell, CellKind};

/// The options of the `flatten` step.
#[derive(Clone, Debug)]
pub(crate) struct FlattenOptions {
    pub(crate) separator: &'static str,
    pub(crate) leaf_names: bool,
    pub(crate) max_depth: usize,
    pub(crate) through_lists: bool,
}

impl FlattenOptions {
    /// Returns the name of the leaf `inner` after its parent `outer` is flattened. An empty name is
    /// that of a list element.
    fn join_names(&self, outer: &str, inner: &str) -> String {
        if inner.is_empty() {
            outer.to_owned()
        } else if outer.is_empty() || self.leaf_names {
            inner.to_owned()
        } else {
            format!("{outer}{}{inner}", self.separator)
        }
    }
}

impl Cell {
    /// Flattens the field `selected_name` of this struct, or all its fields for `None`.
    pub(crate) fn flatten_fields(&mut self, selected_name: Option<&str>, options: &FlattenOptions) {
        for child in mem::take(&mut self.children) {
            let is_selected = selected_name.is_none_or(|name| name == child.name);
            let levels = if is_selected { options.max_depth } else { 0 };
            self.children.extend(child.collect_leaves(levels, options));
        }
    }

    /// Returns the cells that replace this one when `levels` levels of structs are flattened.
    fn collect_leaves(&self, levels: usize, options: &FlattenOptions) -> Vec<Self> {
        match self.kind {
            CellKind::Struct if levels > 0 => self
                .children
                .iter()
                .flat_map(|child| child.collect_leaves(levels - 1, options))
                .map(|leaf| Self {
                    name: options.join_names(&self.name, &leaf.name),
                    nullable: leaf.nullable || self.nullable,
                    ..leaf
                })
                .collect(),
            CellKind::List(_) if options.through_lists => {
                let leaves_by_element: Vec<_> = self
                    .children
                    .iter()
                    .map(|element| element.collect_leaves(levels, options))
                    .collect();
                let prototypes = &leaves_by_element[0];
                let build_list = |leaf_index: usize| Self {
                    name: options.join_names(&self.name, &prototypes[leaf_index].name),
                    children: leaves_by_element
                        .iter()
                        .map(|leaves| leaves[leaf_index].clone().with_name(""))
                        .collect(),
                    ..self.clone()
                };
                (0..prototypes.len()).map(build_list).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Returns the field at `path` without its enclosing structs, but in its lists and maps.
    pub(crate) fn extract_field(&self, path: &[String]) -> Self {
        let Some((name, remaining_path)) = path.split_first() else {
            return self.clone();
        };
        let extract_from = |child: &Self, path| child.extract_field(path).with_name(&child.name);
        let children = match &self.kind {
            CellKind::Struct => {
                let mut field = self.get_child(name).extract_field(remaining_path);
                field.nullable |= self.nullable;
                return field;
            }
            CellKind::MapEntry => vec![
                self.children[0].clone(),
                extract_from(&self.children[1], remaining_path),
            ],
            CellKind::Leaf(_) | CellKind::List(_) | CellKind::Map => self
                .children
                .iter()
                .map(|element| extract_from(element, path))
                .collect(),
        };
        Self {
            children,
            ..self.clone()
        }
    }

    /// Moves the fields `member_names` of this struct into a new struct called `name`, at the
    /// position of the first.
    pub(crate) fn nest_fields(&mut self, name: &str, member_names: &[String]) {
        let members = member_names.iter().map(|name| self.get_child(name).clone());
        let new_struct = Self::new_struct(name, members.collect());
        let first_index = self.find_child_index(&member_names[0]);
        for (index, child) in mem::take(&mut self.children).into_iter().enumerate() {
            if index == first_index {
                self.children.push(new_struct.clone());
            } else if !member_names.contains(&child.name) {
                self.children.push(child);
            }
        }
    }

    /// Splits the name of every struct field at `separator`, and nests the fields in new structs.
    pub(crate) fn unflatten_fields(&mut self, separator: &str) {
        // Marks the new structs until the end, so that no field moves into an existing struct.
        const NEW_STRUCT_ID: Option<i32> = Some(-1);
        for child in &mut self.children {
            child.unflatten_fields(separator);
        }
        if self.kind != CellKind::Struct {
            return;
        }
        for child in mem::take(&mut self.children) {
            let mut parts: Vec<_> = child.name.split(separator).map(String::from).collect();
            if parts.iter().any(String::is_empty) {
                parts = vec![child.name.clone()];
            }
            let (leaf_name, struct_names) = parts.split_last().unwrap();
            let mut siblings = &mut self.children;
            for name in struct_names {
                let is_target = |cell: &Self| &cell.name == name && cell.field_id == NEW_STRUCT_ID;
                if !siblings.iter().any(is_target) {
                    siblings.push(Self {
                        field_id: NEW_STRUCT_ID,
                        ..Self::new_struct(name, Vec::new())
                    });
                }
                let index = siblings.iter().position(is_target).unwrap();
                siblings = &mut siblings[index].children;
            }
            siblings.push(child.with_name(leaf_name));
        }
        self.visit_with_state(&mut (), &|cell, ()| {
            if cell.field_id == NEW_STRUCT_ID {
                cell.field_id = None;
            }
        });
    }

    /// Returns a copy of this row for each child of the lists at `paths`, with that child instead of
    /// each list, and with its position in a new column `index_name`. The first copy has the null
    /// prototype elements. If the lengths differ, there are only two copies, and the second is invalid.
    pub(crate) fn explode_lists(
        &self,
        paths: &[FieldPath],
        drop_empty: bool,
        index_name: Option<&str>,
    ) -> Vec<Self> {
        let find_list =
            |path: &FieldPath| path.iter().fold(self, |cell, name| cell.get_child(name));
        let lists: Vec<_> = paths.iter().map(find_list).collect();
        let build_row = |child_index: usize| {
            let mut row = self.clone();
            for (path, list) in paths.iter().zip(&lists) {
                let mut element = list.children[child_index].clone().with_name(&list.name);
                if element.kind == CellKind::MapEntry {
                    element.kind = CellKind::Struct;
                }
                element.field_id = element.field_id.or(list.field_id);
                element.nullable |= !drop_empty;
                row.visit_path(path, &|cell| *cell = element.clone());
            }
            if let Some(name) = index_name {
                let mut index = Self::new_null(&Field::new(name, DataType::Int64, !drop_empty));
                index.value = child_index.checked_sub(1).map(|index| index.to_string());
                row.children.push(index);
            }
            row
        };
        let child_count = lists[0].children.len();
        if lists.iter().any(|list| list.children.len() != child_count) {
            let mut invalid_row = build_row(0);
            invalid_row.value = Some(VALUE_ERROR.into());
            return vec![build_row(0), invalid_row];
        }
        (0..child_count).map(build_row).collect()
    }

    /// Renames each struct field to the result of `compute_name`. A changed name that a sibling
    /// keeps, or that an earlier sibling gets, has the first free suffix `_2`, `_3` and so on.
    pub(crate) fn rename_with_suffixes(&mut self, compute_name: fn(&str) -> &str) {
        self.visit_with_state(&mut (), &|cell, ()| {
            if cell.kind != CellKind::Struct {
                return;
            }
            let mut used_names: Vec<_> = cell
                .children
                .iter()
                .map(|child| child.name.clone())
                .collect();
            used_names.retain(|name| compute_name(name) == name);
            for child in &mut cell.children {
                let stem = compute_name(&child.name).to_owned();
                if stem != child.name {
                    let suffixed_names = (2..).map(|number| format!("{stem}_{number}"));
                    let mut names = std::iter::once(stem.clone()).chain(suffixed_names);
                    child.name = names.find(|name| !used_names.contains(name)).unwrap();
                    used_names.push(child.name.clone());
                }
            }
        });
    }
}
