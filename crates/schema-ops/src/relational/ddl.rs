//! `CREATE TABLE` statements that both PostgreSQL and DuckDB accept.

use std::collections::HashMap;

use arrow_schema::{DataType, Field};

use super::columns::{INDEX_COLUMN, PARENT_ID_COLUMN, ROW_ID_COLUMN};
use super::table::{RelationalPlan, Table};
use crate::annotation::{JSON_EXTENSION, UUID_EXTENSION};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::hint::{Hint, Setting, hint};
use crate::name::quote_name;
use crate::types::{get_plain_type, get_precision_and_scale};

/// PostgreSQL truncates a longer identifier.
const MAX_NAME_BYTES: usize = 63;
/// The maximum number of columns in a PostgreSQL table.
const MAX_COLUMN_COUNT: usize = 1600;
/// The maximum precision of a decimal in DuckDB.
const MAX_PRECISION: i32 = 38;
/// The system columns that every PostgreSQL table has.
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// How the files that are loaded into the tables store their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueFormat {
    /// With their types, as in Parquet and Arrow.
    Typed,
    /// As text, as in CSV and JSON, where binary values are base64 and durations are ISO 8601.
    Text,
}

impl RelationalPlan {
    /// Returns the `CREATE TABLE` statement of each table, with its primary and foreign keys.
    ///
    /// # Errors
    ///
    /// If PostgreSQL or DuckDB would reject or change a name, such as one of more than 63 bytes.
    pub fn format_ddl(&self, value_format: ValueFormat) -> Result<Vec<String>, Error> {
        let tables = self.tables();
        Error::check_empty(check_tables(tables))?;
        // PostgreSQL names the index of a primary key `TABLE_pkey`, which a later table may need.
        let names_constraints = tables.iter().any(|table| table.name().contains("_pkey"));
        let statements = tables.iter().enumerate().map(|(index, table)| {
            let key_name = names_constraints.then(|| format!("{}_key{index}", tables[0].name()));
            let parent = table.parent_index().map(|index| &tables[index]);
            format_statement(table, parent, key_name.as_deref(), value_format)
        });
        Ok(statements.collect())
    }
}

/// Returns the statement for `table`, whose primary key constraint is named `key_name`.
fn format_statement(
    table: &Table,
    parent: Option<&Table>,
    key_name: Option<&str>,
    value_format: ValueFormat,
) -> String {
    let mut lines = Vec::new();
    for field in table.schema().fields() {
        let name = quote_identifier(field.name());
        let sql_type = format_sql_type(field, value_format);
        let constraint = if field.is_nullable() { "" } else { " NOT NULL" };
        lines.push(format!("{name} {sql_type}{constraint}"));
    }
    let [row_id, parent_id, index] =
        [ROW_ID_COLUMN, PARENT_ID_COLUMN, INDEX_COLUMN].map(quote_identifier);
    let prefix = key_name.map_or_default(|name| format!("CONSTRAINT {} ", quote_identifier(name)));
    if table.has_children() {
        lines.push(format!("{prefix}PRIMARY KEY ({row_id})"));
    } else if parent.is_some() {
        lines.push(format!("{prefix}PRIMARY KEY ({parent_id}, {index})"));
    }
    if let Some(parent) = parent {
        let parent_name = quote_identifier(parent.name());
        lines.push(format!(
            "FOREIGN KEY ({parent_id}) REFERENCES {parent_name} ({row_id})"
        ));
    }
    let name = quote_identifier(table.name());
    format!("CREATE TABLE {name} (\n  {}\n);", lines.join(",\n  "))
}

fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Returns the SQL type that stores the values of `field`, as files with `value_format` have them.
fn format_sql_type(field: &Field, value_format: ValueFormat) -> String {
    use DataType::*;
    let data_type = get_plain_type(field.data_type());
    if let Some((precision, scale)) = get_precision_and_scale(data_type) {
        // SQL requires a scale between 0 and the precision.
        let (precision, scale) = (precision.max(scale) - scale.min(0), scale.max(0));
        if precision <= MAX_PRECISION {
            return format!("numeric({precision}, {scale})");
        }
    }
    let is_typed = value_format == ValueFormat::Typed;
    let name = match (field.extension_type_name(), data_type) {
        (Some(UUID_EXTENSION), _) => "uuid",
        (Some(JSON_EXTENSION), _) => "json",
        (_, Boolean) => "boolean",
        (_, Int8 | Int16 | UInt8) => "smallint",
        (_, Int32 | UInt16) => "integer",
        (_, Int64 | UInt32) => "bigint",
        (_, UInt64) => "numeric(20, 0)",
        (_, Float16 | Float32) => "real",
        (_, Float64) => "double precision",
        (_, Date32 | Date64) => "date",
        (_, Time32(_) | Time64(_)) => "time",
        (_, Timestamp(_, None)) => "timestamp",
        (_, Timestamp(_, Some(_))) => "timestamptz",
        (_, Binary | LargeBinary | BinaryView | FixedSizeBinary(_)) if is_typed => "bytea",
        (_, Duration(_)) if is_typed => "bigint",
        (_, Interval(_)) if is_typed => "interval",
        (_, Union(..)) => "text",
        _ if data_type.is_nested() => "json",
        _ => "text",
    };
    name.to_owned()
}

/// Returns an error for each name or size of `tables` that a database does not accept.
fn check_tables(tables: &[Table]) -> Vec<Diagnostic> {
    let table_hint = hint!(
        "rename the lists with ",
        Setting::Step("rename"),
        ", or choose another ",
        Setting::RootName
    );
    let table_names = tables.iter().map(Table::name);
    let mut diagnostics = check_names(
        table_names,
        &[],
        |name| format!("table {name}"),
        &table_hint,
    );
    let column_hint = hint!("rename the field with ", Setting::Step("rename"));
    for table in tables {
        let table_name = quote_name(table.name());
        let fields = table.schema().fields();
        if !(1..=MAX_COLUMN_COUNT).contains(&fields.len()) {
            let message = format!(
                "cannot create the DDL for table {table_name}: it has {} columns, expected 1 to \
                 {MAX_COLUMN_COUNT}",
                fields.len()
            );
            diagnostics.push(Diagnostic::new(ErrorKind::Limit, message));
        }
        diagnostics.extend(check_names(
            fields.iter().map(|field| field.name().as_str()),
            &SYSTEM_COLUMNS,
            |name| format!("column {name} of table {table_name}"),
            &column_hint,
        ));
    }
    diagnostics
}

/// Returns an error with `hint` for each of `names` that is invalid, is one of `reserved_names`, or
/// conflicts with an earlier one. `describe` returns the subject of the message for a quoted name.
fn check_names<'a>(
    names: impl Iterator<Item = &'a str>,
    reserved_names: &[&str],
    describe: impl Fn(&str) -> String,
    hint: &Hint,
) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let mut names_by_lowercase = HashMap::new();
    for name in names {
        let (kind, problem) = if name.len() > MAX_NAME_BYTES {
            let problem = format!(
                "has {} bytes, expected at most {MAX_NAME_BYTES}",
                name.len()
            );
            (ErrorKind::Limit, problem)
        } else if name.is_empty() || name.contains('\0') {
            (ErrorKind::Type, "is empty or contains U+0000".to_owned())
        } else if reserved_names.contains(&name) {
            (
                ErrorKind::Collision,
                "is that of a PostgreSQL system column".to_owned(),
            )
        } else if let Some(other) = names_by_lowercase.insert(name.to_ascii_lowercase(), name) {
            let other = quote_name(other);
            let problem = format!("differs from {other} only in letter case, which DuckDB ignores");
            (ErrorKind::Collision, problem)
        } else {
            continue;
        };
        let name = quote_name(name);
        let message = format!(
            "cannot create the DDL for {}: the name {problem}",
            describe(&name)
        );
        diagnostics.push(
            Diagnostic::new(kind, message)
                .with_path(name)
                .with_hint(hint.clone()),
        );
    }
    diagnostics
}
