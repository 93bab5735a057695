//! The public builder of a rewrite.

use std::fmt;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_schema::SchemaRef;
use nestwright_formats::{Format, OnConflict};
use nestwright_io::Codec;
use nestwright_schema_ops::{Recipe, Type};

use crate::error::Error;
use crate::job::{Job, run_job_tasks};
use crate::options::RewriteOptions;
use crate::portable::Task;
use crate::report::{Progress, Report};
use crate::run::run_rewrite;

/// Applies a recipe to a file, a directory, a glob, a URL, or `-` for a pipe.
///
/// Every output file is written atomically. The calls block, and do not need an async runtime. From
/// async code, make them in `spawn_blocking`.
///
/// ```
/// use nestwright::{Flatten, Recipe, Rewrite};
///
/// let directory = tempfile::tempdir()?;
/// let recipe = Recipe::new().flatten(Flatten::new());
/// let report = Rewrite::new(&recipe).run("../../testdata/spark_[np]*.parquet", directory.path())?;
/// assert_eq!((report.files, report.schemas.len()), (2, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Rewrite {
    options: RewriteOptions,
}

impl Rewrite {
    /// Creates a rewrite with `recipe` that keeps the format and the codecs, replaces no file, and
    /// uses every core.
    pub fn new(recipe: &Recipe) -> Self {
        Self {
            options: RewriteOptions {
                recipe: recipe.clone(),
                ..RewriteOptions::default()
            },
        }
    }

    pub(crate) fn options(&self) -> &RewriteOptions {
        &self.options
    }

    /// Sets whether to plan, validate and report without writing anything.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.options.dry_run = dry_run;
        self
    }

    /// Sets whether existing outputs may be replaced.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.options.overwrite = overwrite;
        self
    }

    /// Sets whether to decode and compare each input and its output before the output is committed.
    pub fn verify(mut self, verify: bool) -> Self {
        self.options.verify = verify;
        self
    }

    /// Sets whether to finish a run that was interrupted or had failures. The recipe is never
    /// applied to a file twice.
    pub fn resume(mut self, resume: bool) -> Self {
        self.options.resume = resume;
        self
    }

    /// Sets whether a rewrite in place appends a new footer instead of moving any data. Every
    /// column must then remain, in order, on the copy route.
    pub fn patch_footer(mut self, patch_footer: bool) -> Self {
        self.options.patch_footer = patch_footer;
        self
    }

    /// Sets whether CSV and TSV output has every string unchanged. By default, a string or a header
    /// that a spreadsheet would evaluate as a formula gets a leading apostrophe.
    pub fn csv_raw(mut self, csv_raw: bool) -> Self {
        self.options.csv_raw = csv_raw;
        self
    }

    /// Sets the codec of every column.
    pub fn compression(mut self, codec: impl Into<Option<Codec>>) -> Self {
        self.options.compression = codec.into();
        self
    }

    /// Sets the maximum number of busy threads, and of files in progress.
    ///
    /// With 0, the default, there is one busy thread for each core, and more files are in progress
    /// if they mostly wait for I/O.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.options.jobs = jobs;
        self
    }

    /// Sets the input format, which overrides the file extension. In a directory, only the files of
    /// this format are read.
    pub fn from(mut self, format: impl Into<Option<Format>>) -> Self {
        self.options.input_format = format.into();
        self
    }

    /// Sets the output format, which overrides the file extension. The files in an output directory
    /// get its extension.
    pub fn to(mut self, format: impl Into<Option<Format>>) -> Self {
        self.options.output_format = format.into();
        self
    }

    /// Sets the schema of JSON Lines input, which is otherwise inferred.
    pub fn schema(mut self, schema: impl Into<Option<SchemaRef>>) -> Self {
        self.options.declared_schema = schema.into();
        self
    }

    /// Reads the JSON field at `path` as `data_type`. The types of all other fields are inferred.
    pub fn field_type(mut self, path: impl Into<String>, data_type: impl Into<Type>) -> Self {
        self.options.inference.add_field_type(path, data_type);
        self
    }

    /// Sets the handling of a JSON field whose values have several kinds.
    pub fn on_conflict(mut self, on_conflict: OnConflict) -> Self {
        self.options.inference.on_conflict = on_conflict;
        self
    }

    /// Sets whether the `key=value` directories of the input become string columns at the end of
    /// the schema, which steps can use.
    pub fn partition_columns(mut self, partition_columns: bool) -> Self {
        self.options.partition_columns = partition_columns;
        self
    }

    /// Sets the `name` of a column that contains each row's input path, relative to the input.
    pub fn filename_column(mut self, name: impl Into<Option<String>>) -> Self {
        self.options.filename_column = name.into();
        self
    }

    /// Sets whether all inputs become one output file, in path order. Partition keys are then
    /// stored as columns.
    pub fn single_file(mut self, single_file: bool) -> Self {
        self.options.single_file = single_file;
        self
    }

    /// Sets the approximate size of each output file. Within each partition, small inputs are
    /// merged and large ones are split.
    pub fn target_file_size(mut self, byte_count: impl Into<Option<NonZeroU64>>) -> Self {
        self.options.target_file_size = byte_count.into();
        self
    }

    /// Sets the approximate number of rows in each row group of Parquet output.
    pub fn row_group_size(mut self, row_count: impl Into<Option<NonZeroU64>>) -> Self {
        self.options.row_group_size = row_count.into();
        self
    }

    /// Sets the `version` of the Delta table to read. The default is the latest.
    pub fn table_version(mut self, version: impl Into<Option<u64>>) -> Self {
        self.options.table_version = version.into();
        self
    }

    /// Sets whether the output is a Delta table, whatever the input is. The output of a table is one
    /// by default, unless [`to`](Self::to) or an extension selects a file format.
    pub fn to_delta(mut self, to_delta: bool) -> Self {
        self.options.writes_delta = to_delta;
        self
    }

    /// Sets whether a run from one Delta table to another appends only the rows that the input has
    /// gained since the last such run.
    pub fn incremental(mut self, incremental: bool) -> Self {
        self.options.incremental = incremental;
        self
    }

    /// Sets a `flag` that stops the run with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled)
    /// once it is true. The files that were already committed remain.
    pub fn cancel(mut self, flag: Arc<AtomicBool>) -> Self {
        self.options.cancel_flag = flag;
        self
    }

    /// Sets a `callback` for the progress. The run's threads call it, one at a time.
    pub fn progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.options.progress_callback = Some(Arc::new(callback));
        self
    }

    /// Rewrites `input` to `output`.
    ///
    /// The output of a directory or a glob is a directory with the same relative paths. If its name
    /// has the extension of a format, as `out.parquet` does, its files get that format. An `output`
    /// that is the input itself is an edit in place, and requires [`overwrite`](Self::overwrite).
    /// [`single_file`](Self::single_file) and [`target_file_size`](Self::target_file_size) merge and
    /// split the files instead.
    ///
    /// # Errors
    ///
    /// In a dataset, a file that fails does not stop the others. The error is then
    /// [`ErrorKind::Incomplete`](crate::ErrorKind::Incomplete), which contains the report.
    pub fn run(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report, Error> {
        run_rewrite(&self.options, input.as_ref(), Some(output.as_ref()))
    }

    /// Replaces each file of `input` with its rewrite. It fails as [`run`](Self::run) does.
    pub fn run_in_place(&self, input: impl AsRef<Path>) -> Result<Report, Error> {
        run_rewrite(&self.options, input.as_ref(), None)
    }

    /// Lists and plans as [`run`](Self::run) does, and returns the tasks instead of running them.
    pub fn prepare(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Job, Error> {
        Job::new(&self.options, input.as_ref(), Some(output.as_ref()))
    }

    /// Like [`prepare`](Self::prepare), for [`run_in_place`](Self::run_in_place).
    pub fn prepare_in_place(&self, input: impl AsRef<Path>) -> Result<Job, Error> {
        Job::new(&self.options, input.as_ref(), None)
    }

    /// Runs some `tasks` of one [`Job`], which was prepared with the same recipe and options.
    ///
    /// An output that an earlier or concurrent attempt writes is left unchanged, and counts as
    /// written.
    pub fn run_tasks(&self, tasks: &[Task]) -> Result<Report, Error> {
        run_job_tasks(&self.options, tasks)
    }
}

impl fmt::Debug for Rewrite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Rewrite")
            .field("recipe", &self.options.recipe)
            .finish_non_exhaustive()
    }
}
