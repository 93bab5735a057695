//! The passes over a run's inputs that precede planning: JSON inference, and the scans of steps
//! whose output schema depends on the data.

use arrow_schema::SchemaRef;
use nestwright_io::Control;
use nestwright_schema_ops::Recipe;

use super::partitions::{PartitionKeys, PathColumns};
use crate::error::{Result, ResultExt};
use crate::list::ResolvedInput;
use crate::options::RewriteOptions;
use crate::read::inference::{UnreadableFiles, resolve_json_schema};
use crate::read::json_schema::JsonSchema;
use crate::read::reader::InputReader;
use crate::scan::{Resolutions, ScanInput, scan_inputs};
use crate::task::TaskInput;

/// A listed input. Runs that share one that [`prepare_input`] returned do not analyze it again.
#[derive(Clone)]
pub(crate) struct PreparedInput {
    pub(crate) input: ResolvedInput,
    /// `None` if planning still has to compute it.
    pub(crate) analysis: Option<InputAnalysis>,
}

/// What reading all inputs of a run has shown.
#[derive(Clone)]
pub(crate) struct InputAnalysis {
    /// The schema to decode JSON with, or the settings to infer each input's.
    pub(crate) json_schema: Option<JsonSchema>,
    pub(crate) resolutions: Resolutions,
}

impl From<ResolvedInput> for PreparedInput {
    fn from(input: ResolvedInput) -> Self {
        Self {
            input,
            analysis: None,
        }
    }
}

/// Analyzes `input` for runs with `options` that are not in place. A pipe is spooled.
pub(crate) fn prepare_input(
    options: &RewriteOptions,
    mut input: ResolvedInput,
) -> Result<PreparedInput> {
    input.spool_pipe()?;
    let inputs = TaskInput::list_inputs(&input, options.input_format)?;
    let keys = PartitionKeys::new(input.files(), PathColumns::from_options(options));
    Ok(PreparedInput {
        analysis: Some(analyze_inputs(options, &Vec::from_iter(&inputs), &keys)?),
        input,
    })
}

/// Infers one schema for `inputs` if they are JSON, and resolves the recipe against them. A pipe
/// among them must be spooled.
pub(super) fn analyze_inputs(
    options: &RewriteOptions,
    inputs: &[&TaskInput],
    keys: &PartitionKeys,
) -> Result<InputAnalysis> {
    let control = options.create_control();
    let settings = options.create_json_schema()?;
    // Where an output depends on several inputs, none of them can be skipped.
    let unreadable_files = if options.is_merging() || options.derivation.is_some() {
        UnreadableFiles::Fail
    } else {
        UnreadableFiles::Skip
    };
    let json_schema = match inputs {
        [pipe @ TaskInput::Pipe { .. }] => open_reader(pipe, Some(&settings), &control)?
            .json_schema()
            .cloned(),
        _ => {
            let files = inputs.iter().filter_map(|input| input.as_file());
            let files: Vec<_> = files.map(|input| &input.file).collect();
            resolve_json_schema(&files, Some(&settings), unreadable_files, &control)?
        }
    };
    let resolutions = resolve_recipe(
        &options.recipe,
        inputs,
        json_schema.as_ref(),
        keys,
        &control,
    )?;
    Ok(InputAnalysis {
        json_schema,
        resolutions,
    })
}

/// Scans `inputs` for each step of `recipe` whose output schema depends on the data.
pub(crate) fn resolve_recipe(
    recipe: &Recipe,
    inputs: &[&TaskInput],
    json_schema: Option<&JsonSchema>,
    keys: &PartitionKeys,
    control: &Control,
) -> Result<Resolutions> {
    if inputs.is_empty() {
        return Ok(Resolutions::default());
    }
    let open_input = |input: &&TaskInput, control: &Control| {
        Ok(Some(ScanInput {
            name: input.to_string(),
            reader: open_reader(input, json_schema, control)?,
            parameters: keys.get_parameters(input.relative_path())?,
        }))
    };
    let plan_scan = |recipe: &Recipe, schema: &SchemaRef| {
        let recipe = recipe.clone().allow_missing_paths(inputs.len() > 1);
        keys.plan_scan(&recipe, schema)
    };
    scan_inputs(recipe, inputs, open_input, plan_scan, control)
}

/// Opens `input`. A pipe can be opened again only if it is spooled. An error names the input.
pub(crate) fn open_reader(
    input: &TaskInput,
    json_schema: Option<&JsonSchema>,
    control: &Control,
) -> Result<InputReader> {
    match input {
        TaskInput::File(input) => InputReader::from_file(&input.file, json_schema, control),
        TaskInput::Pipe { pipe, format } => match pipe.get_spooled_source() {
            Some(source) => InputReader::from_source(source, *format, json_schema, control),
            None => InputReader::from_pipe(pipe, *format, json_schema, control),
        }
        .with_path(pipe),
    }
}
