//! The schema of the batches between two projected stages.

use std::collections::HashMap;

use arrow_schema::SchemaRef;
use nestwright_schema_ops::plan::{FieldIndex, Projection, SchemaIndex};

/// The input of a projected stage, and its relation to the input of the original stage.
///
/// It has at least the requested fields. A field of which only the nulls are requested may have any
/// type, and a map without its key or its value is a list, which has the same levels.
pub(super) struct StageInput {
    pub index: SchemaIndex,
    /// The fields of the original input that `index` has.
    pub projection: Projection,
    /// The child of a field of `index` that has a given position in the original input.
    children: HashMap<(FieldIndex, usize), FieldIndex>,
}

impl StageInput {
    /// Indexes `schema`, which has the fields `projection` of the original input.
    pub(super) fn new(schema: SchemaRef, projection: Projection) -> Self {
        let index = SchemaIndex::new(schema);
        let mut children = HashMap::new();
        let mut pending = vec![(FieldIndex::ROW, &projection)];
        while let Some((parent, projection)) = pending.pop() {
            let mut add_child = |position, child, projection| {
                children.insert((parent, position), child);
                pending.push((child, projection));
            };
            match projection {
                Projection::All => {
                    for (position, child) in index.children(parent).enumerate() {
                        add_child(position, child, projection);
                    }
                }
                Projection::Children(selected) => {
                    for ((&position, projection), child) in
                        selected.iter().zip(index.children(parent))
                    {
                        add_child(position, child, projection);
                    }
                }
            }
        }
        Self {
            index,
            projection,
            children,
        }
    }

    /// Returns the child of `parent` that has `position` in the original input, if it is present.
    pub(super) fn find_child(&self, parent: FieldIndex, position: usize) -> Option<FieldIndex> {
        self.children.get(&(parent, position)).copied()
    }

    /// Returns the field that corresponds to the field `index` of the `original` input, if any.
    pub(super) fn find_field(
        &self,
        original: &SchemaIndex,
        index: FieldIndex,
    ) -> Option<FieldIndex> {
        let mut positions = original.list_positions(index).into_iter();
        positions.try_fold(FieldIndex::ROW, |parent, position| {
            self.find_child(parent, position)
        })
    }

    /// Returns the result of [`Self::find_field`] for `index`, or for its innermost ancestor that
    /// is present. A field that is never null is not decoded for its nulls.
    pub(super) fn resolve_field(&self, original: &SchemaIndex, index: FieldIndex) -> FieldIndex {
        let mut ancestors = original.iter_between(FieldIndex::ROW, index);
        let field = ancestors.find_map(|ancestor| self.find_field(original, ancestor));
        field.unwrap_or(FieldIndex::ROW)
    }
}
