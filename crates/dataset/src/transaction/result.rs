//! Determines the logical schema and the partition columns of a run's result.

use arrow_schema::{DataType, Field, SchemaRef};
use nestwright_schema_ops::{Plan, Recipe};

use crate::error::{Result, ResultExt};
use crate::options::RewriteOptions;
use crate::plan::cache::{PlanCache, read_file_schemas};
use crate::plan::partitions::{KeyUsage, PartitionKeys, PathColumns};
use crate::plan::prepare::{PreparedInput, open_reader};
use crate::plan::unification::Unification;
use crate::task::TaskInput;

/// What a recipe makes of all inputs of a run.
pub(super) struct LogicalResult {
    /// It includes the partition columns.
    pub(super) schema: SchemaRef,
    /// The columns that have the unchanged values of the input's partition keys.
    pub(super) partition_columns: Vec<String>,
    /// If the input is a table, the plan for its annotated schema.
    pub(super) table_plan: Option<Plan>,
}

impl LogicalResult {
    /// Plans the recipe of `options` for `prepared`, which has been analyzed.
    pub(super) fn new(options: &RewriteOptions, prepared: &PreparedInput) -> Result<Self> {
        let analysis = prepared.analysis.as_ref().expect("the input is analyzed");
        let recipe = analysis.resolutions.apply_to(&options.recipe)?;
        let control = options.create_control();
        let files = prepared.input.files();
        let create_cache = |key_usage| {
            let columns = PathColumns {
                key_usage,
                ..PathColumns::from_options(options)
            };
            PlanCache::new(&recipe, PartitionKeys::new(files, columns))
                .allow_missing_paths(files.len() > 1)
        };

        let mut table_plan = None;
        let (schema, first_schema) = match prepared.input.as_delta_table() {
            Some(table) => {
                let table_schema = table.snapshot.schema();
                let plan = plan_table(options, &recipe, table_schema.annotated_schema());
                let plan = table_plan.insert(plan.with_path(table.root())?);
                (
                    plan.output().clone(),
                    table_schema.build_file_schema().into(),
                )
            }
            None => {
                let json_schema = analysis.json_schema.as_ref();
                let inputs = TaskInput::list_inputs(&prepared.input, options.input_format)?;
                let schemas = match files {
                    [] => vec![Ok(open_reader(&inputs[0], json_schema, &control)?
                        .schema()
                        .clone())],
                    files => read_file_schemas(&Vec::from_iter(files), json_schema, &control),
                };
                let schemas = schemas.into_iter().collect::<Result<Vec<_>>>()?;
                let cache = create_cache(KeyUsage::StoredColumns);
                let schema = unify_results(&cache, &inputs, &schemas)?;
                cache.check_paths_matched(files)?;
                (schema, schemas[0].clone())
            }
        };
        let cache = create_cache(KeyUsage::Columns);
        let targets = &cache.get_plan(&first_schema)?.key_targets;
        let keys = cache.partition_keys().names().iter();
        Ok(Self {
            schema,
            partition_columns: keys.filter_map(|key| targets.get(key)?.clone()).collect(),
            table_plan,
        })
    }
}

/// Plans `recipe` for `schema`, the logical schema of a table.
fn plan_table(options: &RewriteOptions, recipe: &Recipe, schema: &SchemaRef) -> Result<Plan> {
    let names = options.filename_column.iter();
    let columns = names.map(|name| Field::new(name, DataType::Utf8, true));
    Ok(recipe
        .clone()
        .parameter_columns(columns)
        .plan(schema.clone())?)
}

/// Returns the union of the results of `cache` for `schemas`, those of `inputs`.
fn unify_results(
    cache: &PlanCache,
    inputs: &[TaskInput],
    schemas: &[SchemaRef],
) -> Result<SchemaRef> {
    let mut visited = std::collections::HashSet::new();
    let mut plans = Vec::new();
    for (input, schema) in inputs.iter().zip(schemas) {
        if visited.insert(SchemaRef::as_ptr(schema)) {
            let plan = cache.get_plan(schema).with_path(input)?.plan.clone();
            plans.push((input.to_string(), plan));
        }
    }
    Ok(Unification::from_plans(&plans)?.schema().clone())
}
