//! The operation that produces each output leaf, and the route that is reported for it.

use std::fmt;
use std::sync::Arc;

use nestwright_io::Control;

use crate::codec::{CompressionCodec, PageCodec};
use crate::column::CompressionBuffers;
use crate::compute::ArrowPipeline;
use crate::error::Result;
use crate::explode::LeafRewriter;
use crate::file::ParquetFile;
use crate::levels::LevelMap;
use crate::output::EncodedChunk;
use crate::page::PageTransform;
use crate::row_group::RowGroupSlice;
use crate::types::Dialect;

/// How an output leaf is produced from the input.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// The column chunks are copied byte for byte.
    Copy,
    /// The levels are rewritten, and an explode repeats or removes values. The values keep their
    /// physical type and bytes, and are never converted to an Arrow type.
    Relevel,
    /// Like `Copy` or `Relevel`, but the pages are compressed with another codec or level.
    Recompress,
    /// The values are computed as Arrow arrays and encoded.
    Encode,
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Copy => "copy",
            Self::Relevel => "relevel",
            Self::Recompress => "recompress",
            Self::Encode => "encode",
        })
    }
}

/// How the chunk of one output leaf is produced from the slices of a row group plan.
pub(crate) enum ColumnOperation {
    /// Copies or rewrites pages. The plan must consist of one whole row group.
    CopyPages(PageCopy),
    /// Builds new pages from the levels and physical values of any slices.
    RewriteEntries(Box<RewriteEntries>),
    /// Computes and encodes this leaf, and any later leaves that are `EncodedEarlier`.
    Encode(Box<Encode>),
    /// A further leaf of the `Encode` of the leaf `job_column_index`: of the same new field of a
    /// nested type, or of the result of the same call.
    EncodedEarlier { job_column_index: usize },
}

/// The parameters of [`ColumnOperation::CopyPages`].
pub(crate) struct PageCopy {
    pub input_leaf_index: usize,
    /// `None` if the definition levels are unchanged.
    pub level_map: Option<Arc<LevelMap>>,
    pub max_repetition_level: u8,
    /// The requested codec. `None` keeps that of each input chunk.
    pub compression: Option<PageCodec>,
    /// Present if the output requires a field that may be null in the input. If it is null, this
    /// pipeline is run to find the row for the error.
    pub null_check: Option<Box<ArrowPipeline>>,
}

/// The parameters of [`ColumnOperation::RewriteEntries`].
pub(crate) struct RewriteEntries {
    pub rewriter: LeafRewriter,
    /// The requested codec. `None` keeps that of the input.
    pub compression: Option<PageCodec>,
    /// See [`PageCopy::null_check`].
    pub null_check: Option<Box<ArrowPipeline>>,
}

/// The parameters of [`ColumnOperation::Encode`].
pub(crate) struct Encode {
    pub pipeline: ArrowPipeline,
    /// For each leaf that `pipeline` computes, whether it is one of `column_indices`.
    pub is_leaf_stored: Vec<bool>,
    /// The indices of the output leaves, in order.
    pub column_indices: Vec<usize>,
    /// A faster way to the same values, which is tried first for a plan of one slice.
    pub chunk_builder: Option<Box<dyn ChunkBuilder>>,
    pub output_dialect: Dialect,
    /// The requested codec. `None` keeps that of the input.
    pub compression: Option<PageCodec>,
}

/// Builds the chunks of the leaves of an [`Encode`] without Arrow arrays.
pub(crate) trait ChunkBuilder: Send + Sync {
    /// Returns the chunk of each leaf for `slice`, or `None` to run the pipeline instead. In a plan
    /// with explodes, it must not return `None`: the pipeline's reader continues across slices.
    fn build_chunks(
        &self,
        slice: &RowGroupSlice,
        buffers: &CompressionBuffers,
        control: &Control,
    ) -> Result<Option<Vec<EncodedChunk>>>;

    /// Returns the route that is reported for the leaves.
    fn get_route(&self) -> Route;
}

impl ColumnOperation {
    /// Returns the indices of the input leaves that the values come from. A constant has none.
    pub(crate) fn value_leaf_indices(&self) -> &[usize] {
        match self {
            Self::Encode(encode) => encode.pipeline.value_leaf_indices(),
            _ => self.input_leaf_indices(),
        }
    }

    /// Returns the indices of the input leaves that are read, for values or only for levels.
    pub(crate) fn input_leaf_indices(&self) -> &[usize] {
        match self {
            Self::CopyPages(copy) => std::slice::from_ref(&copy.input_leaf_index),
            Self::RewriteEntries(rewrite) => {
                std::slice::from_ref(&rewrite.rewriter.input_leaf_index)
            }
            Self::Encode(encode) => encode.pipeline.input_leaf_indices(),
            Self::EncodedEarlier { .. } => &[],
        }
    }

    /// Returns whether this operation explodes a leaf that may keep the values of its pages.
    pub(crate) fn may_keep_pages(&self) -> bool {
        matches!(self, Self::RewriteEntries(rewrite) if rewrite.rewriter.min_kept_level.is_some())
    }

    /// Returns the number of output leaves that this operation produces.
    pub(crate) fn output_leaf_count(&self) -> usize {
        match self {
            Self::CopyPages(_) | Self::RewriteEntries(_) => 1,
            Self::Encode(encode) => encode.column_indices.len(),
            Self::EncodedEarlier { .. } => 0,
        }
    }

    /// Returns the route that this operation takes for the chunks of `file`.
    pub(crate) fn get_route(&self, file: &ParquetFile) -> Route {
        let (leaf_index, compression, route) = match self {
            Self::CopyPages(copy) if copy.level_map.is_none() => {
                (copy.input_leaf_index, copy.compression, Route::Copy)
            }
            Self::CopyPages(copy) => (copy.input_leaf_index, copy.compression, Route::Relevel),
            Self::RewriteEntries(rewrite) => (
                rewrite.rewriter.input_leaf_index,
                rewrite.compression,
                Route::Relevel,
            ),
            Self::Encode(encode) if let Some(builder) = &encode.chunk_builder => {
                return builder.get_route();
            }
            Self::Encode(_) | Self::EncodedEarlier { .. } => return Route::Encode,
        };
        if let Some(codec) = compression
            && file
                .footer()
                .iter_codecs(leaf_index)
                .any(|codec_id| !codec.accepts_pages_of(codec_id))
        {
            return Route::Recompress;
        }
        route
    }

    /// Returns an error if this operation must decompress a chunk of `file` with an unsupported
    /// codec.
    pub(crate) fn check_codecs(&self, file: &ParquetFile) -> Result<()> {
        let leaf_indices = self.input_leaf_indices().iter();
        for codec_id in leaf_indices.flat_map(|&index| file.footer().iter_codecs(index)) {
            if let Self::CopyPages(copy) = self {
                copy.get_transform(file, codec_id)?;
            } else {
                CompressionCodec::from_id(codec_id)?;
            }
        }
        Ok(())
    }
}

impl PageCopy {
    /// Returns the changes to the pages of a chunk of `file` that has the codec `codec_id`, or
    /// `None` if its bytes are copied.
    pub(super) fn get_transform(
        &self,
        file: &ParquetFile,
        codec_id: i32,
    ) -> Result<Option<PageTransform<'_>>> {
        let changes_codec = |codec: PageCodec| !codec.accepts_pages_of(codec_id);
        if self.level_map.is_none() && !self.compression.is_some_and(changes_codec) {
            return Ok(None);
        }
        let input_codec = CompressionCodec::from_id(codec_id)?;
        Ok(Some(PageTransform {
            level_map: self.level_map.as_deref(),
            ..file.plan_page_transform(input_codec, self.compression, self.max_repetition_level)
        }))
    }
}
