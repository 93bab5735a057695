//! The keyword arguments that say how to read an input, for both reading and rewriting.

use arrow_schema::SchemaRef;
use nestwright::formats::OnConflict;
use nestwright::{Format, Type};
use pyo3::prelude::*;

use crate::arguments::parse_optional;
use crate::capsule::import_field;
use crate::error::new_usage_error;
use crate::schema::Schema;

/// The converted values of the Python class `ReadOptions`.
#[pyclass(frozen, module = "nestwright._native")]
pub(crate) struct ReadOptions {
    pub(crate) format: Option<Format>,
    pub(crate) schema: Option<SchemaRef>,
    pub(crate) field_types: Vec<(String, Type)>,
    pub(crate) on_conflict: OnConflict,
    pub(crate) partition_columns: bool,
    pub(crate) filename_column: Option<String>,
    pub(crate) table_version: Option<u64>,
}

/// Applies the [`ReadOptions`] `$options` to `$builder`, an `Input` or a `Rewrite`.
macro_rules! configure_input {
    ($builder:expr, $options:expr) => {{
        let builder = $builder
            .from($options.format)
            .schema($options.schema.clone())
            .table_version($options.table_version)
            .on_conflict($options.on_conflict)
            .partition_columns($options.partition_columns)
            .filename_column($options.filename_column.clone());
        let field_types = $options.field_types.iter().cloned();
        field_types.fold(builder, |builder, (path, data_type)| {
            builder.field_type(path, data_type)
        })
    }};
}
pub(crate) use configure_input;

#[pymethods]
impl ReadOptions {
    #[new]
    #[pyo3(signature = (
        *, source_format = None, schema = None, types = Vec::new(), on_conflict = "text",
        partition_columns = false, filename_column = None, table_version = None,
    ))]
    fn new(
        source_format: Option<&str>,
        schema: Option<&Schema>,
        types: Vec<(String, Bound<'_, PyAny>)>,
        on_conflict: &str,
        partition_columns: bool,
        filename_column: Option<String>,
        table_version: Option<u64>,
    ) -> PyResult<Self> {
        let convert_type = |(path, data_type): (String, Bound<'_, PyAny>)| {
            Ok(match data_type.extract::<String>() {
                Ok(ddl) => (path, ddl.into()),
                Err(_) => (path, import_field(&data_type)?.into()),
            })
        };
        Ok(Self {
            format: parse_optional(source_format)?,
            schema: schema.map(Schema::inner).cloned(),
            field_types: types
                .into_iter()
                .map(convert_type)
                .collect::<PyResult<_>>()?,
            on_conflict: match on_conflict {
                "text" => OnConflict::Text,
                "error" => OnConflict::Error,
                other => {
                    let message = format!("on_conflict must be 'text' or 'error', not {other:?}");
                    return Err(new_usage_error(message));
                }
            },
            partition_columns,
            filename_column,
            table_version,
        })
    }
}
