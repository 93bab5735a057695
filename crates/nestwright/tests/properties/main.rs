//! Property tests: random schemas, data and chains of steps run in both back ends, and the results
//! are compared with a row-by-row model.
//!
//! For a long run:
//!
//! ```sh
//! NESTWRIGHT_CASES=100000 cargo test --release -p nestwright --features files --test properties
//! ```

mod documents;
mod fixtures;
mod footer_checks;
mod in_memory;
mod other_formats;
mod parquet_files;
mod relational;
