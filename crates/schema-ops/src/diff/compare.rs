//! Matches the fields of two schemas and compares each pair.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use arrow_schema::{DataType, Schema};

use super::change::{Change, ChangeKind};
use crate::plan::{FieldIndex, SchemaIndex, Shape};
use crate::text::FIELD_ID_KEY;
use crate::text::spark::{SparkField, SparkTypeKind};

/// Returns the changes from `old_schema` to `new_schema`, in the order of `Diff::changes`.
pub(super) fn list_changes(old_schema: &Schema, new_schema: &Schema) -> Vec<Change> {
    let old_spark_root = SparkField::from_schema(old_schema);
    let new_spark_root = SparkField::from_schema(new_schema);
    let mut comparison = SchemaComparison {
        old: &ComparedSchema::new(old_schema, &old_spark_root),
        new: &ComparedSchema::new(new_schema, &new_spark_root),
        changes: Vec::new(),
    };
    comparison.compare_structs(FieldIndex::ROW, FieldIndex::ROW);
    comparison.changes
}

/// One of the two schemas, with lookup tables for its fields.
struct ComparedSchema<'a> {
    fields: SchemaIndex,
    /// The Spark type of each field, by field index.
    spark_fields: Vec<&'a SparkField>,
    /// The struct field that has each field id, or `None` if several fields have it.
    index_by_field_id: HashMap<i32, Option<FieldIndex>>,
}

impl<'a> ComparedSchema<'a> {
    fn new(schema: &Schema, spark_root: &'a SparkField) -> Self {
        let fields = SchemaIndex::new(Arc::new(schema.clone()));
        let spark_fields = spark_root.list_by_field_index(&fields);
        let mut schema = Self {
            fields,
            spark_fields,
            index_by_field_id: HashMap::new(),
        };
        let mut stack = vec![FieldIndex::ROW];
        while let Some(index) = stack.pop() {
            stack.extend(schema.fields.children(index));
            if let Some(field_id) = schema.get_field_id(index)
                && schema.is_struct_field(index)
            {
                let entry = schema.index_by_field_id.entry(field_id);
                entry
                    .and_modify(|unique_index| *unique_index = None)
                    .or_insert(Some(index));
            }
        }
        schema
    }

    fn get_name(&self, index: FieldIndex) -> &str {
        self.fields.field(index).name()
    }

    fn get_field_id(&self, index: FieldIndex) -> Option<i32> {
        self.fields
            .field(index)
            .metadata()
            .get(FIELD_ID_KEY)?
            .parse()
            .ok()
    }

    fn is_list_element(&self, index: FieldIndex) -> bool {
        matches!(self.fields.shape(self.fields.parent(index)), Shape::List(_))
    }

    fn is_map(&self, index: FieldIndex) -> bool {
        matches!(self.fields.field(index).data_type(), DataType::Map(..))
    }

    /// Returns whether `index` is a field of a struct, and not a list element, map key or map value.
    fn is_struct_field(&self, index: FieldIndex) -> bool {
        !self.is_list_element(index) && !self.is_map(self.fields.parent(self.fields.parent(index)))
    }

    /// Returns the field of `other` with the field id of `index`, if that id is unique in both.
    fn match_by_field_id(&self, index: FieldIndex, other: &Self) -> Option<FieldIndex> {
        let field_id = self.get_field_id(index)?;
        if self.index_by_field_id.get(&field_id) != Some(&Some(index)) {
            return None;
        }
        *other.index_by_field_id.get(&field_id)?
    }

    /// Returns the path of `index`, followed by `[]` for each list that it is directly an element of.
    fn format_path(&self, index: FieldIndex) -> String {
        let ancestors = self.fields.iter_between(FieldIndex::ROW, index);
        let list_depth = ancestors
            .take_while(|&index| self.is_list_element(index))
            .count();
        self.fields.format_path(index) + &"[]".repeat(list_depth)
    }

    /// Returns the DDL type of `index`, with its extension type or fixed list size if DDL omits it.
    fn format_type(&self, index: FieldIndex) -> String {
        let field = self.fields.field(index);
        let spark_field = self.spark_fields[index.index()];
        let type_name = spark_field.format_type();
        match (field.extension_type_name(), field.data_type()) {
            (Some(extension), _) if !matches!(spark_field.kind, SparkTypeKind::Named { .. }) => {
                format!("{type_name} as {extension}")
            }
            (_, DataType::FixedSizeList(_, size)) => format!("{type_name} of {size}"),
            _ => type_name,
        }
    }

    fn get_list_kind(&self, index: FieldIndex) -> ListKind {
        match self.fields.field(index).data_type() {
            DataType::FixedSizeList(_, size) => ListKind::FixedSize(*size),
            DataType::Map(..) => ListKind::Map,
            _ => ListKind::VariableSize,
        }
    }
}

/// The elements of two lists are compared only if the lists are of the same kind.
#[derive(PartialEq, Eq)]
enum ListKind {
    VariableSize,
    FixedSize(i32),
    Map,
}

/// Collects the changes between two schemas.
struct SchemaComparison<'a> {
    old: &'a ComparedSchema<'a>,
    new: &'a ComparedSchema<'a>,
    changes: Vec<Change>,
}

impl SchemaComparison<'_> {
    fn add_change(&mut self, new_index: FieldIndex, kind: ChangeKind) {
        self.changes.push(Change {
            path: self.new.format_path(new_index),
            kind,
        });
    }

    /// Matches the children of two structs by field id, or otherwise by name, and compares them.
    fn compare_structs(&mut self, old_struct: FieldIndex, new_struct: FieldIndex) {
        let old = self.old;
        let new = self.new;
        let mut unmatched_by_name: HashMap<&str, VecDeque<FieldIndex>> = HashMap::new();
        for old_index in old.fields.children(old_struct) {
            if old.match_by_field_id(old_index, new).is_none() {
                unmatched_by_name
                    .entry(old.get_name(old_index))
                    .or_default()
                    .push_back(old_index);
            }
        }
        let mut matches = Vec::new();
        for new_index in new.fields.children(new_struct) {
            let match_by_name = || {
                unmatched_by_name
                    .get_mut(new.get_name(new_index))?
                    .pop_front()
            };
            matches.push(new.match_by_field_id(new_index, old).or_else(match_by_name));
        }

        let mut removed_indices: Vec<_> = unmatched_by_name.into_values().flatten().collect();
        removed_indices.sort_unstable();
        for old_index in removed_indices {
            let kind = ChangeKind::Removed {
                r#type: old.format_type(old_index),
            };
            self.changes.push(Change {
                path: old.format_path(old_index),
                kind,
            });
        }

        let has_same_parent = |old_index: &FieldIndex| old.fields.parent(*old_index) == old_struct;
        let unmoved_indices = find_longest_increasing_subsequence(
            matches.iter().flatten().copied().filter(has_same_parent),
        );
        for (old_index, new_index) in matches.into_iter().zip(new.fields.children(new_struct)) {
            let Some(old_index) = old_index else {
                self.add_change(
                    new_index,
                    ChangeKind::Added {
                        r#type: new.format_type(new_index),
                    },
                );
                self.compare_moved_descendants(new_index);
                continue;
            };
            if !has_same_parent(&old_index) || old.get_name(old_index) != new.get_name(new_index) {
                self.add_change(
                    new_index,
                    ChangeKind::Renamed {
                        from: old.format_path(old_index),
                    },
                );
            }
            if has_same_parent(&old_index) && !unmoved_indices.contains(&old_index) {
                let from = old.fields.position(old_index) + 1;
                let to = new.fields.position(new_index) + 1;
                self.add_change(new_index, ChangeKind::Moved { from, to });
            }
            self.compare_fields(old_index, new_index);
        }
    }

    /// Compares the descendants of the unmatched field `new_parent` that match an old field by id.
    fn compare_moved_descendants(&mut self, new_parent: FieldIndex) {
        for new_index in self.new.fields.children(new_parent) {
            match self.new.match_by_field_id(new_index, self.old) {
                Some(old_index) => {
                    self.add_change(
                        new_index,
                        ChangeKind::Renamed {
                            from: self.old.format_path(old_index),
                        },
                    );
                    self.compare_fields(old_index, new_index);
                }
                None => self.compare_moved_descendants(new_index),
            }
        }
    }

    /// Compares the nullability, field id, type and children of two matched fields.
    fn compare_fields(&mut self, old_index: FieldIndex, new_index: FieldIndex) {
        let old = self.old;
        let new = self.new;
        let nullable = new.fields.field(new_index).is_nullable();
        if old.fields.field(old_index).is_nullable() != nullable {
            self.add_change(new_index, ChangeKind::Nullability { nullable });
        }
        if let Some(from) = old.get_field_id(old_index)
            && let Some(to) = new.get_field_id(new_index)
            && from != to
        {
            self.add_change(new_index, ChangeKind::FieldId { from, to });
        }
        let matches_children_by_position =
            match (old.fields.shape(old_index), new.fields.shape(new_index)) {
                (Shape::List(_), Shape::List(_)) => {
                    old.get_list_kind(old_index) == new.get_list_kind(new_index)
                }
                (Shape::Struct(_), Shape::Struct(_))
                    if new.is_map(new.fields.parent(new_index)) =>
                {
                    true
                }
                (Shape::Struct(_), Shape::Struct(_)) => {
                    return self.compare_structs(old_index, new_index);
                }
                _ => false,
            };
        if matches_children_by_position {
            for (old_child, new_child) in old
                .fields
                .children(old_index)
                .zip(new.fields.children(new_index))
            {
                self.compare_fields(old_child, new_child);
            }
            return;
        }
        let from = old.format_type(old_index);
        let to = new.format_type(new_index);
        if from != to {
            self.add_change(new_index, ChangeKind::Retyped { from, to });
            self.compare_moved_descendants(new_index);
        }
    }
}

/// Returns a longest increasing subsequence of `indices`. These fields do not need to move.
fn find_longest_increasing_subsequence(
    indices: impl Iterator<Item = FieldIndex>,
) -> HashSet<FieldIndex> {
    // `tails[n]` is the smallest index that ends an increasing subsequence of length n + 1.
    let mut tails = Vec::new();
    let mut predecessors = HashMap::new();
    for index in indices {
        let length = tails.partition_point(|&tail| tail < index);
        if let Some(&predecessor) = tails[..length].last() {
            predecessors.insert(index, predecessor);
        }
        match tails.get_mut(length) {
            Some(tail) => *tail = index,
            None => tails.push(index),
        }
    }
    std::iter::successors(tails.last().copied(), |index| {
        predecessors.get(index).copied()
    })
    .collect()
}
