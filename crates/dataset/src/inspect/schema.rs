//! The plans and the output schemas of a recipe for an input.

use std::collections::HashMap;

use arrow_schema::SchemaRef;
use nestwright_io::Control;
use nestwright_schema_ops::{Plan, Recipe};

use super::source::{InputOptions, InputSource};
use crate::error::{Result, ResultExt};
use crate::list::ResolvedInput;
use crate::plan::adapt::check_inference;
use crate::plan::cache::{FileSchema, read_file_schemas};
use crate::plan::union::SchemaUnion;
use crate::read::inference::UnreadableFiles;
use crate::read::reader::InputReader;

/// The unified output schema of an input, and its partition keys.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DatasetSchema {
    /// The fields of all files, each with the widest of its types.
    pub schema: SchemaRef,
    /// The keys of the `key=value` directories, outermost first, with the names that the recipe
    /// assigns to them. They are not fields of `schema`, unless the files store them too.
    pub partition_keys: Vec<String>,
}

/// The files of an input that have the same output fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SchemaGroup {
    /// The output schema of `example`.
    pub schema: SchemaRef,
    /// The path or URL of the first file.
    pub example: String,
    /// The number of files.
    pub file_count: u64,
}

/// The plans of a recipe for all files of an input.
pub(super) struct InputPlans {
    /// One entry for each distinct input schema, in the order of their first files.
    pub(super) groups: Vec<PlanGroup>,
    /// See [`DatasetSchema::partition_keys`].
    partition_keys: Vec<String>,
}

/// The plan for the files that have one input schema.
pub(super) struct PlanGroup {
    pub(super) plan: Plan,
    /// The path or URL of the first file.
    pub(super) example: String,
    file_count: u64,
}

/// Plans `recipe` for each distinct schema of `input`.
pub(super) fn plan_input(
    options: &InputOptions,
    input: ResolvedInput,
    recipe: &Recipe,
    control: &Control,
) -> Result<InputPlans> {
    let (source, cache) = options.open_source(input, recipe, UnreadableFiles::Fail, control)?;
    let (files, json_schema) = match source {
        InputSource::Files { files, json_schema } => (files, json_schema),
        InputSource::Pipe { pipe, mut reader } => {
            check_inference(reader.json_schema(), &cache, None).with_path(&pipe)?;
            let plan = cache
                .get_plan(reader.schema())
                .with_path(&pipe)?
                .plan
                .clone();
            let group = PlanGroup {
                plan: reader.add_range_index(plan, control)?,
                example: pipe.to_string(),
                file_count: 1,
            };
            return Ok(InputPlans {
                groups: vec![group],
                partition_keys: Vec::new(),
            });
        }
    };
    let schemas = read_file_schemas(&Vec::from_iter(&files), json_schema.as_ref(), control)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let file_schemas: Vec<_> = files
        .iter()
        .zip(&schemas)
        .map(|(file, schema)| FileSchema { file, schema })
        .collect();
    let mut groups = Vec::new();
    let validate = |_: &_| check_inference(json_schema.as_ref(), &cache, None).map(drop);
    for schema_plan in cache.plan_schemas(&file_schemas, validate)? {
        let file = &files[schema_plan.file_index];
        let mut plan = schema_plan.cached_plan.plan.clone();
        if plan.get_lost_range_index_length().is_some() {
            let mut reader = InputReader::from_file(file, json_schema.as_ref(), control)?;
            plan = reader.add_range_index(plan, control)?;
        }
        groups.push(PlanGroup {
            plan: cache.bind_plan(plan, &file.relative_path)?,
            example: file.location.to_string(),
            file_count: schema_plan.file_count as u64,
        });
    }
    cache.check_paths_matched(&files)?;
    let targets = &cache.get_plan(&schemas[0])?.key_targets;
    let keys = cache.partition_keys().names().iter();
    Ok(InputPlans {
        groups,
        partition_keys: keys.filter_map(|key| targets[key].clone()).collect(),
    })
}

impl InputPlans {
    /// Returns the union of the output schemas. Fails if two types of one field conflict.
    pub(super) fn unify_schemas(self) -> Result<DatasetSchema> {
        let mut union = SchemaUnion::default();
        for PlanGroup { plan, example, .. } in &self.groups {
            union
                .add_schema(plan.output(), example)
                .with_path(example)?;
        }
        Ok(DatasetSchema {
            schema: union.into_schema(),
            partition_keys: self.partition_keys,
        })
    }

    /// Groups the files by their output fields, regardless of the schema's metadata.
    pub(super) fn group_by_output(self) -> Vec<SchemaGroup> {
        let mut group_indices = HashMap::new();
        let mut schema_groups: Vec<SchemaGroup> = Vec::new();
        for group in self.groups {
            let schema = group.plan.output();
            let index = *group_indices
                .entry(schema.fields().clone())
                .or_insert(schema_groups.len());
            match schema_groups.get_mut(index) {
                Some(schema_group) => schema_group.file_count += group.file_count,
                None => schema_groups.push(SchemaGroup {
                    schema: schema.clone(),
                    example: group.example,
                    file_count: group.file_count,
                }),
            }
        }
        schema_groups
    }
}
