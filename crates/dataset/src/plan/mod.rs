//! The plan stage: turns a listed input into validated tasks, with one plan for each schema.

pub(crate) mod adapt;
pub(crate) mod cache;
pub(crate) mod context;
mod dataset_mapping;
mod existing;
mod file_mapping;
pub(crate) mod input;
pub(crate) mod mapping;
pub(crate) mod merge_inputs;
mod merge_mapping;
mod merge_preflight;
mod output_directory;
pub(crate) mod partitions;
mod preflight;
pub(crate) mod prepare;
mod removed;
pub(crate) mod rewriter;
pub(crate) mod stage;
pub(crate) mod status;
mod table_mapping;
mod type_name;
pub(crate) mod unification;
pub(crate) mod union;
mod validation;
