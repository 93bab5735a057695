//! The public builder of the read-only operations.

use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::SchemaRef;
use nestwright_formats::{Format, OnConflict, write_json_lines};
use nestwright_schema_ops::diff::{Diff, diff};
use nestwright_schema_ops::{Plan, Recipe, Type};

use super::head::read_head;
use super::load::read_schema;
use super::schema::{DatasetSchema, InputPlans, SchemaGroup, plan_input};
use super::source::{InputOptions, run_with_default_scheduler};
use crate::error::Error;
use crate::plan::partitions::KeyUsage;

/// A file, a directory, a glob, a URL, or `-` for standard input.
///
/// Partition keys are stored in directory names and not in the files, so they are not among its
/// columns without [`partition_columns`](Self::partition_columns).
///
/// ```
/// use nestwright::{Flatten, Input, Recipe};
///
/// let people = Input::new("../../testdata/spark_people.parquet");
/// let recipe = Recipe::new().flatten(Flatten::new());
/// assert_eq!(people.output_schema(&recipe)?.field(0).name(), "name_firstname");
///
/// let (_, batches) = people.head(&recipe, 2)?;
/// assert_eq!(batches[0].num_rows(), 2);
/// # Ok::<(), nestwright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Input {
    options: InputOptions,
}

impl Input {
    /// Creates an input for `location`, without reading anything.
    pub fn new(location: impl AsRef<Path>) -> Self {
        Self {
            options: InputOptions::new(location.as_ref()),
        }
    }

    /// Sets the format, which overrides the file extension. In a directory, only the files of this
    /// format are read.
    pub fn from(mut self, format: impl Into<Option<Format>>) -> Self {
        self.options.format = format.into();
        self
    }

    /// Sets the schema of JSON Lines, which is otherwise inferred.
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

    /// Sets whether the `key=value` directories are string columns at the end of the schema.
    pub fn partition_columns(mut self, partition_columns: bool) -> Self {
        self.options.columns.key_usage = if partition_columns {
            KeyUsage::StoredColumns
        } else {
            KeyUsage::Directories
        };
        self
    }

    /// Sets the `name` of a column that contains each row's path, relative to the input.
    pub fn filename_column(mut self, name: impl Into<Option<String>>) -> Self {
        self.options.columns.filename_column = name.into();
        self
    }

    /// Sets the `version` of the Delta table to read. The default is the latest.
    pub fn table_version(mut self, version: impl Into<Option<u64>>) -> Self {
        self.options.table_version = version.into();
        self
    }

    /// Returns the plan of `recipe` for each distinct schema, after the path or URL of one file
    /// with that schema. Of Parquet, only the footers are read.
    pub fn plan(&self, recipe: &Recipe) -> Result<Vec<(String, Plan)>, Error> {
        let groups = self.plan_schemas(recipe)?.groups.into_iter();
        Ok(groups.map(|group| (group.example, group.plan)).collect())
    }

    /// Returns the output schema of `recipe`. If the files differ, it has the fields of all of
    /// them, matched by name, each with the type that `conform` widens its other types to.
    pub fn output_schema(&self, recipe: &Recipe) -> Result<SchemaRef, Error> {
        Ok(self.dataset_schema(recipe)?.schema)
    }

    /// Returns the [output schema](Self::output_schema) of `recipe` with the partition keys.
    pub fn dataset_schema(&self, recipe: &Recipe) -> Result<DatasetSchema, Error> {
        self.plan_schemas(recipe)?.unify_schemas()
    }

    /// Returns each distinct output schema of `recipe`, in the order of their first files. Their
    /// types may conflict. JSON files have one schema, which is inferred from all of them.
    pub fn output_schemas(&self, recipe: &Recipe) -> Result<Vec<SchemaGroup>, Error> {
        Ok(self.plan_schemas(recipe)?.group_by_output())
    }

    fn plan_schemas(&self, recipe: &Recipe) -> Result<InputPlans, Error> {
        run_with_default_scheduler(|control| {
            let input = self.options.resolve_input()?;
            plan_input(&self.options, input, recipe, control)
        })
    }

    /// Returns the changes from this input's schema to that of `new`. Either may also be a file of
    /// Spark JSON or DDL.
    pub fn diff(&self, new: &Self) -> Result<Diff, Error> {
        run_with_default_scheduler(|control| {
            let old_schema = read_schema(&self.options, control)?;
            let new_schema = read_schema(&new.options, control)?;
            Ok(diff(&old_schema, &new_schema))
        })
    }

    /// Returns the output schema of `recipe`, with the fields of all files, and its first
    /// `row_count` rows.
    ///
    /// Of the files after those rows only the schemas are read, and their errors are ignored.
    pub fn head(
        &self,
        recipe: &Recipe,
        row_count: usize,
    ) -> Result<(SchemaRef, Vec<RecordBatch>), Error> {
        let rows = run_with_default_scheduler(|control| {
            read_head(&self.options, recipe, row_count, None, control)
        })?;
        Ok((rows.schema, rows.batches))
    }

    /// Returns the rows of [`head`](Self::head) as JSON Lines. From JSON Lines, a value that no
    /// step casts keeps its exact text.
    pub fn head_as_json_lines(&self, recipe: &Recipe, row_count: usize) -> Result<String, Error> {
        run_with_default_scheduler(|control| {
            let format = Some(Format::JsonLines);
            let rows = read_head(&self.options, recipe, row_count, format, control)?;
            let batches = RecordBatchIterator::new(rows.batches.into_iter().map(Ok), rows.schema);
            let mut text = Vec::new();
            write_json_lines(batches, &mut text)?;
            Ok(String::from_utf8_lossy_owned(text))
        })
    }
}
