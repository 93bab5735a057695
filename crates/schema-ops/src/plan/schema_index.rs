//! The input schema as a tree whose fields are numbered depth first.

use std::collections::HashSet;
use std::iter::successors;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::opaque::{find_geometry_columns, find_spark_schema_with_opaque_types};
use crate::name::quote_name;
use crate::text::spark::{SparkField, SparkTypeKind};
use crate::types::Shape;

/// Identifies a field of a [`SchemaIndex`]: the row, a struct field, a list's element, or a map's
/// entries, key or value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldIndex(u32);

impl FieldIndex {
    /// The row, which is a struct of the columns and is never null.
    pub const ROW: Self = Self(0);

    /// Returns the index in depth-first order, which is less than [`SchemaIndex::field_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
struct FieldEntry {
    field: FieldRef,
    parent: FieldIndex,
    /// The index of the field among its siblings.
    position: u32,
    /// The index that follows the field's last descendant.
    subtree_end: u32,
    /// Whether the field is a leaf even if its type is nested.
    is_opaque: bool,
}

/// A schema whose fields at every depth are numbered depth first. It is cheap to clone.
///
/// Methods that take a [`FieldIndex`] panic if it is not less than [`Self::field_count`].
#[derive(Clone, Debug)]
pub struct SchemaIndex {
    schema: SchemaRef,
    entries: Arc<[FieldEntry]>,
}

impl SchemaIndex {
    /// Numbers the fields of `schema`, which the caller has checked against
    /// [`MAX_DEPTH`](super::MAX_DEPTH).
    pub fn new(schema: SchemaRef) -> Self {
        let mut entries = vec![FieldEntry {
            field: build_row_field(&schema),
            parent: FieldIndex::ROW,
            position: 0,
            subtree_end: 0,
            is_opaque: false,
        }];
        append_descendants(
            &mut entries,
            find_spark_schema_with_opaque_types(&schema).as_ref(),
            &find_geometry_columns(&schema),
        );
        Self {
            schema,
            entries: entries.into(),
        }
    }

    /// Returns the same numbering for `schema`, which differs from the indexed schema only in the
    /// types of its leaves.
    pub(super) fn with_schema(&self, schema: SchemaRef) -> Self {
        let mut entries = self.entries.to_vec();
        entries[0].field = build_row_field(&schema);
        for index in 1..entries.len() {
            let parent_field = &entries[entries[index].parent.index()].field;
            let position = entries[index].position as usize;
            entries[index].field = Shape::from_field(parent_field).children()[position].clone();
            entries[index].is_opaque = matches!(self.shape(FieldIndex(index as u32)), Shape::Leaf);
        }
        Self {
            schema,
            entries: entries.into(),
        }
    }

    /// Returns whether the field `index` has a GeoArrow extension type, or is a column that the
    /// GeoParquet metadata lists.
    pub(crate) fn is_geometry(&self, index: FieldIndex) -> bool {
        let field = self.field(index);
        let extension_name = field.extension_type_name();
        extension_name.is_some_and(|name| name.starts_with("geoarrow."))
            || (self.parent(index) == FieldIndex::ROW
                && find_geometry_columns(&self.schema).contains(field.name()))
    }

    /// Returns the indexed schema.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns the number of fields at every depth, including the row.
    pub fn field_count(&self) -> usize {
        self.entries.len()
    }

    /// Returns the index of every field, in depth-first order.
    pub fn iter_indices(&self) -> impl Iterator<Item = FieldIndex> + use<> {
        (0..self.entries.len() as u32).map(FieldIndex)
    }

    /// Returns the field at `index`.
    pub fn field(&self, index: FieldIndex) -> &FieldRef {
        &self.entries[index.index()].field
    }

    /// Returns the shape of the field `index`. Unlike [`Shape::from_field`], this also returns a
    /// leaf for the fields that the schema's metadata makes opaque: Spark's user-defined types and
    /// variants, and GeoParquet's geometries.
    pub fn shape(&self, index: FieldIndex) -> Shape<'_> {
        if self.entries[index.index()].is_opaque {
            Shape::Leaf
        } else {
            Shape::from_field(self.field(index))
        }
    }

    /// Returns the parent of the field `index`. The row is its own parent.
    pub fn parent(&self, index: FieldIndex) -> FieldIndex {
        self.entries[index.index()].parent
    }

    /// Returns the position of the field `index` among its siblings.
    pub fn position(&self, index: FieldIndex) -> usize {
        self.entries[index.index()].position as usize
    }

    /// Returns the direct children of the field `index`, in order.
    pub fn children(&self, index: FieldIndex) -> impl Iterator<Item = FieldIndex> + '_ {
        let subtree_end = self.entries[index.index()].subtree_end;
        let to_child = move |next: u32| (next < subtree_end).then_some(FieldIndex(next));
        successors(to_child(index.0 + 1), move |child| {
            to_child(self.entries[child.index()].subtree_end)
        })
    }

    /// Returns whether the field `index` is `ancestor` or is inside it.
    pub fn contains(&self, ancestor: FieldIndex, index: FieldIndex) -> bool {
        (ancestor.0..self.entries[ancestor.index()].subtree_end).contains(&index.0)
    }

    /// Returns the field that is reached from the row by taking the child at each of `positions`.
    pub fn find_descendant(&self, positions: &[usize]) -> Option<FieldIndex> {
        positions
            .iter()
            .try_fold(FieldIndex::ROW, |parent, &position| {
                self.children(parent).nth(position)
            })
    }

    /// Returns the argument of [`Self::find_descendant`] for the field `index`.
    pub fn list_positions(&self, index: FieldIndex) -> Vec<usize> {
        let mut positions: Vec<_> = self
            .iter_between(FieldIndex::ROW, index)
            .map(|index| self.position(index))
            .collect();
        positions.reverse();
        positions
    }

    /// Returns `index` and its ancestors, innermost first, up to but excluding `ancestor`.
    pub fn iter_between(
        &self,
        ancestor: FieldIndex,
        index: FieldIndex,
    ) -> impl Iterator<Item = FieldIndex> + '_ {
        successors(Some(index), |&index| Some(self.parent(index)))
            .take_while(move |&index| index > ancestor)
    }

    /// Returns whether the field `index` can be null where `ancestor` is not.
    pub fn is_nullable_between(&self, ancestor: FieldIndex, index: FieldIndex) -> bool {
        self.iter_between(ancestor, index)
            .any(|index| self.field(index).is_nullable())
    }

    /// Returns the path of the field `index` as users write it. A list's element adds no segment,
    /// and the children of a map are `key` and `value`.
    pub fn format_path(&self, index: FieldIndex) -> String {
        let mut segments: Vec<_> = self
            .iter_between(FieldIndex::ROW, index)
            .filter_map(|index| self.get_path_segment(index))
            .map(quote_name)
            .collect();
        segments.reverse();
        segments.join(".")
    }

    fn get_path_segment(&self, index: FieldIndex) -> Option<&str> {
        let parent = self.parent(index);
        if matches!(self.shape(parent), Shape::List(_)) {
            return None;
        }
        Some(match (self.is_map_entries(parent), self.position(index)) {
            (true, 0) => "key",
            (true, _) => "value",
            (false, _) => self.field(index).name(),
        })
    }

    /// Returns whether the field `index` is the struct of key and value of a map.
    pub(super) fn is_map_entries(&self, index: FieldIndex) -> bool {
        let parent_type = self.field(self.parent(index)).data_type();
        matches!(parent_type, DataType::Map(..))
    }
}

/// Returns the row of `schema`: a required, unnamed struct of its columns.
pub(super) fn build_row_field(schema: &Schema) -> FieldRef {
    Arc::new(Field::new_struct("", schema.fields().clone(), false))
}

/// Appends the descendants of the last of `entries`. `spark_field` describes that entry, and
/// `geometry_columns` names the top-level columns that are opaque.
fn append_descendants(
    entries: &mut Vec<FieldEntry>,
    spark_field: Option<&SparkField>,
    geometry_columns: &HashSet<String>,
) {
    let parent = FieldIndex(entries.len() as u32 - 1);
    if !entries[parent.index()].is_opaque {
        let parent_field = entries[parent.index()].field.clone();
        for (position, child) in Shape::from_field(&parent_field)
            .children()
            .iter()
            .enumerate()
        {
            let spark_child = spark_field.and_then(|field| field.children.get(position));
            let is_spark_leaf = spark_child.is_some_and(|field| {
                matches!(
                    field.kind,
                    SparkTypeKind::Named { .. } | SparkTypeKind::Udt { .. }
                )
            });
            let is_geometry = parent == FieldIndex::ROW && geometry_columns.contains(child.name());
            entries.push(FieldEntry {
                field: child.clone(),
                parent,
                position: position as u32,
                subtree_end: 0,
                is_opaque: is_spark_leaf || is_geometry,
            });
            append_descendants(entries, spark_child, geometry_columns);
        }
    }
    entries[parent.index()].subtree_end = entries.len() as u32;
}

impl SparkField {
    /// Returns the description of each field of `inputs`, in the order of [`FieldIndex::index`].
    /// `self` must describe the row of the same schema.
    pub(crate) fn list_by_field_index(&self, inputs: &SchemaIndex) -> Vec<&Self> {
        let mut descriptions = Vec::with_capacity(inputs.field_count());
        self.collect_subtree(FieldIndex::ROW, inputs, &mut descriptions);
        descriptions
    }

    fn collect_subtree<'a>(
        &'a self,
        index: FieldIndex,
        inputs: &SchemaIndex,
        descriptions: &mut Vec<&'a Self>,
    ) {
        descriptions.push(self);
        for (child_index, child) in inputs.children(index).zip(&self.children) {
            child.collect_subtree(child_index, inputs, descriptions);
        }
    }
}
