//! The public builder of a run that writes tables.

use std::fmt;
use std::path::Path;
use std::time::Instant;

use nestwright_schema_ops::relational::Relationalize;

use super::execution::execute_tables;
use super::group::run_group;
use super::job::{TableJob, TableTask, run_job_tasks};
use super::planning::{TableOptions, plan_tables};
use crate::error::Error;
use crate::report::Report;
use crate::rewrite::Rewrite;
use crate::run::{finalize_report, run_with_scheduler};

/// A [`Rewrite`] that writes one flat table for the root, and one for each list or map.
///
/// ```
/// use nestwright::{Recipe, Relationalize, Rewrite};
///
/// let directory = tempfile::tempdir()?;
/// let rewrite = Rewrite::new(&Recipe::new()).relationalize(Relationalize::new());
/// let report = rewrite.run("../../testdata/orders.jsonl", directory.path())?;
/// assert_eq!((&*report.tables[1].name, report.tables[1].rows), ("orders__items", 3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct TableRewrite {
    options: TableOptions,
}

impl Rewrite {
    /// Returns a rewrite with the same recipe and options that splits its result into `tables`.
    pub fn relationalize(self, tables: Relationalize) -> TableRewrite {
        TableRewrite {
            options: TableOptions {
                rewrite: self.options().clone(),
                tables,
                has_ddl: false,
            },
        }
    }
}

impl TableRewrite {
    /// Sets whether each of [`Report::tables`] has its `CREATE TABLE` statement. That implies
    /// [`Rewrite::csv_raw`], and rejects the names that PostgreSQL or DuckDB would not accept.
    pub fn ddl(mut self, ddl: bool) -> Self {
        self.options.has_ddl = ddl;
        self
    }

    /// Writes the tables of `input` to the directory `output`: each as a file, or as a directory if
    /// `input` is a dataset.
    ///
    /// # Errors
    ///
    /// As for [`Rewrite::run`]. An input file that fails has no output in any table.
    pub fn run(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report, Error> {
        let start_time = Instant::now();
        let report = run_with_scheduler(&self.options.rewrite, || {
            let tables = plan_tables(&self.options, input.as_ref(), output.as_ref(), false)?;
            let splitter = tables.splitter.clone();
            execute_tables(tables, |members, control| {
                run_group(&splitter, members, control)
            })
        })?;
        finalize_report(&self.options.rewrite, report, start_time)
    }

    /// Lists, plans and numbers the rows as [`run`](Self::run) does, and returns the tasks instead
    /// of running them.
    pub fn prepare(
        &self,
        input: impl AsRef<Path>,
        output: impl AsRef<Path>,
    ) -> Result<TableJob, Error> {
        TableJob::new(&self.options, input.as_ref(), output.as_ref())
    }

    /// Like [`Rewrite::run_tasks`], for some `tasks` of one [`TableJob`].
    pub fn run_tasks(&self, tasks: &[TableTask]) -> Result<Report, Error> {
        run_job_tasks(&self.options, tasks)
    }
}

impl fmt::Debug for TableRewrite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("TableRewrite")
            .field("recipe", &self.options.rewrite.recipe)
            .field("tables", &self.options.tables)
            .finish_non_exhaustive()
    }
}
