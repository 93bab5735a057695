//! The data files of a dataset, and the changes that a run commits to them.

pub(crate) mod data_file;
#[cfg(feature = "delta")]
pub(crate) mod delta;
pub(crate) mod directory;
pub(crate) mod file_view;
pub(crate) mod glob;
pub(crate) mod interface;
pub(crate) mod markers;
pub(crate) mod partition_path;
pub(crate) mod parts;
pub(crate) mod sidecars;
