//! The options of a rewrite, which every stage reads.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_schema::SchemaRef;
use nestwright_formats::{Format, InferenceOptions};
use nestwright_io::scheduler::IO_THREAD_COUNT;
use nestwright_io::storage::{Location, StoreRegistry};
use nestwright_io::{Codec, Control};
use nestwright_schema_ops::{FieldMapping, Recipe};

use crate::derivation::Derivation;
use crate::error::{ErrorKind, Result};
use crate::read::json_schema::JsonSchema;
use crate::report::Progress;

/// The recipe and the options. The methods of [`Rewrite`](crate::Rewrite) document them.
#[derive(Clone, Default)]
pub(crate) struct RewriteOptions {
    pub(crate) recipe: Recipe,
    pub(crate) dry_run: bool,
    pub(crate) overwrite: bool,
    pub(crate) verify: bool,
    pub(crate) resume: bool,
    pub(crate) patch_footer: bool,
    pub(crate) csv_raw: bool,
    pub(crate) compression: Option<Codec>,
    /// The maximum number of busy threads, or 0 for one per core.
    pub(crate) jobs: usize,
    pub(crate) input_format: Option<Format>,
    pub(crate) output_format: Option<Format>,
    /// The schema of JSON Lines input, if it is not to be inferred.
    pub(crate) declared_schema: Option<SchemaRef>,
    pub(crate) inference: InferenceOptions,
    pub(crate) partition_columns: bool,
    pub(crate) filename_column: Option<String>,
    pub(crate) single_file: bool,
    /// In bytes.
    pub(crate) target_file_size: Option<NonZeroU64>,
    /// In rows.
    pub(crate) row_group_size: Option<NonZeroU64>,
    /// Present if the output is a table that is derived from the result of the recipe.
    pub(crate) derivation: Option<Arc<dyn Derivation>>,
    pub(crate) table_version: Option<u64>,
    pub(crate) writes_delta: bool,
    pub(crate) incremental: bool,
    /// Set by planning, if the outputs are data files of a table with a log.
    pub(crate) table_output: Option<TableOutput>,
    pub(crate) cancel_flag: Arc<AtomicBool>,
    pub(crate) progress_callback: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

/// Where and how a run writes the new data files of a table.
#[derive(Clone)]
pub(crate) struct TableOutput {
    /// The resolved directory of the table.
    pub(crate) root: Location,
    /// A random text that is part of the name of each file.
    pub(crate) run_id: String,
    /// The mapping from the recipe's result, without its partition columns, to the files.
    pub(crate) mapping: FieldMapping,
}

impl RewriteOptions {
    /// Returns whether the rows of several inputs may share an output, or the reverse.
    pub(crate) fn is_merging(&self) -> bool {
        self.single_file || self.target_file_size.is_some()
    }

    /// Returns whether the run determines the output's files or row groups, and not the inputs.
    pub(crate) fn changes_layout(&self) -> bool {
        self.is_merging() || self.row_group_size.is_some()
    }

    /// Returns [`ErrorKind::Cancelled`] if the cancellation flag is set.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancel_flag.load(Ordering::Relaxed) {
            return Err(ErrorKind::Cancelled.into());
        }
        Ok(())
    }

    /// Returns the declared schema of JSON input, or the settings to infer one.
    pub(crate) fn create_json_schema(&self) -> Result<JsonSchema> {
        JsonSchema::new(self.declared_schema.as_ref(), &self.inference, &self.recipe)
    }

    /// Returns a `Control` with all of the run's threads and memory, and its cancellation flag.
    pub(crate) fn create_control(&self) -> Control<'_> {
        let default = Control::default();
        Control {
            jobs: if self.jobs == 0 {
                default.jobs
            } else {
                self.jobs
            },
            cancel: Some(&self.cancel_flag),
            ..default
        }
    }

    /// Returns a registry for all locations of one run, so that they share their clients.
    pub(crate) fn create_store_registry(&self) -> StoreRegistry {
        StoreRegistry::new(self.create_control().jobs, self.cancel_flag.clone())
    }

    /// Returns how many files to process concurrently.
    pub(crate) fn get_concurrency(&self, is_io_bound: bool) -> usize {
        let jobs = self.create_control().jobs;
        if is_io_bound && self.jobs == 0 {
            jobs.max(IO_THREAD_COUNT)
        } else {
            jobs
        }
    }
}
