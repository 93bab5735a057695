//! Reads and writes gzip and Zstandard streams, which contain a text format.

mod gzip_writer;
mod read;
mod write;

pub(crate) use self::read::{DecompressingReader, convert_read_error, detect_compression};
pub(crate) use self::write::write_compressed;
