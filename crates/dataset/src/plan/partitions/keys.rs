//! The partition keys of a run, and their values for each file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use nestwright_io::storage::Location;
use nestwright_schema_ops::plan::Literal;
use nestwright_schema_ops::{FieldMapping, Plan, Recipe, Step};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::options::RewriteOptions;
use crate::table::data_file::DataFile;
use crate::table::partition_path::{Partition, iter_partitions};

/// The name of each partition key in the output's directories, by its name in the input's. It is
/// `None` for a key that leaves the paths.
pub(crate) type KeyTargets = BTreeMap<String, Option<String>>;

/// How steps see partition keys, and where the output stores them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum KeyUsage {
    /// Steps can rename and list keys, which all stay directories.
    #[default]
    Directories,
    /// Keys are columns. One whose values no step changes stays a directory, and is not stored.
    Columns,
    /// Keys are columns, and are stored in the files.
    StoredColumns,
}

/// The options that derive columns from paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PathColumns {
    pub(crate) key_usage: KeyUsage,
    pub(crate) filename_column: Option<String>,
    /// The mapping to the new files of a table, which follows the removal of the keys.
    pub(crate) output_mapping: Option<FieldMapping>,
}

impl PathColumns {
    pub(crate) fn from_options(options: &RewriteOptions) -> Self {
        let key_usage = if options.single_file {
            KeyUsage::StoredColumns
        } else if options.partition_columns || options.table_output.is_some() {
            KeyUsage::Columns
        } else {
            KeyUsage::Directories
        };
        Self {
            key_usage,
            filename_column: options.filename_column.clone(),
            output_mapping: options
                .table_output
                .as_ref()
                .map(|table| table.mapping.clone()),
        }
    }
}

/// The partition keys of a run, percent-decoded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PartitionKeys {
    /// The keys of the directories below the dataset's root, in order of first appearance.
    pub(super) names: Vec<String>,
    /// The keys of the directories that contain the output. A reader of the enclosing dataset sees
    /// them as columns.
    pub(super) enclosing_names: Vec<String>,
    /// Whether those directories contain the input too.
    pub(super) is_in_place: bool,
    pub(super) columns: PathColumns,
    /// The mapping from the files to their table. The keys are then its typed partition columns.
    pub(super) input_mapping: Option<FieldMapping>,
}

impl PartitionKeys {
    /// Collects the keys in the relative paths of `files`.
    pub(crate) fn new<'a>(
        files: impl IntoIterator<Item = &'a DataFile>,
        mut columns: PathColumns,
    ) -> Self {
        let mut files = files.into_iter().peekable();
        let input_mapping = files.peek().and_then(|file| file.view.mapping.clone());
        if input_mapping.is_some() && columns.key_usage == KeyUsage::Directories {
            columns.key_usage = KeyUsage::Columns;
        }
        let mut visited = HashSet::new();
        let names = files
            .flat_map(|file| iter_partitions(&file.relative_path))
            .filter(|partition| visited.insert(partition.key.clone()))
            .map(|partition| partition.key.into_owned())
            .collect();
        Self {
            names,
            columns,
            input_mapping,
            ..Self::default()
        }
    }

    /// Adds the keys of `output_directory` and of the consecutive partition directories above it.
    pub(crate) fn with_output_directory(
        self,
        output_directory: &Location,
        is_in_place: bool,
    ) -> Result<Self> {
        let enclosing_names = output_directory
            .canonicalize()?
            .ancestors()
            .map_while(|directory| Some(Partition::parse(&directory.file_name())?.key.into_owned()))
            .collect();
        Ok(Self {
            enclosing_names,
            is_in_place,
            ..self
        })
    }

    /// Returns the keys below the dataset's root, in order of first appearance.
    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// Returns the parameters of plans for the file at `relative_path`. A key that the path lacks
    /// is null.
    pub(crate) fn get_parameters(
        &self,
        relative_path: &str,
    ) -> Result<HashMap<String, Option<Literal>>> {
        let mut parameters: HashMap<_, _> =
            self.names.iter().map(|key| (key.clone(), None)).collect();
        for partition in iter_partitions(relative_path) {
            let value = partition.decode_value();
            let literal = value.map(|value| Literal::Text(value.into_owned()));
            parameters.insert(partition.key.into_owned(), literal);
        }
        if let Some(name) = &self.columns.filename_column {
            parameters.insert(name.clone(), Some(Literal::Text(relative_path.to_owned())));
        }
        if let Some(mapping) = &self.input_mapping {
            mapping
                .parse_parameters(&mut parameters)
                .map_err(nestwright_schema_ops::Error::from)?;
        }
        Ok(parameters)
    }

    /// Returns `plan`, which was made with these keys, for the file at `relative_path`.
    pub(crate) fn bind_plan(&self, plan: Plan, relative_path: &str) -> Result<Plan> {
        let has_key_columns =
            self.columns.key_usage != KeyUsage::Directories && !self.names.is_empty();
        if !has_key_columns && self.columns.filename_column.is_none() {
            return Ok(plan);
        }
        plan.bind_parameters(&self.get_parameters(relative_path)?)
            .map_err(|error| nestwright_exec::Error::UnboundParameter(error).into())
    }

    /// Returns the targets that the rename steps of `recipe` give the keys.
    pub(crate) fn apply_renames(&self, recipe: &Recipe) -> Result<KeyTargets> {
        if self.names.is_empty() {
            return Ok(KeyTargets::new());
        }
        let plan = recipe
            .map_steps(Step::to_optional_rename)
            .plan(build_key_schema(&self.names))?;
        let new_names = plan.output().fields().iter();
        let new_names = new_names.map(|field| Some(field.name().clone()));
        Ok(self.names.iter().cloned().zip(new_names).collect())
    }

    /// Returns the keys whose values are in the paths of the outputs, whatever the recipe is.
    pub(super) fn iter_fixed_keys(&self) -> impl Iterator<Item = &String> {
        let names = (self.columns.key_usage == KeyUsage::Directories).then_some(&self.names);
        let enclosing_names = self.is_in_place.then_some(&self.enclosing_names);
        names.into_iter().chain(enclosing_names).flatten()
    }
}

pub(super) fn build_key_field(key: &str) -> Field {
    Field::new(key, DataType::Utf8, true)
}

pub(super) fn build_key_schema<'a>(keys: impl IntoIterator<Item = &'a String>) -> SchemaRef {
    let fields: Vec<_> = keys.into_iter().map(|key| build_key_field(key)).collect();
    Arc::new(Schema::new(fields))
}

/// Compares names as Spark, Hive and DuckDB do when they match a key with a column.
pub(super) fn equals_ignoring_case(left: &str, right: &str) -> bool {
    left.chars()
        .flat_map(char::to_lowercase)
        .eq(right.chars().flat_map(char::to_lowercase))
}
