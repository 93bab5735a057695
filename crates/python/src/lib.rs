//! `nestwright._native`, the compiled module of the Python package.
//!
//! It converts arguments, results and errors between Python and Rust. The public API and its
//! documentation are in the Python package that wraps it.

#![deny(unsafe_code)]

mod applier;
mod arguments;
mod batches;
#[expect(
    unsafe_code,
    reason = "the Arrow C data interface is made of raw pointers"
)]
mod capsule;
mod error;
mod hint;
mod input;
mod json;
mod read_options;
mod recipe;
mod relational;
mod resolve;
mod rewrite;
mod schema;
mod table;
mod worker;

use pyo3::prelude::*;

/// glibc's allocator returns freed memory to the kernel so early that page faults take more time
/// than the rewrite itself.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        applier::Applier,
        batches::{Batch, Stream},
        input::Input,
        read_options::ReadOptions,
        recipe::Recipe,
        relational::{Relationalizer, TableRewrite},
        rewrite::{PreparedRewrite, Rewrite},
        schema::Schema,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `nestwright` command with `arguments`, of which the first is the program name.
    /// Returns the exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| nestwright_cli::run(arguments))
    }
}
