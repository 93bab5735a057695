//! Prints the report of a rewrite as text.

use std::collections::{BTreeMap, HashSet};
use std::io;

use clap::builder::styling::Style;
use indicatif::{HumanBytes, HumanCount};
use nestwright::{Report, Route, SchemaReport, TableReport};

use crate::table::{TableColumn, print_table};
use crate::terminal::{BOLD, CYAN, StandardOutput, YELLOW, print_message};

/// The number of columns of a child table that the summary names.
const MAX_LISTED_COLUMNS: usize = 8;

/// Prints a table for each input schema, with the source, route and size of each output column.
/// A second table lists the removed input leaves, if there are any.
pub(crate) fn print_column_routes(stdout: &mut StandardOutput, report: &Report) -> io::Result<()> {
    for (schema_index, schema) in report.schemas.iter().enumerate() {
        if schema_index > 0 {
            stdout.write_line(Style::new(), "")?;
        }
        if let Some(table_name) = &schema.table {
            stdout.write_line(BOLD, table_name)?;
        }
        let mut schemas = report.schemas.iter();
        if schemas.any(|other| other.table == schema.table && !std::ptr::eq(other, schema)) {
            let file_count = format_count(schema.files, "file");
            stdout.write_line(BOLD, &format!("{file_count}, such as {}", schema.example))?;
        }
        let columns = &schema.columns;
        let paths = columns.iter().map(|column| Some(&column.path));
        let sources = columns
            .iter()
            .map(|column| column.source.as_deref().or(Some("(new)")));
        let routes = columns.iter().map(|column| Some(column.route.to_string()));
        let sizes = columns
            .iter()
            .map(|column| Some(HumanCount(column.bytes).to_string()));
        let table = [
            TableColumn::new("column", paths),
            TableColumn::new("source", sources),
            TableColumn::new("route", routes),
            TableColumn::new("bytes", sizes).with_right_alignment(true),
        ];
        print_table(stdout, &table)?;
        if !schema.removed.is_empty() {
            stdout.write_line(Style::new(), "")?;
            let removed = TableColumn::new("removed", schema.removed.iter().map(Some));
            print_table(stdout, &[removed])?;
        }
    }
    Ok(())
}

pub(crate) fn print_warnings(report: &Report) {
    for warning in &report.warnings {
        print_message(YELLOW, "warning", warning);
    }
}

/// Prints the fields that `--conform` dropped or filled, then one line with the totals of the run.
pub(crate) fn print_summary(report: &Report) {
    print_path_note(report, "dropped", |schema| &schema.dropped);
    print_path_note(report, "filled with nulls", |schema| &schema.filled);
    print_table_columns(&report.tables);
    let mut line = if report.dry_run {
        let file_count = if report.tables.is_empty() {
            report.schemas.iter().map(|schema| schema.files).sum()
        } else {
            report.files
        };
        format!(
            "Dry run of {}, nothing written{}",
            format_count(file_count, "file"),
            format_route_counts(report)
        )
    } else {
        format!(
            "Wrote {} to {} ({}, {})",
            format_count(report.rows, "row"),
            format_count(report.files, "file"),
            HumanBytes(report.output_bytes),
            format_duration(report.seconds),
        )
    };
    if let Some(version) = report.table_version {
        line += &format!("; committed version {version}");
    }
    if report.already_done > 0 {
        line += &format!(
            "; {} already done",
            format_count(report.already_done, "file")
        );
    }
    print_message(Style::new(), "", line);
}

/// Prints the location and the first columns of each of `tables`.
fn print_table_columns(tables: &[TableReport]) {
    let location_widths = tables.iter().map(|table| table.location.chars().count());
    let width = location_widths.max().unwrap_or(0);
    for TableReport {
        location, columns, ..
    } in tables
    {
        let mut names = columns[..columns.len().min(MAX_LISTED_COLUMNS)].join(", ");
        if columns.len() > MAX_LISTED_COLUMNS {
            names += ", …";
        }
        print_message(Style::new(), "", format!("{location:width$}  {names}"));
    }
}

/// Returns the number of distinct column paths on each route, such as `: 2 columns copied, 1 encoded`.
fn format_route_counts(report: &Report) -> String {
    let mut paths_by_route: BTreeMap<Route, HashSet<&str>> = BTreeMap::new();
    for column in report.schemas.iter().flat_map(|schema| &schema.columns) {
        paths_by_route
            .entry(column.route)
            .or_default()
            .insert(&column.path);
    }
    let mut text = String::new();
    for (route, paths) in paths_by_route {
        let verb = match route {
            Route::Copy => "copied",
            Route::Relevel => "relevelled",
            Route::Recompress => "recompressed",
            Route::Encode => "encoded",
        };
        let column_count = paths.len() as u64;
        text += &if text.is_empty() {
            format!(": {} {verb}", format_count(column_count, "column"))
        } else {
            format!(", {} {verb}", HumanCount(column_count))
        };
    }
    text
}

/// Prints `label` and the distinct paths that `get_paths` returns for all schemas, if there are any.
fn print_path_note(
    report: &Report,
    label: &str,
    get_paths: impl Fn(&SchemaReport) -> &Vec<String>,
) {
    let mut seen_paths = HashSet::new();
    let mut paths = Vec::new();
    for path in report.schemas.iter().flat_map(get_paths) {
        if seen_paths.insert(path) {
            paths.push(path.as_str());
        }
    }
    if !paths.is_empty() {
        print_message(CYAN, "note", format!("{label}: {}", paths.join(", ")));
    }
}

/// Returns `count` followed by the singular or plural of `noun`.
pub(crate) fn format_count(count: u64, noun: &str) -> String {
    let suffix = if count == 1 { "" } else { "s" };
    format!("{} {noun}{suffix}", HumanCount(count))
}

fn format_duration(seconds: f64) -> String {
    if seconds < 1.0 {
        format!("{:.1} ms", seconds * 1e3)
    } else {
        format!("{seconds:.1} s")
    }
}
