//! Tests that run the `nestwright` binary from a shell.
#![cfg(unix)]

mod commands;
mod compressed_json;
mod csv;
mod datasets;
mod docs;
mod edge_cases;
mod errors;
mod json_types;
mod masking;
mod merge;
mod partition_columns;
mod relationalize;
mod removed;
mod spark_and_beam;
mod terminal;
mod test_directory;
mod usage;
