//! Chooses the operation of each output leaf.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Expr, Node, Projection, Shape, Stage};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr};

use super::hooks::plan_direct_call;
use crate::codec::PageCodec;
use crate::column::{ColumnType, LevelTransform};
use crate::compute::{ArrowPipeline, NULLS_ONLY, PlanProjector, add_request};
use crate::decode::LeafDescriptor;
use crate::direct_call::{DirectCall, ResultLeaf};
use crate::error::Result;
use crate::explode::LeafRewriter;
use crate::file::ParquetFile;
use crate::generate::{IntegerGenerator, IntegerSource};
use crate::levels::{LevelMap, LevelNode};
use crate::schema::{
    self, Leaf, NodeKind, ReshapedSchema, SchemaNode, TYPE_ORDER, find_call_group,
};
use crate::types::Dialect;
use crate::widen::DictionaryWidener;
use crate::writer::{ChunkBuilder, ColumnOperation, Encode, PageCopy, RewriteEntries};

/// What the operations of a rewrite are chosen from.
pub(crate) struct OperationContext<'a> {
    pub file: &'a ParquetFile,
    pub plan: &'a Plan,
    /// The result of `plan` for the schema of `file`.
    pub reshaped: &'a ReshapedSchema,
    /// The description of each input leaf. It is needed if the rows change or the plan has calls.
    pub input_columns: &'a [Arc<LeafDescriptor>],
    /// See [`ArrowPipeline::for_output`].
    pub dictionary_leaves: &'a [usize],
    /// Whether the output has other row groups than the input, so that pages cannot be copied.
    pub changes_rows: bool,
    /// The requested codec.
    pub compression: Option<PageCodec>,
}

/// Returns the operation of each output leaf. `projector` is for the file and the plan of `context`.
pub(crate) fn choose_operations(
    context: &OperationContext,
    projector: &mut PlanProjector,
) -> Result<Vec<ColumnOperation>> {
    let OperationContext { file, plan, .. } = context;
    let mut builder = OperationBuilder {
        context,
        projector,
        output_dialect: file.dialect().for_output(plan.output().metadata()),
        output_descriptor: None,
        output_path: Vec::new(),
        positions: Vec::new(),
        level_nodes: Vec::new(),
        level_maps: HashSet::new(),
        call_groups: BTreeMap::new(),
        operations: Vec::new(),
    };
    let plan_nodes = match plan.stages().last() {
        Some(Stage::Reshape(reshape)) => &reshape.columns[..],
        _ => &[],
    };
    builder.visit_fields(&context.reshaped.columns, plan_nodes)?;
    for (call_index, leaves) in std::mem::take(&mut builder.call_groups) {
        let chunk_builder = builder.plan_direct_call(call_index, &leaves)?;
        builder.set_encode_operation(&leaves, chunk_builder)?;
    }
    for operation in &builder.operations {
        operation.check_codecs(file)?;
    }
    Ok(builder.operations)
}

/// The output leaves that one job encodes.
struct EncodedLeaves<'a> {
    /// The request for the leaves in the output of the plan.
    request: Projection,
    /// The index of each among the output leaves, in order.
    column_indices: Vec<usize>,
    /// Each of the leaves that was visited on its own, with its level nodes.
    nodes: Vec<(&'a SchemaNode, Vec<LevelNode>)>,
}

impl Default for EncodedLeaves<'_> {
    fn default() -> Self {
        Self {
            request: NULLS_ONLY,
            column_indices: Vec::new(),
            nodes: Vec::new(),
        }
    }
}

/// Visits the output fields depth first, and appends an operation for each leaf.
struct OperationBuilder<'a, 'p> {
    context: &'a OperationContext<'a>,
    projector: &'a mut PlanProjector<'p>,
    output_dialect: Dialect,
    /// It is built on demand, because a plain copy of a wide file does not need it.
    output_descriptor: Option<SchemaDescPtr>,
    /// The fields from the top-level column to the current one, and their indices among siblings.
    output_path: Vec<&'a SchemaNode>,
    positions: Vec<usize>,
    level_nodes: Vec<LevelNode>,
    /// Interns the level maps, of which a wide file has only a few distinct ones.
    level_maps: HashSet<Arc<LevelMap>>,
    /// The leaves so far that depend on each group of calls, by the index of its last call.
    call_groups: BTreeMap<u32, EncodedLeaves<'a>>,
    operations: Vec<ColumnOperation>,
}

impl<'a> OperationBuilder<'a, '_> {
    /// Visits the sibling `fields`. `plan_nodes` are their nodes in the last stage of the plan, and
    /// empty if that stage does not rebuild their parent.
    fn visit_fields(&mut self, fields: &'a [SchemaNode], plan_nodes: &[Node]) -> Result<()> {
        for (position, field) in fields.iter().enumerate() {
            let level_node_count = self.level_nodes.len();
            self.output_path.push(field);
            self.positions.push(position);
            self.level_nodes.extend(field.level_nodes());
            self.visit_field(field, plan_nodes.get(position))?;
            self.output_path.pop();
            self.positions.pop();
            self.level_nodes.truncate(level_node_count);
        }
        Ok(())
    }

    fn visit_field(&mut self, field: &'a SchemaNode, plan_node: Option<&Node>) -> Result<()> {
        if let NodeKind::Leaf(leaf) = &field.kind {
            return match leaf.input_index {
                Some(input_leaf_index) => self.add_unchanged_leaf(field, input_leaf_index),
                None => self.add_computed_field(field, plan_node),
            };
        }
        let is_expression = plan_node
            .is_some_and(|node| matches!(node.expr, Expr::Const { .. } | Expr::Call { .. }));
        // A new field may be nested in Parquet although it is not in Arrow, such as a dictionary.
        if is_expression || matches!(Shape::from_data_type(field.field.data_type()), Shape::Leaf) {
            return self.add_computed_field(field, plan_node);
        }
        self.visit_fields(&field.children, plan_node.map_or(&[], Node::children))
    }

    /// Adds the operation of the current `leaf`, which has the values of an input leaf.
    fn add_unchanged_leaf(&mut self, leaf: &SchemaNode, input_leaf_index: usize) -> Result<()> {
        let context = self.context;
        let level_map = LevelMap::new(&self.level_nodes);
        let mut null_check = None;
        if level_map.forbids_nulls_from(0) {
            let mut request = NULLS_ONLY;
            add_request(&mut request, &self.positions, &Projection::All);
            null_check = Some(Box::new(self.build_pipeline(&request)?));
        }
        let operation = if context.changes_rows {
            let min_kept_level = self
                .find_min_kept_level(leaf, input_leaf_index)
                .filter(|&level| !level_map.forbids_nulls_from(level));
            let rewriter = LeafRewriter {
                min_kept_level,
                input_leaf_index,
                input_column: context.input_columns[input_leaf_index].clone(),
                column_type: ColumnType::new(leaf, self.get_descriptor(self.operations.len())?),
                level_transform: LevelTransform {
                    definition_levels: level_map,
                    removed_list_count: leaf.exploded_by.len() as u32,
                },
                exploded_by: leaf.exploded_by.clone(),
            };
            ColumnOperation::RewriteEntries(Box::new(RewriteEntries {
                rewriter,
                compression: context.compression,
                null_check,
            }))
        } else {
            let lists = self
                .output_path
                .iter()
                .filter(|field| field.is_list_or_map());
            ColumnOperation::CopyPages(PageCopy {
                input_leaf_index,
                max_repetition_level: lists.count() as u8,
                level_map: self.intern_level_map(level_map),
                compression: context.compression,
                null_check,
            })
        };
        self.operations.push(operation);
        Ok(())
    }

    /// Returns [`LeafRewriter::min_kept_level`] for `leaf`, which has the values of the input leaf
    /// `input_leaf_index`.
    fn find_min_kept_level(&self, leaf: &SchemaNode, input_leaf_index: usize) -> Option<u8> {
        let NodeKind::Leaf(Leaf { column_order, .. }) = &leaf.kind else {
            return None;
        };
        let explodes = &self.context.reshaped.explodes;
        let is_inside_all_lists = !explodes.is_empty() && leaf.exploded_by.len() == explodes.len();
        if !is_inside_all_lists || column_order.as_deref() != Some(TYPE_ORDER) {
            return None;
        }
        let mut explodes = explodes.iter().enumerate();
        explodes.try_fold(0, |min_level, (explode_index, explode)| {
            // A copy of an outer list has the same input leaves.
            let list = explode.lists.iter().find(|list| {
                list.exploded_by.len() == explode_index
                    && list.input_leaves.contains(&(input_leaf_index as u32))
            })?;
            Some(if explode.drop_empty {
                list.definition_level + 1
            } else {
                min_level
            })
        })
    }

    /// Adds the leaves of the current `field`, which has new values. If they depend on a call, their
    /// job is planned after all leaves of that call are known.
    fn add_computed_field(
        &mut self,
        field: &'a SchemaNode,
        plan_node: Option<&Node>,
    ) -> Result<()> {
        let calls = &self.context.reshaped.calls;
        let mut own_leaves = EncodedLeaves::default();
        let leaves = match field.call_index {
            Some(index) => self
                .call_groups
                .entry(find_call_group(calls, index))
                .or_default(),
            None => &mut own_leaves,
        };
        add_request(&mut leaves.request, &self.positions, &Projection::All);
        leaves.nodes.push((field, self.level_nodes.clone()));
        for _ in 0..schema::count_leaves(std::slice::from_ref(field)) {
            leaves.column_indices.push(self.operations.len());
            let job_column_index = leaves.column_indices[0];
            self.operations
                .push(ColumnOperation::EncodedEarlier { job_column_index });
        }
        if field.call_index.is_none() {
            let chunk_builder = self.plan_leaf_builder(field, plan_node)?;
            self.set_encode_operation(&own_leaves, chunk_builder)?;
        }
        Ok(())
    }

    /// Returns the builder of the current `field`, which is the last leaf so far, if it has row
    /// numbers or list positions, or if `plan_node` widens an input leaf.
    fn plan_leaf_builder(
        &mut self,
        field: &SchemaNode,
        plan_node: Option<&Node>,
    ) -> Result<Option<Box<dyn ChunkBuilder>>> {
        let context = self.context;
        if let [position] = self.positions[..]
            && let Some(source) = IntegerSource::find_in_plan(context.plan, position)
        {
            let descriptor = self.get_descriptor(self.operations.len() - 1)?;
            return Ok(Some(Box::new(IntegerGenerator {
                source,
                column_type: ColumnType::new(field, descriptor),
                compression: context.compression,
            })));
        }
        let conversion = plan_node.and_then(DictionaryWidener::find_conversion);
        let (Some(convert_values), Some(_)) = (conversion, context.plan.as_reshape()) else {
            return Ok(None);
        };
        let widener = DictionaryWidener::new(
            context.file,
            field.input_leaves.start as usize,
            convert_values,
            LevelMap::new(&self.level_nodes),
            ColumnType::new(field, self.get_descriptor(self.operations.len() - 1)?),
            context.compression,
        );
        Ok(widener.map(|widener| Box::new(widener) as _))
    }

    /// Gives the first of `leaves` the operation that encodes them all.
    fn set_encode_operation(
        &mut self,
        leaves: &EncodedLeaves,
        chunk_builder: Option<Box<dyn ChunkBuilder>>,
    ) -> Result<()> {
        let pipeline = self.build_pipeline(&leaves.request)?;
        let output_columns = &self.context.reshaped.columns;
        let encode = Encode {
            is_leaf_stored: pipeline.flag_requested_leaves(&leaves.request, output_columns),
            pipeline,
            column_indices: leaves.column_indices.clone(),
            chunk_builder,
            output_dialect: self.output_dialect.clone(),
            compression: self.context.compression,
        };
        self.operations[leaves.column_indices[0]] = ColumnOperation::Encode(Box::new(encode));
        Ok(())
    }

    /// Returns the builder of the `leaves` of the call `call_index`, if it is a [`DirectCall`] and
    /// its function has one.
    fn plan_direct_call(
        &mut self,
        call_index: u32,
        leaves: &EncodedLeaves<'a>,
    ) -> Result<Option<Box<dyn ChunkBuilder>>> {
        let context = self.context;
        let resolved_call = &context.reshaped.calls[call_index as usize];
        let argument = std::slice::from_ref(&resolved_call.argument);
        let input_indices = schema::map_leaves(argument, |_, leaf| leaf.input_index);
        if context.changes_rows || input_indices.contains(&None) {
            return Ok(None);
        }
        let result_positions = schema::list_leaf_positions(&resolved_call.result);
        let mut result_leaves = Vec::with_capacity(leaves.nodes.len());
        for ((node, level_nodes), &column_index) in leaves.nodes.iter().zip(&leaves.column_indices)
        {
            let NodeKind::Leaf(leaf) = &node.kind else {
                return Ok(None);
            };
            let Some(result_index) = leaf.result_index else {
                return Ok(None);
            };
            result_leaves.push(ResultLeaf {
                result_positions: result_positions[result_index as usize].clone(),
                node,
                descriptor: self.get_descriptor(column_index)?,
                level_nodes: level_nodes.clone(),
                resolved_call,
            });
        }
        Ok(plan_direct_call(&DirectCall {
            call: &resolved_call.call,
            argument: &resolved_call.argument,
            input_columns: context.input_columns,
            leaves: result_leaves,
            compression: context.compression,
        }))
    }

    fn build_pipeline(&mut self, request: &Projection) -> Result<ArrowPipeline> {
        let context = self.context;
        let output_columns = &context.reshaped.columns;
        ArrowPipeline::for_output(
            self.projector,
            request,
            output_columns,
            context.dictionary_leaves,
        )
    }

    /// Returns the descriptor of the output leaf `column_index`.
    fn get_descriptor(&mut self, column_index: usize) -> Result<ColumnDescPtr> {
        let descriptor = match self.output_descriptor.take() {
            Some(descriptor) => descriptor,
            None => schema::build_schema_descriptor(&self.context.reshaped.columns)?,
        };
        Ok(self
            .output_descriptor
            .insert(descriptor)
            .column(column_index))
    }

    /// Returns the shared copy of `level_map`, or `None` if it changes no level.
    fn intern_level_map(&mut self, level_map: LevelMap) -> Option<Arc<LevelMap>> {
        if level_map.is_identity() {
            return None;
        }
        if let Some(shared_map) = self.level_maps.get(&level_map) {
            return Some(shared_map.clone());
        }
        let shared_map = Arc::new(level_map);
        self.level_maps.insert(shared_map.clone());
        Some(shared_map)
    }
}
