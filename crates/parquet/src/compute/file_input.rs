//! Selects the leaves of a file that are decoded for a request.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use nestwright_schema_ops::plan::{Projection, with_children};

use super::request::{NULLS_ONLY, iter_requested};
use crate::file::ParquetFile;
use crate::schema::{NodeKind, SchemaNode, find_leaf_ancestor};

/// The decoded part of a file.
pub(super) struct FileInput {
    pub columns: Vec<SchemaNode>,
    /// The fields of the file that `columns` have.
    pub projection: Projection,
    /// The indices of the leaves whose values are used.
    pub value_leaf_indices: Vec<usize>,
    /// The indices of the leaves of which only the levels are used.
    pub level_leaf_indices: Vec<usize>,
}

/// Builds the [`FileInput`] of any number of requests for one file.
pub(super) struct InputSelector<'a> {
    file: &'a ParquetFile,
    /// For a range of input leaves, the index of the one that is cheapest to decode.
    level_sources: HashMap<Range<u32>, usize>,
    /// Whether lists keep their layouts. Otherwise they become plain lists.
    keeps_list_layouts: bool,
    value_leaf_indices: Vec<usize>,
    level_leaf_indices: Vec<usize>,
}

impl<'a> InputSelector<'a> {
    pub(super) fn new(file: &'a ParquetFile) -> Self {
        Self {
            file,
            level_sources: HashMap::new(),
            keeps_list_layouts: false,
            value_leaf_indices: Vec::new(),
            level_leaf_indices: Vec::new(),
        }
    }

    /// Returns the input for `request`. `keeps_list_layouts` is needed if a list that is requested
    /// in part becomes the argument of a call, whose types are fixed.
    pub(super) fn select_input(
        &mut self,
        request: &Projection,
        keeps_list_layouts: bool,
    ) -> FileInput {
        self.keeps_list_layouts = keeps_list_layouts;
        let (columns, projection) = self.project_siblings(self.file.columns(), request, false);
        FileInput {
            columns,
            projection,
            value_leaf_indices: std::mem::take(&mut self.value_leaf_indices),
            level_leaf_indices: std::mem::take(&mut self.level_leaf_indices),
        }
    }

    /// Returns the parts of `nodes` that `request` needs, and their projection. `is_parent_map` is
    /// whether the only node is the entries of a map.
    fn project_siblings(
        &mut self,
        nodes: &[SchemaNode],
        request: &Projection,
        is_parent_map: bool,
    ) -> (Vec<SchemaNode>, Projection) {
        let (nodes, projections) = iter_requested(request, nodes)
            .filter_map(|(position, node, request)| {
                let (mut node, projection) = self.project_node(node, request)?;
                if is_parent_map && projection != Projection::All {
                    rename_key_and_value(&mut node, &projection);
                }
                Some((node, (position, projection)))
            })
            .unzip();
        (nodes, Projection::Children(projections))
    }

    /// Returns the part of `node` that `request` needs, and its projection. Returns `None` if only
    /// nulls are requested, and there are none.
    fn project_node(
        &mut self,
        node: &SchemaNode,
        request: &Projection,
    ) -> Option<(SchemaNode, Projection)> {
        if *request == Projection::All {
            let leaf_indices = node.input_leaves.clone().map(|index| index as usize);
            self.value_leaf_indices.extend(leaf_indices);
            return Some((node.clone(), Projection::All));
        }
        if *request == NULLS_ONLY {
            if node.definition_level == 0 {
                return None;
            }
            let leaf_index = self.choose_level_source(node);
            self.level_leaf_indices.push(leaf_index);
            // The values may be invalid for their logical type.
            return Some((project_to_leaf(node, leaf_index).to_physical(), NULLS_ONLY));
        }
        let is_map = matches!(node.kind, NodeKind::Map);
        let (children, projection) = self.project_siblings(&node.children, request, is_map);
        let keeps_layout = match &children[..] {
            [] => return None,
            [entries] if is_map => entries.children.len() == 2,
            _ => self.keeps_list_layouts,
        };
        Some((build_parent(node, children, keeps_layout), projection))
    }

    /// Returns the index of the leaf under `node` that is cheapest to decode.
    fn choose_level_source(&mut self, node: &SchemaNode) -> usize {
        let footer = self.file.footer();
        let level_source = self.level_sources.entry(node.input_leaves.clone());
        *level_source.or_insert_with(|| {
            let leaf_indices = node.input_leaves.clone().map(|index| index as usize);
            leaf_indices
                .min_by_key(|&index| footer.get_column_totals(index).uncompressed_size)
                .expect("every field of a file has a leaf")
        })
    }
}

/// Returns `node` with only the path to the input leaf `leaf_index` under it.
fn project_to_leaf(node: &SchemaNode, leaf_index: usize) -> SchemaNode {
    let Some(child) = find_leaf_ancestor(&node.children, leaf_index) else {
        let field = Field::new(
            node.field.name(),
            node.field.data_type().clone(),
            node.is_optional,
        );
        return SchemaNode {
            field: Arc::new(field),
            ..node.clone()
        };
    };
    build_parent(node, vec![project_to_leaf(child, leaf_index)], false)
}

/// Returns the struct, list or map `node` with `children` and without metadata. Unless
/// `keeps_layout`, a list or a map becomes a plain list.
fn build_parent(node: &SchemaNode, children: Vec<SchemaNode>, keeps_layout: bool) -> SchemaNode {
    let child_fields = children.iter().map(|child| child.field.clone());
    let (data_type, kind) = match node.kind {
        NodeKind::Map | NodeKind::List { .. } if keeps_layout => (
            with_children(node.field.data_type(), child_fields),
            node.kind.clone(),
        ),
        NodeKind::Map | NodeKind::List { .. } => (
            DataType::List(children[0].field.clone()),
            NodeKind::new_list(),
        ),
        _ => (DataType::Struct(child_fields.collect()), NodeKind::STRUCT),
    };
    SchemaNode {
        field: Arc::new(Field::new(node.field.name(), data_type, node.is_optional)),
        kind,
        ..node.with_children(children)
    }
}

/// If `projection` of the `entries` of a map has one child, so that the map becomes a list, names
/// that child as errors do, and gives it its stored repetition.
fn rename_key_and_value(entries: &mut SchemaNode, projection: &Projection) {
    if let [child] = &mut entries.children[..] {
        let has_key = projection.get_child(0).is_some();
        let field = Field::clone(&child.field)
            .with_name(if has_key { "key" } else { "value" })
            .with_nullable(child.is_optional);
        child.field = Arc::new(field);
        let data_type = DataType::Struct([child.field.clone()].into());
        entries.set_data_type(data_type);
    }
}
