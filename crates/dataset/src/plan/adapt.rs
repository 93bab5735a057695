//! Adapts the plan of a schema to one input, where the result depends on more than the schema.

use arrow_schema::SchemaRef;
use nestwright_formats::{Error as FormatError, Format, SchemaOrigin, plan_source_text};
use nestwright_io::Control;
use nestwright_parquet::DecodeScope;
use nestwright_schema_ops::plan::CallHandling;
use nestwright_schema_ops::{Plan, Step};

use super::cache::PlanCache;
use crate::error::Result;
use crate::read::json_schema::JsonSchema;
use crate::read::reader::{InputReader, get_input_row_limit};

/// How the rows of an input will be used.
#[derive(Clone, Copy)]
pub(crate) struct ReadRequest {
    /// The format that they are written as, or `None` for batches that are returned to the caller.
    pub(crate) output_format: Option<Format>,
    /// The maximum number of output rows that are needed.
    pub(crate) row_limit: usize,
}

/// Returns the warnings about the fields of `json_schema`, if it is inferred, that the recipe of
/// `plans` writes as `output_format`.
///
/// Fails if such a field is mixed and conflicts are errors, or if a step that removes or masks
/// fields would miss a key in a mixed field or an inferred map.
pub(crate) fn check_inference(
    json_schema: Option<&JsonSchema>,
    plans: &PlanCache,
    output_format: Option<Format>,
) -> Result<Vec<String>> {
    let Some(JsonSchema::Inferred(inferred)) = json_schema else {
        return Ok(Vec::new());
    };
    let cached_plan = plans.get_plan(inferred.schema())?;
    let mut warnings = Vec::new();
    if let Some(schema) = inferred.schema_with_hidden_keys() {
        plans.get_plan(schema)?;
        let removed_leaves = cached_plan.get_removed_leaves();
        warnings = inferred
            .check_fields(removed_leaves)
            .map_err(FormatError::from)?;
    }
    if output_format == Some(Format::Parquet) {
        warnings.extend(inferred.check_null_fields(&cached_plan.plan));
    }
    Ok(warnings.iter().map(ToString::to_string).collect())
}

/// Adapts `plan`, which `plans` created for the schema of `reader`, to the data of `reader`.
///
/// It also sets the schema of `reader` to the types that the returned plan reads.
pub(crate) fn adapt_plan(
    plan: Plan,
    reader: &mut InputReader,
    plans: &PlanCache,
    request: ReadRequest,
    control: &Control,
) -> Result<Plan> {
    let plan = match (reader.format(), request.output_format) {
        (Format::JsonLines, Some(Format::JsonLines)) => {
            keep_source_text(&plan, plans, reader.json_schema())
        }
        _ => resolve_int96_units(plan, reader, plans, request, control)?,
    };
    reader.set_schema(plan.input().clone());
    reader.add_range_index(plan, control)
}

/// Returns `plan` for the units in which the INT96 leaves of `reader` decode exactly.
fn resolve_int96_units(
    plan: Plan,
    reader: &mut InputReader,
    plans: &PlanCache,
    request: ReadRequest,
    control: &Control,
) -> Result<Plan> {
    let is_parquet_rewrite = request.output_format == Some(Format::Parquet);
    let scope = if is_parquet_rewrite {
        DecodeScope::Rewrite(&plan)
    } else {
        DecodeScope::Rows(&plan, get_input_row_limit(&plan, request.row_limit))
    };
    let Some(schema) = reader.resolve_int96_units(scope, control)? else {
        return Ok(plan);
    };
    if is_parquet_rewrite {
        // A cast to microseconds must remain a cast, or the leaf would stay INT96.
        return Ok(plan.with_input_types(schema, CallHandling::Keep));
    }
    Ok(plans.get_plan(&schema)?.plan.clone())
}

/// Returns `plan` for JSON to JSON, where a value that no step casts keeps its exact text.
fn keep_source_text(plan: &Plan, plans: &PlanCache, json_schema: Option<&JsonSchema>) -> Plan {
    let specifies_types = plans.recipe().steps().iter().any(Step::specifies_types);
    let plan_output_schema = |schema: &SchemaRef| {
        if !specifies_types {
            return None;
        }
        Some(plans.get_plan(schema).ok()?.plan.output().clone())
    };
    let origin = match json_schema {
        Some(JsonSchema::Inferred(inferred)) => SchemaOrigin::Inferred {
            declared_paths: inferred.declared_paths(),
            plan_output: &plan_output_schema,
        },
        _ => SchemaOrigin::Declared,
    };
    plan_source_text(plan, &origin)
}
