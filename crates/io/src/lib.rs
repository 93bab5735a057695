//! Bytes and threads: local files, object stores, the scheduler and the memory pool.
//!
//! | Item | Purpose |
//! |---|---|
//! | [`Source`], [`Sink`] | The input and the output of a file format |
//! | [`Options`], [`Codec`], [`WriteSummary`] | The options and the result of writing a file |
//! | [`Control`] | The thread count, memory limit, cancellation and progress of an operation |
//! | [`scheduler`] | Parallel execution within the limits of a [`Control`] |
//! | [`storage`] | Listing, reading and atomic writing of local files and objects |

#![forbid(unsafe_code)]

mod codec;
mod control;
pub mod digest;
mod options;
mod panic;
pub mod scheduler;
mod source;
pub mod storage;
mod stream_compression;

pub use codec::{Codec, CodecKind, ParseCodecError};
pub use control::{Cancelled, Control};
pub use options::{Options, WriteSummary};
pub use panic::{DecoderPanic, catch_decoder_panic};
pub use source::{FileSource, Sink, Source, SourceReader, create_temp_file, spool_to_temp_file};
pub use stream_compression::StreamCompression;
