//! Describes a call of a transform stage to the routes that work on pages instead of Arrow arrays.

use std::sync::Arc;

use nestwright_schema_ops::plan::TransformCall;
use parquet::schema::types::ColumnDescPtr;

use crate::codec::PageCodec;
use crate::decode::LeafDescriptor;
use crate::levels::{LevelMap, LevelNode};
use crate::schema::{ResolvedCall, SchemaNode};

/// A call in a plan without explodes, whose argument has only unchanged input leaves, and whose
/// result reaches the output without a further change of values.
pub(crate) struct DirectCall<'a> {
    pub call: &'a TransformCall,
    /// Each leaf has its input index, and every definition level is a level of the input file.
    pub argument: &'a SchemaNode,
    /// The description of each input leaf.
    pub input_columns: &'a [Arc<LeafDescriptor>],
    /// The output leaves, in output order. They need not be adjacent, or be all of the result.
    pub leaves: Vec<ResultLeaf<'a>>,
    /// The requested codec. `None` keeps that of the input.
    pub compression: Option<PageCodec>,
}

/// An output leaf that has the values of a leaf of the result of a [`DirectCall`].
pub(crate) struct ResultLeaf<'a> {
    /// The position among its siblings of each field below the result, down to the leaf.
    pub result_positions: Vec<usize>,
    /// The output leaf. Its Parquet type follows from its Arrow type, and may differ from that of
    /// the input leaf.
    pub node: &'a SchemaNode,
    pub descriptor: ColumnDescPtr,
    /// The nodes from the top-level output column to the leaf, with virtual levels.
    pub level_nodes: Vec<LevelNode>,
    pub resolved_call: &'a ResolvedCall,
}

impl ResultLeaf<'_> {
    /// Returns the map from the caller's definition levels to those of the output leaf.
    ///
    /// `result_levels` has, for each field from the result itself down to the leaf, the lowest level
    /// at which it is not null. A list has elements from the next level. The levels of the
    /// ancestors of the argument are those of the input file.
    pub(crate) fn build_level_map(&self, result_levels: &[u8]) -> LevelMap {
        let mut nodes = self.level_nodes.clone();
        for node in &mut nodes {
            let level = &mut node.min_definition_level;
            if let Some((depth, offset)) = self.resolved_call.split_virtual_level(*level) {
                *level = result_levels[depth] + offset;
            }
        }
        LevelMap::new(&nodes)
    }
}
