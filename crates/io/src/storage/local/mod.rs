//! The local file system.

#[cfg(unix)]
mod attributes;
mod files;
mod listing;
mod lock;
mod writer;

pub(super) use files::{
    canonicalize_path, create_directory, get_file_name, get_metadata, open_source,
    or_current_directory, sync_directory,
};
pub use files::{truncate_and_sync, write_at_and_sync};
pub(super) use listing::{contains_entry_with_suffix, list_directory};
pub use lock::FileLock;
pub(super) use writer::LocalAtomicWriter;
pub use writer::{get_temp_file_prefix, is_temp_file_name};
