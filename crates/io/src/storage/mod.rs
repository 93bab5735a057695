//! One blocking API for local files and for objects in S3, Google Cloud Storage and Azure.
//!
//! A [`StoreRegistry`] resolves a path or URL to a [`Location`], which is read through a
//! [`Source`](crate::Source) and written through an [`AtomicWriter`]. Every wait for a store or
//! for `fsync` releases the calling thread's [scheduler](crate::scheduler) permit.

mod error;
mod fault;
mod local;
mod location;
mod metadata;
mod registry;
#[cfg(feature = "stores")]
mod store;
mod writer;

pub use error::{Error, ErrorKind, FileChanged};
pub use local::{
    FileLock, get_temp_file_prefix, is_temp_file_name, truncate_and_sync, write_at_and_sync,
};
pub use location::Location;
pub use metadata::{FileMetadata, Listing};
pub use registry::{StoreRegistry, split_scheme};
pub use writer::{AtomicWriter, PipeWriter, WriteOptions};
