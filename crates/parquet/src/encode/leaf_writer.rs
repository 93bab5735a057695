//! One interface to the two encoders of a leaf: the `direct` module and the `parquet` crate.

use arrow_array::ArrayRef;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowLeafColumn};

use super::direct::{DirectBuffers, DirectWriter};
use crate::error::{Error, Result};
use crate::output::EncodedChunk;

/// Some rows of one leaf, in the form that its writer takes.
pub(super) enum LeafInput {
    /// The top-level array, and the repetition level of its first entry.
    Direct(ArrayRef, u32),
    Library(Box<ArrowLeafColumn>),
}

/// The writer of one leaf of one row group.
pub(super) enum LeafWriter<'a> {
    Direct(Box<DirectWriter<'a>>),
    Library(Box<ArrowColumnWriter>),
}

/// The result of a [`LeafWriter`].
pub(super) enum LeafChunk {
    Direct(EncodedChunk),
    Library(Box<ArrowColumnChunk>),
}

impl LeafWriter<'_> {
    /// Encodes `input`, which must come from the encoder that created this writer.
    pub(super) fn write_input(
        &mut self,
        input: LeafInput,
        buffers: &mut DirectBuffers,
    ) -> Result<()> {
        match (self, input) {
            (Self::Direct(writer), LeafInput::Direct(array, repetition_level)) => {
                writer.write_rows(&array, 0..array.len(), repetition_level, buffers)
            }
            (Self::Library(writer), LeafInput::Library(leaf)) => {
                writer.write(&leaf).map_err(Error::from_encoder_error)
            }
            _ => Err(Error::Encode(
                "a leaf has the input of another encoder".into(),
            )),
        }
    }

    pub(super) fn finish(self, buffers: &mut DirectBuffers) -> Result<LeafChunk> {
        Ok(match self {
            Self::Direct(writer) => LeafChunk::Direct(writer.finish(buffers)?),
            Self::Library(writer) => {
                LeafChunk::Library(Box::new(writer.close().map_err(Error::from_encoder_error)?))
            }
        })
    }
}
