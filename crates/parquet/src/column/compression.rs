//! Compresses the bodies of new pages.

use std::cell::RefCell;

use crate::codec::{CodecContexts, CompressionCodec, PageCodec};
use crate::error::{Error, Result};
use crate::io::Buffer;
use crate::thrift::{read_varint, write_varint};

/// The codec state and the buffer that one thread reuses for the pages of all its chunks.
#[derive(Default)]
pub(crate) struct CompressionBuffers {
    state: RefCell<(CodecContexts, Buffer)>,
}

impl CompressionBuffers {
    /// Compresses `body` with `codec`, and returns the result of `use_body` for the output.
    pub(super) fn compress_body<T>(
        &self,
        codec: PageCodec,
        body: &[u8],
        use_body: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let (codecs, compressed_body) = &mut *self.state.borrow_mut();
        compressed_body.truncate(0);
        codecs
            .compress(codec.kind, codec.level(), body, compressed_body)
            .map_err(|error| Error::Encode(error.to_string()))?;
        use_body(compressed_body)
    }
}

/// A Snappy stream without its length. Copy distances are relative, so the tags of several streams
/// can be concatenated without decompressing them.
#[derive(Default)]
pub(crate) struct SnappyTags {
    tags: Vec<u8>,
    uncompressed_size: usize,
}

impl SnappyTags {
    pub(crate) fn uncompressed_size(&self) -> usize {
        self.uncompressed_size
    }

    pub(crate) fn clear(&mut self) {
        self.tags.clear();
        self.uncompressed_size = 0;
    }

    /// Appends `stream`. Returns `None`, and appends nothing, unless its length is
    /// `uncompressed_size`.
    pub(crate) fn append_stream(
        &mut self,
        mut stream: &[u8],
        uncompressed_size: usize,
    ) -> Option<()> {
        (read_varint(&mut stream).ok()? == uncompressed_size as u64).then(|| {
            self.tags.extend_from_slice(stream);
            self.uncompressed_size += uncompressed_size;
        })
    }

    /// Compresses and appends `bytes`.
    pub(crate) fn append_bytes(
        &mut self,
        bytes: &[u8],
        buffers: &CompressionBuffers,
    ) -> Result<()> {
        buffers.compress_body(CompressionCodec::Snappy.into(), bytes, |stream| {
            self.append_stream(stream, bytes.len());
            Ok(())
        })
    }

    /// Returns the two parts of the stream that consists of `prefix` and these tags.
    pub(super) fn to_stream(&self, prefix: &Self) -> (Vec<u8>, &[u8]) {
        let mut start = Vec::with_capacity(size_of::<u64>() + prefix.tags.len());
        let uncompressed_size = prefix.uncompressed_size + self.uncompressed_size;
        write_varint(&mut start, uncompressed_size as u64);
        start.extend_from_slice(&prefix.tags);
        (start, &self.tags)
    }
}
