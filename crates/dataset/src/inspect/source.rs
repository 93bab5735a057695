//! Opens the input of a read-only operation.

use std::path::{Path, PathBuf};

use arrow_schema::SchemaRef;
use nestwright_formats::{Format, InferenceOptions};
use nestwright_io::Control;
use nestwright_io::storage::StoreRegistry;
use nestwright_schema_ops::Recipe;

use crate::error::Result;
use crate::list::{PipeInput, ResolvedInput, resolve_input};
use crate::plan::cache::PlanCache;
use crate::plan::partitions::{KeyUsage, PartitionKeys, PathColumns};
use crate::plan::prepare::{open_reader, resolve_recipe};
use crate::read::inference::{UnreadableFiles, resolve_json_schema};
use crate::read::json_schema::JsonSchema;
use crate::read::reader::InputReader;
use crate::reason::UsageReason;
use crate::table::data_file::DataFile;
use crate::task::TaskInput;

/// The location of an input, and how to read it. [`Input`](crate::Input) documents the options.
#[derive(Clone, Debug)]
pub(super) struct InputOptions {
    pub(super) path: PathBuf,
    pub(super) format: Option<Format>,
    pub(super) declared_schema: Option<SchemaRef>,
    pub(super) inference: InferenceOptions,
    pub(super) columns: PathColumns,
    pub(super) table_version: Option<u64>,
}

/// An input whose schemas can be read.
pub(super) enum InputSource {
    Pipe {
        pipe: PipeInput,
        reader: Box<InputReader>,
    },
    Files {
        files: Vec<DataFile>,
        /// The schema of all files, if they are JSON Lines.
        json_schema: Option<JsonSchema>,
    },
}

impl InputOptions {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            format: None,
            declared_schema: None,
            inference: InferenceOptions::default(),
            columns: PathColumns::default(),
            table_version: None,
        }
    }

    pub(super) fn resolve_input(&self) -> Result<ResolvedInput> {
        resolve_input(
            &self.path,
            self.format,
            self.table_version,
            &StoreRegistry::default(),
        )?
        .list_table()
    }

    /// Returns the declared schema of JSON input, or the settings to infer one for `recipe`.
    pub(super) fn create_json_schema(&self, recipe: &Recipe) -> Result<JsonSchema> {
        JsonSchema::new(self.declared_schema.as_ref(), &self.inference, recipe)
    }

    /// Opens `input` if it is a pipe, and otherwise infers the schema of its JSON Lines files.
    ///
    /// Also returns the plans of `recipe`, which it resolves against all rows if it needs that.
    pub(super) fn open_source(
        &self,
        mut input: ResolvedInput,
        recipe: &Recipe,
        unreadable_files: UnreadableFiles,
        control: &Control,
    ) -> Result<(InputSource, PlanCache)> {
        input.check_format(self.format)?;
        match &mut input {
            ResolvedInput::Dataset(dataset) => dataset.check_plain_directory()?,
            ResolvedInput::Pipe(_) if self.columns.filename_column.is_some() => {
                return Err(UsageReason::FilenameOfPipe.into());
            }
            ResolvedInput::Pipe(pipe) if !recipe.is_resolved() => pipe.spool()?,
            _ => {}
        }
        let settings = self.create_json_schema(recipe)?;
        let inputs = TaskInput::list_inputs(&input, self.format)?;
        let files = input.files();
        let (source, json_schema) = if let ResolvedInput::Pipe(pipe) = &input {
            let reader = Box::new(open_reader(&inputs[0], Some(&settings), control)?);
            let json_schema = reader.json_schema().cloned();
            let pipe = pipe.clone();
            (InputSource::Pipe { pipe, reader }, json_schema)
        } else {
            let json_schema = resolve_json_schema(
                &Vec::from_iter(files),
                Some(&settings),
                unreadable_files,
                control,
            )?;
            let source = InputSource::Files {
                files: files.to_vec(),
                json_schema: json_schema.clone(),
            };
            (source, json_schema)
        };
        let mut columns = self.columns.clone();
        if input.is_table() {
            columns.key_usage = KeyUsage::StoredColumns;
        }
        let keys = PartitionKeys::new(files, columns);
        let resolutions = resolve_recipe(
            recipe,
            &Vec::from_iter(&inputs),
            json_schema.as_ref(),
            &keys,
            control,
        )?;
        let plans = PlanCache::new(&resolutions.apply_to(recipe)?, keys);
        Ok((source, plans.allow_missing_paths(files.len() > 1)))
    }
}

/// Calls `work` under one scheduler with the default limits, and passes it their `Control`.
pub(super) fn run_with_default_scheduler<T>(work: impl FnOnce(&Control) -> T) -> T {
    let control = Control::default();
    control.install(|| work(&control))
}
