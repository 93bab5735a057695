//! The report of a rewrite, and its progress.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::{fmt, mem};

use nestwright_parquet::ColumnReport;
use nestwright_schema_ops::{Hint, HintPart, Setting, hint};
use serde::{Deserialize, Serialize};

/// The start of the warning about [`Report::escaped_cells`], which identifies it in a merge.
const ESCAPE_WARNING_PREFIX: &str =
    "cells that a spreadsheet would evaluate as a formula got a leading apostrophe";

/// The start of the warning about [`Report::invalid_values`].
const INVALID_WARNING_PREFIX: &str = "invalid values became null";

/// What a rewrite did or, in a dry run, would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether this was a dry run, which writes nothing.
    pub dry_run: bool,
    /// The number of files that this run wrote, or would write.
    pub files: u64,
    /// The number of output files that an earlier attempt had completed.
    pub already_done: u64,
    /// The number of rows written. A dry run counts the input rows that Parquet footers declare.
    pub rows: u64,
    /// The total size of the input files that this run rewrote.
    pub input_bytes: u64,
    /// The total size of the files that this run wrote.
    pub output_bytes: u64,
    /// The number of CSV or TSV cells, including headers, that got a leading apostrophe. It is
    /// serialized only if it is not 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub escaped_cells: u64,
    /// The number of invalid values that a parsing step replaced with null. It is serialized only
    /// if it is not 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub invalid_values: u64,
    /// The duration of the run.
    pub seconds: f64,
    /// One entry for each distinct input schema.
    pub schemas: Vec<SchemaReport>,
    /// The version of the Delta table that the run committed. It is serialized only if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_version: Option<u64>,
    /// The tables of a run that writes several, each after its parent. It is serialized only if it
    /// is not empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableReport>,
    /// The files that could not be rewritten. They are unchanged.
    pub failures: Vec<Failure>,
    /// Warnings, for example about removed metadata and skipped files.
    pub warnings: Vec<String>,
}

/// The effect of the recipe on the files that have one schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SchemaReport {
    /// Identifies this schema among those of the run.
    pub id: String,
    /// The path or URL of one file with this schema.
    pub example: String,
    /// The number of files with this schema.
    pub files: u64,
    /// Each output leaf, with its source, its route and its total size in these files.
    pub columns: Vec<ColumnReport>,
    /// The paths of the input leaves whose values do not reach the output, whichever step removed
    /// them, in schema order.
    #[serde(default)]
    pub removed: Vec<String>,
    /// The paths of the fields that a `conform` step dropped.
    pub dropped: Vec<String>,
    /// The paths of the fields that a `conform` step filled with nulls.
    pub filled: Vec<String>,
    /// The name of the table that has `columns`, if the run writes several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
}

/// One table of a run that writes several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableReport {
    /// The name of the table.
    pub name: String,
    /// The name of the table whose rows contained this one's. `None` for the root.
    pub parent: Option<String>,
    /// The path or URL of the table's file or directory.
    pub location: String,
    /// The names of the columns.
    pub columns: Vec<String>,
    /// The number of files that this run wrote, or would write.
    pub files: u64,
    /// The number of rows written.
    pub rows: u64,
    /// The `CREATE TABLE` statement, if it was requested.
    pub ddl: Option<String>,
}

/// A file that could not be rewritten.
///
/// It serializes with the keys `file`, `message` and `hint`. A hint that refers to a [`Setting`]
/// adds the key `hint_parts`, so that another process can still [render](Self::render) it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "SerializedFailure", into = "SerializedFailure")]
#[non_exhaustive]
pub struct Failure {
    /// The path or URL of the input file.
    pub file: String,
    /// The error message. It refers to no [`Setting`].
    pub message: String,
    /// A suggestion for correcting the error.
    pub hint: Option<Hint>,
}

/// The progress of a rewrite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of input files that have been rewritten or have failed.
    pub files_done: u64,
    /// The number of input files to rewrite.
    pub files_total: u64,
    /// The number of input bytes processed.
    pub bytes_done: u64,
    /// The total size of the input files to rewrite, or 0 for a pipe.
    pub bytes_total: u64,
}

impl Report {
    /// Adds `other`, the report of other files of the same run. `seconds` becomes the maximum.
    pub fn merge(&mut self, other: Self) {
        let mut builder = ReportBuilder::default();
        builder.add_report(mem::take(self));
        builder.add_report(other);
        *self = builder.finish();
    }

    /// Returns a copy in which `format_setting` spells the settings in warnings and in each
    /// [failure](Failure::render).
    pub fn render(&self, format_setting: &dyn Fn(Setting) -> String) -> Self {
        let mut report = self.clone();
        for failure in &mut report.failures {
            *failure = failure.render(format_setting);
        }
        for warning in &mut report.warnings {
            if warning.starts_with(ESCAPE_WARNING_PREFIX) {
                *warning = build_escape_warning(self.escaped_cells).render(format_setting);
            }
        }
        report
    }
}

fn build_escape_warning(cell_count: u64) -> Hint {
    hint!(
        format!("{ESCAPE_WARNING_PREFIX} ({cell_count} in total); "),
        Setting::CsvRaw,
        " writes them unchanged"
    )
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl SchemaReport {
    /// Adds `other`, the report of other files with the same schema.
    fn merge(&mut self, other: Self) {
        self.files += other.files;
        if other.example < self.example {
            self.example = other.example;
        }
        for (column, other_column) in self.columns.iter_mut().zip(other.columns) {
            column.bytes += other_column.bytes;
            column.route = column.route.max(other_column.route);
        }
    }
}

impl Failure {
    /// Returns a copy whose hint is plain text, with each setting spelled by `format_setting`.
    pub fn render(&self, format_setting: &dyn Fn(Setting) -> String) -> Self {
        let hint = self.hint.as_ref().map(|hint| hint.render(format_setting));
        Self {
            hint: hint.map(Hint::from),
            ..self.clone()
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.file, self.message)
    }
}

/// The serde form of a [`Failure`].
#[derive(Serialize, Deserialize)]
struct SerializedFailure {
    file: String,
    message: String,
    /// The command-line text of the hint.
    hint: Option<String>,
    /// The parts of the hint, if one of them is a setting.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hint_parts: Vec<HintPart>,
}

impl From<Failure> for SerializedFailure {
    fn from(failure: Failure) -> Self {
        let is_setting = |part: &HintPart| matches!(part, HintPart::Setting(_));
        let hint_parts = match &failure.hint {
            Some(hint) if hint.parts().iter().any(is_setting) => hint.parts().to_vec(),
            _ => Vec::new(),
        };
        Self {
            file: failure.file,
            message: failure.message,
            hint: failure.hint.map(|hint| hint.to_string()),
            hint_parts,
        }
    }
}

impl From<SerializedFailure> for Failure {
    fn from(failure: SerializedFailure) -> Self {
        let hint = if failure.hint_parts.is_empty() {
            failure.hint.map(Hint::from)
        } else {
            Some(Hint::new(failure.hint_parts))
        };
        Self {
            file: failure.file,
            message: failure.message,
            hint,
        }
    }
}

/// Sums the results of tasks into a [`Report`] that does not depend on their order.
#[derive(Debug, Default)]
pub(crate) struct ReportBuilder {
    /// The counts and the failures.
    totals: Report,
    schemas_by_id: HashMap<String, SchemaReport>,
    warnings: BTreeSet<String>,
}

impl ReportBuilder {
    /// Adds the counts, schemas, failures and warnings of `report`.
    pub(crate) fn add_report(&mut self, report: Report) {
        let totals = &mut self.totals;
        totals.dry_run |= report.dry_run;
        totals.files += report.files;
        totals.already_done += report.already_done;
        totals.rows += report.rows;
        totals.input_bytes += report.input_bytes;
        totals.output_bytes += report.output_bytes;
        totals.escaped_cells += report.escaped_cells;
        totals.seconds = totals.seconds.max(report.seconds);
        totals.failures.extend(report.failures);
        totals.invalid_values += report.invalid_values;
        for table in report.tables {
            match totals
                .tables
                .iter_mut()
                .find(|other| other.name == table.name)
            {
                Some(other) => {
                    other.files += table.files;
                    other.rows += table.rows;
                }
                None => totals.tables.push(table),
            }
        }
        // `finish` creates these warnings again, with the totals.
        let has_total = |warning: &String| {
            warning.starts_with(ESCAPE_WARNING_PREFIX)
                || warning.starts_with(INVALID_WARNING_PREFIX)
        };
        self.warnings.extend(
            report
                .warnings
                .into_iter()
                .filter(|warning| !has_total(warning)),
        );
        for schema in report.schemas {
            match self.schemas_by_id.entry(schema.id.clone()) {
                Entry::Occupied(mut entry) => entry.get_mut().merge(schema),
                Entry::Vacant(entry) => {
                    entry.insert(schema);
                }
            }
        }
    }

    /// Counts `file_count` outputs that an earlier attempt completed.
    pub(crate) fn add_already_done(&mut self, file_count: usize) {
        self.totals.already_done += file_count as u64;
    }

    /// Returns whether an earlier attempt completed any output.
    pub(crate) fn has_completed_files(&self) -> bool {
        self.totals.already_done > 0
    }

    pub(crate) fn add_failure(&mut self, failure: Failure) {
        self.totals.failures.push(failure);
    }

    pub(crate) fn add_warnings(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings);
    }

    /// Returns the report, with sorted schemas, failures and warnings.
    pub(crate) fn finish(mut self) -> Report {
        if self.totals.escaped_cells > 0 {
            self.warnings
                .insert(build_escape_warning(self.totals.escaped_cells).to_string());
        }
        let invalid_count = self.totals.invalid_values;
        if invalid_count > 0 {
            self.warnings.insert(format!(
                "{INVALID_WARNING_PREFIX} ({invalid_count} in total)"
            ));
        }
        let mut report = Report {
            schemas: self.schemas_by_id.into_values().collect(),
            warnings: self.warnings.into_iter().collect(),
            ..self.totals
        };
        report.schemas.sort_by(|a, b| a.example.cmp(&b.example));
        report.failures.sort_by(|a, b| a.file.cmp(&b.file));
        report
    }
}
