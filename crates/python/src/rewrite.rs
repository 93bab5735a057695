//! Rewrites files and datasets, in this process or as tasks that other processes run.
//!
//! Reports and tasks pass to and from Python as JSON text.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use nestwright::{Progress, Report, Task};
use nestwright_io::scheduler::lock;
use nestwright_schema_ops::FieldMapping;
use pyo3::prelude::*;

use crate::arguments::{parse_optional, parse_row_count, parse_size};
use crate::error::{convert_file_error, new_usage_error};
use crate::hint::format_setting;
use crate::json::{from_json, to_json};
use crate::read_options::{ReadOptions, configure_input};
use crate::recipe::Recipe;
use crate::schema::Schema;
use crate::worker::run_cancellable;

/// A recipe and the options of a rewrite.
#[pyclass(frozen, module = "nestwright._native")]
pub(crate) struct Rewrite {
    inner: nestwright::Rewrite,
    recipe: Recipe,
}

impl Rewrite {
    /// Calls `operation` on a worker thread, and converts its error. An exception from a signal
    /// handler or from `progress_callback` cancels the operation.
    ///
    /// `progress_callback` is called on this thread with the four counters of [`Progress`].
    pub(crate) fn run_operation<T, F>(
        &self,
        py: Python<'_>,
        progress_callback: Option<&Bound<'_, PyAny>>,
        operation: F,
    ) -> PyResult<T>
    where
        T: Send + 'static,
        F: FnOnce(nestwright::Rewrite) -> Result<T, nestwright::Error> + Send + 'static,
    {
        let cancel = Arc::new(AtomicBool::new(false));
        let latest_progress = Arc::new(Mutex::new(None::<Progress>));
        let mut rewrite = self.inner.clone().cancel(cancel.clone());
        if progress_callback.is_some() {
            let latest_progress = latest_progress.clone();
            rewrite = rewrite.progress(move |progress| *lock(&latest_progress) = Some(progress));
        }
        let report_progress = || {
            let progress = lock(&latest_progress).take();
            if let (Some(callback), Some(progress)) = (progress_callback, progress) {
                callback.call1((
                    progress.files_done,
                    progress.files_total,
                    progress.bytes_done,
                    progress.bytes_total,
                ))?;
            }
            Ok(())
        };
        run_cancellable(py, &cancel, move || operation(rewrite), report_progress)?.map_err(
            |error| {
                self.recipe
                    .with_callback_cause(py, convert_file_error(error))
            },
        )
    }
}

#[pymethods]
impl Rewrite {
    #[new]
    #[pyo3(signature = (
        recipe, read_options, *, dry_run = false, overwrite = false, verify = false,
        resume = false, patch_footer = false, compression = None, jobs = None,
        target_format = None, csv_raw = false, single_file = false, target_file_size = None,
        row_group_size = None, incremental = false, input_mapping = None, output_mapping = None,
    ))]
    #[expect(
        clippy::too_many_arguments,
        reason = "these are Python's keyword arguments"
    )]
    fn new(
        recipe: &Recipe,
        read_options: &ReadOptions,
        dry_run: bool,
        overwrite: bool,
        verify: bool,
        resume: bool,
        patch_footer: bool,
        compression: Option<&str>,
        jobs: Option<usize>,
        target_format: Option<&str>,
        csv_raw: bool,
        single_file: bool,
        target_file_size: Option<&Bound<'_, PyAny>>,
        row_group_size: Option<i64>,
        incremental: bool,
        input_mapping: Option<&Schema>,
        output_mapping: Option<&Schema>,
    ) -> PyResult<Self> {
        // Only `nestwright.iceberg` passes mappings.
        let [input_mapping, output_mapping] = [input_mapping, output_mapping]
            .map(|target| target.map(|schema| FieldMapping::new(schema.inner().clone())));
        let steps = recipe
            .inner
            .clone()
            .input_mapping(input_mapping)
            .output_mapping(output_mapping);
        let writes_delta = target_format == Some("delta");
        let inner = configure_input!(nestwright::Rewrite::new(&steps), read_options)
            .dry_run(dry_run)
            .overwrite(overwrite)
            .verify(verify)
            .resume(resume)
            .patch_footer(patch_footer)
            .csv_raw(csv_raw)
            .single_file(single_file)
            .target_file_size(target_file_size.map(parse_size).transpose()?)
            .row_group_size(row_group_size.map(parse_row_count).transpose()?)
            .compression(parse_optional(compression)?)
            .jobs(jobs.unwrap_or(0))
            .incremental(incremental)
            .to_delta(writes_delta)
            .to(parse_optional(target_format.filter(|_| !writes_delta))?);
        Ok(Self {
            inner,
            recipe: recipe.clone(),
        })
    }

    /// Rewrites `source` to `target`, or in place if `target` is `None`. Returns the report.
    fn run_locally(
        &self,
        py: Python<'_>,
        source: PathBuf,
        target: Option<PathBuf>,
        progress_callback: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<String> {
        let report = self.run_operation(py, progress_callback, move |rewrite| match target {
            Some(target) => rewrite.run(source, target),
            None => rewrite.run_in_place(source),
        })?;
        serialize_final_report(&report)
    }

    /// Lists and plans the files under `source`, for a rewrite to `target`, or in place if `target`
    /// is `None`. Writes no data file.
    fn prepare_tasks(
        &self,
        py: Python<'_>,
        source: PathBuf,
        target: Option<PathBuf>,
    ) -> PyResult<PreparedRewrite> {
        let job = self.run_operation(py, None, move |rewrite| match target {
            Some(target) => rewrite.prepare(source, target),
            None => rewrite.prepare_in_place(source),
        })?;
        let tasks = job
            .tasks()
            .into_iter()
            .map(|task| Ok((task.bytes(), to_json(&task)?)));
        let tasks = tasks.collect::<PyResult<_>>()?;
        Ok(PreparedRewrite::new(tasks, |reports| job.finish(reports)))
    }

    /// Runs `tasks`, which come from `PreparedRewrite.list_tasks`. Returns the partial report for
    /// `PreparedRewrite.commit_reports`. A file that fails is listed in it and raises nothing.
    fn run_tasks(&self, py: Python<'_>, tasks: Vec<String>) -> PyResult<String> {
        let tasks = tasks
            .iter()
            .map(|task| from_json(task))
            .collect::<PyResult<Vec<Task>>>()?;
        let report = self.run_operation(py, None, move |rewrite| {
            rewrite
                .run_tasks(&tasks)
                .or_else(|error| error.report().cloned().ok_or(error))
        })?;
        to_json(&report)
    }
}

/// Merges the reports of all tasks, and commits the rewrite.
type FinishFn = Box<dyn FnOnce(Vec<Report>) -> Result<Report, nestwright::Error> + Send>;

/// A planned rewrite whose tasks run in other processes.
#[pyclass(frozen, module = "nestwright._native")]
pub(crate) struct PreparedRewrite {
    tasks: Vec<(u64, String)>,
    /// `None` after `commit_reports` or `close`.
    finish: Mutex<Option<FinishFn>>,
}

impl PreparedRewrite {
    /// Creates a rewrite with `tasks`, as `list_tasks` returns them, that `finish` commits.
    pub(crate) fn new(
        tasks: Vec<(u64, String)>,
        finish: impl FnOnce(Vec<Report>) -> Result<Report, nestwright::Error> + Send + 'static,
    ) -> Self {
        Self {
            tasks,
            finish: Mutex::new(Some(Box::new(finish))),
        }
    }
}

#[pymethods]
impl PreparedRewrite {
    /// Returns the input size in bytes and the JSON text of each task.
    fn list_tasks(&self) -> Vec<(u64, String)> {
        self.tasks.clone()
    }

    /// Merges `reports`, which come from `Rewrite.run_tasks`, and finishes the rewrite. Returns the
    /// final report, or raises `IncompleteError` if a file failed.
    fn commit_reports(&self, py: Python<'_>, reports: Vec<String>) -> PyResult<String> {
        let reports = reports
            .iter()
            .map(|report| from_json(report))
            .collect::<PyResult<Vec<Report>>>()?;
        let Some(finish) = lock(&self.finish).take() else {
            return Err(new_usage_error(
                "cannot commit the rewrite: it is already committed or closed",
            ));
        };
        let report = py.detach(|| finish(reports)).map_err(convert_file_error)?;
        serialize_final_report(&report)
    }

    /// Releases the lock on the journal. The journal remains, so that a later run can resume.
    fn close(&self) {
        *lock(&self.finish) = None;
    }
}

/// Serializes a report that the user receives, with its hints in the Python spelling.
pub(crate) fn serialize_final_report(report: &Report) -> PyResult<String> {
    to_json(&report.render(&format_setting))
}
