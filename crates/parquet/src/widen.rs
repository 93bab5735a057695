//! Casts a dictionary-encoded leaf to a wider number type by converting only its dictionary.
//!
//! Widening keeps the order of the values and makes no two equal, so the indices stay valid.

use std::sync::Arc;

use arrow_schema::DataType;
use nestwright_io::Control;
use nestwright_schema_ops::plan::{Expr, Function, Node};

use crate::codec::PageCodec;
use crate::column::{ColumnType, CompressionBuffers, LevelTransform};
use crate::decode::{LeafDescriptor, is_dictionary_encoded};
use crate::error::Result;
use crate::explode::{ConvertValues, LeafRewriter, PageOptions};
use crate::file::ParquetFile;
use crate::levels::LevelMap;
use crate::output::EncodedChunk;
use crate::page::PageRewriter;
use crate::row_group::RowGroupSlice;
use crate::schema::{self, NodeKind, TYPE_ORDER};
use crate::writer::{ChunkBuilder, Route};

/// Builds the chunks of a widened leaf from the pages of its input leaf.
pub(crate) struct DictionaryWidener {
    rewriter: LeafRewriter,
    convert_values: ConvertValues,
    compression: Option<PageCodec>,
}

impl DictionaryWidener {
    /// Returns the conversion of `node`, if it is a cast of an input leaf that widens it.
    pub(crate) fn find_conversion(node: &Node) -> Option<ConvertValues> {
        let Expr::Call {
            function: Function::Cast { .. },
            argument,
        } = &node.expr
        else {
            return None;
        };
        match (
            &argument.expr,
            argument.field.data_type(),
            node.field.data_type(),
        ) {
            (Expr::Input(_), DataType::Int32, DataType::Int64) => Some(|plain| {
                widen_values(plain, |bytes| {
                    i64::from(i32::from_le_bytes(bytes)).to_le_bytes()
                })
            }),
            (Expr::Input(_), DataType::Float32, DataType::Float64) => Some(|plain| {
                widen_values(plain, |bytes| {
                    f64::from(f32::from_le_bytes(bytes)).to_le_bytes()
                })
            }),
            _ => None,
        }
    }

    /// Returns the builder that applies `convert_values` and `level_map` to the leaf
    /// `input_leaf_index` of `file`, or `None` if its nulls must be checked or its statistics are
    /// not in `TYPE_ORDER`. `compression` is the requested codec.
    pub(crate) fn new(
        file: &ParquetFile,
        input_leaf_index: usize,
        convert_values: ConvertValues,
        level_map: LevelMap,
        column_type: ColumnType,
        compression: Option<PageCodec>,
    ) -> Option<Self> {
        let input_path = schema::find_leaf_path(file.columns(), input_leaf_index);
        let NodeKind::Leaf(leaf) = &input_path.last()?.kind else {
            return None;
        };
        if leaf.column_order.as_deref() != Some(TYPE_ORDER) || level_map.forbids_nulls_from(0) {
            return None;
        }
        let rewriter = LeafRewriter {
            input_leaf_index,
            input_column: Arc::new(LeafDescriptor::new(&input_path, leaf)),
            column_type,
            level_transform: LevelTransform {
                definition_levels: level_map,
                removed_list_count: 0,
            },
            exploded_by: Vec::new(),
            min_kept_level: Some(0),
        };
        Some(Self {
            rewriter,
            convert_values,
            compression,
        })
    }
}

impl ChunkBuilder for DictionaryWidener {
    fn build_chunks(
        &self,
        slice: &RowGroupSlice,
        buffers: &CompressionBuffers,
        control: &Control,
    ) -> Result<Option<Vec<EncodedChunk>>> {
        let chunk = slice.get_column_chunk(self.rewriter.input_leaf_index);
        // A bloom filter has the hashes of the narrow values.
        if !is_dictionary_encoded(&chunk) || chunk.index_ranges.bloom_filter.start > 0 {
            return Ok(None);
        }
        let options = PageOptions {
            compression: self.compression,
            convert_values: Some(self.convert_values),
            spill_threshold: usize::MAX,
        };
        let page_rewriter = &mut PageRewriter::default();
        let chunk = self
            .rewriter
            .relevel_pages(slice, options, page_rewriter, buffers, control)?;
        Ok(chunk.map(|chunk| vec![chunk]))
    }

    fn get_route(&self) -> Route {
        Route::Encode
    }
}

/// Applies `widen` to each of the plain-encoded values `plain`.
fn widen_values(plain: &[u8], widen: impl Fn([u8; 4]) -> [u8; 8]) -> Vec<u8> {
    let (values, _) = plain.as_chunks();
    let wide_values: Vec<_> = values.iter().copied().map(widen).collect();
    wide_values.into_flattened()
}
