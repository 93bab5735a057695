//! Flatten, rename, drop, nest and conform nested Arrow and Parquet data.
//!
//! A [`Recipe`] is a list of steps. [`Recipe::plan`] resolves it against a schema and returns a
//! [`Plan`], which a [`Reshaper`] applies to batches without copying their values.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, RecordBatch, StringArray, StructArray};
//! use nestwright::{Flatten, Recipe, Reshaper};
//!
//! let city: ArrayRef = Arc::new(StringArray::from(vec!["Oslo"]));
//! let home: ArrayRef = Arc::new(StructArray::try_from(vec![("city", city)])?);
//! let batch = RecordBatch::try_from_iter([("home", home)])?;
//!
//! let plan = Recipe::new().flatten(Flatten::new()).plan(batch.schema())?;
//! let flat = Reshaper::new(&plan).apply(&batch)?;
//! assert_eq!(flat.schema().field(0).name(), "home_city");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! All features are off by default, so a service that only reshapes batches compiles no Parquet,
//! async or cloud code.
//!
//! | Feature | Adds |
//! |---|---|
//! | `files` | `hash`, `json`, and `Rewrite` and `Input`: Parquet, Arrow IPC and JSON Lines |
//! | `hash` | The execution of [`Recipe::hash`] |
//! | `json` | The execution of `parse-json`, `parse-variant` and `to-json` |
//! | `stores` | `files`, and locations in `s3://`, `gs://` and `az://` |
//! | `stream` | An adapter for an async `Stream` of batches |

#![forbid(unsafe_code)]

pub use nestwright_exec::relational::{Relationalizer, TableBatch};
pub use nestwright_exec::{
    CastErrorKind, Error as BatchError, OutputBatches, Reshaper, Resolve, ResolveError,
    ScanAccumulator, Scanner, ValueErrorKind,
};
pub use nestwright_schema_ops::relational::{self, Relationalize};
pub use nestwright_schema_ops::value::EpochUnit;
pub use nestwright_schema_ops::{
    Conform, Diagnostic, Error as PlanError, ErrorKind as DiagnosticKind, ExplodeOptions, Extra,
    Flatten, Hint, HintPart, MatchBy, NameFn, OnCollision, OnInvalid, Parse, Pivot, Plan,
    PositionalBindings, Recipe, Setting, Step, StepOptions, StepRef, Style, Type, diff, plan,
    quote_name, split_paths, text,
};

#[cfg(feature = "hash")]
pub use nestwright_exec::compute_key_check_values;

#[cfg(feature = "stream")]
pub mod stream;

#[cfg(feature = "files")]
pub use {
    nestwright_dataset::{
        DatasetSchema, Error, ErrorKind, Failure, Input, Job, Progress, RejectionReason, Report,
        Rewrite, SchemaGroup, SchemaReport, TableFormat, TableReason, TableReport, Task,
        UsageReason, load_recipe, load_schema,
        relational::{TableJob, TableRewrite, TableTask},
    },
    nestwright_formats::{self as formats, Format, OnConflict},
    nestwright_parquet::{Codec, ColumnReport, Error as ParquetError, Route},
};

#[cfg(all(doctest, feature = "files", feature = "stream"))]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualExamples;

#[cfg(all(doctest, feature = "files"))]
#[doc = include_str!("../../../docs/relationalize.md")]
struct RelationalizeExamples;
