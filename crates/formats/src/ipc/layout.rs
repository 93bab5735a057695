//! Distinguishes an IPC file from an IPC stream.

use std::io::{self, Read};
use std::sync::Arc;

use nestwright_io::{Source, SourceReader};

use crate::error::Error;

/// An IPC file starts and ends with these bytes. An IPC stream cannot start with them.
pub(super) const MAGIC: &[u8] = b"ARROW1";

/// The two framings of Arrow IPC messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IpcLayout {
    /// A stream between magic bytes, with a footer that has the offset of each message.
    File,
    /// A schema message, followed by dictionary and record batch messages.
    Stream,
}

impl IpcLayout {
    /// Returns the layout of `source`, judging by its first bytes.
    pub(crate) fn from_source(source: &Arc<dyn Source>) -> Result<Self, Error> {
        let mut input = SourceReader::with_range(source.clone(), 0..MAGIC.len() as u64);
        Self::from_prefix(&read_prefix(&mut input)?)
    }

    /// Returns the layout of an input for which [`read_prefix`] returned `prefix`.
    pub(super) fn from_prefix(prefix: &[u8]) -> Result<Self, Error> {
        if prefix.starts_with(b"FEA1") {
            return Err(Error::from_unsupported(
                "the input is Feather version 1, which is not Arrow IPC",
                Some("save it as version 2, for example with pyarrow.feather.write_feather".into()),
            ));
        }
        Ok(if prefix == MAGIC {
            Self::File
        } else {
            Self::Stream
        })
    }
}

/// Reads as many bytes from `input` as [`MAGIC`] has, or fewer if `input` ends.
pub(super) fn read_prefix(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut prefix = Vec::new();
    input.take(MAGIC.len() as u64).read_to_end(&mut prefix)?;
    Ok(prefix)
}
