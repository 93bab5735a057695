//! One output schema for all inputs of a run that merges them, and the plans that convert to it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use arrow_schema::{Field, Metadata, Schema, SchemaRef};
use nestwright_io::scheduler::lock;
use nestwright_schema_ops::diff::diff;
use nestwright_schema_ops::plan::{CallHandling, Expr, FieldIndex, SchemaIndex, Stage};
use nestwright_schema_ops::text::format_type;
use nestwright_schema_ops::{Conform, Plan, Recipe};

use super::union::SchemaUnion;
use crate::error::{Result, ResultExt};
use crate::reason::RejectionReason;
use crate::resume::field_digest::digest_fields;

/// The schema of every output of a run.
pub(crate) struct Unification {
    /// It has the metadata entries on which all inputs agree.
    schema: SchemaRef,
    /// A digest of the fields, for stamps.
    digest: String,
    /// The plan that converts each result of the recipe, or `None` if it needs no conversion.
    conversions: Mutex<HashMap<SchemaRef, Option<Plan>>>,
}

impl Unification {
    pub(crate) fn new(schema: SchemaRef) -> Self {
        Self {
            digest: digest_fields(schema.fields()).finish(),
            schema,
            conversions: Mutex::default(),
        }
    }

    /// Unifies the results of `plans`, each of which comes with the location of one of its inputs.
    ///
    /// The error of a conflict names the field and both inputs.
    pub(crate) fn from_plans(plans: &[(String, Plan)]) -> Result<Self> {
        let mut results = Vec::new();
        for (file, plan) in plans {
            results.push((file, plan.output().clone()));
            // Only an input whose row count is the length of its range index gets this column.
            if let Some(length) = plan.get_lost_range_index_length() {
                results.push((file, plan.with_range_index_column(length).output().clone()));
            }
        }
        let mut union = SchemaUnion::default();
        let mut metadata: Option<Metadata> = None;
        for (file, schema) in &results {
            union.add_schema(schema, file).with_path(file)?;
            metadata
                .get_or_insert_with(|| schema.metadata().clone())
                .retain(|key, value| schema.metadata().get(key) == Some(value));
        }
        check_extension_types(&results)?;
        let fields = union.into_schema().fields().clone();
        let schema = Schema::new_with_metadata(fields, metadata.unwrap_or_default());
        let unification = Self::new(Arc::new(schema));
        for (file, schema) in &results {
            unification.get_conversion(schema).with_path(file)?;
        }
        Ok(unification)
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn digest(&self) -> &str {
        &self.digest
    }

    /// Returns whether a schema that was unified or extended so far has other fields.
    pub(super) fn has_conversions(&self) -> bool {
        lock(&self.conversions).values().any(Option::is_some)
    }

    /// Returns `plan` with the unified fields as its output. Their layouts may still differ.
    ///
    /// `planned_schema` is the output before `plan` was adapted to its input. A leaf that has
    /// changed since then, such as JSON source text or an INT96, keeps its new type.
    pub(crate) fn extend_adapted_plan(
        &self,
        plan: Plan,
        planned_schema: &SchemaRef,
    ) -> Result<Plan> {
        let has_index_column = plan.output().fields().len() > planned_schema.fields().len();
        let schema = if has_index_column {
            plan.output()
        } else {
            planned_schema
        };
        let Some(mut conversion) = self.get_conversion(schema)? else {
            return Ok(plan);
        };
        if conversion.input() != plan.output() {
            conversion = conversion.with_input_types(plan.output().clone(), CallHandling::Keep);
        }
        let [Stage::Reshape(first_stage), later_stages @ ..] = plan.stages() else {
            return Ok(plan);
        };
        if is_identity(&plan) {
            return Ok(conversion);
        }
        let later_stages = [later_stages, conversion.stages()].concat();
        Ok(Plan::new(
            first_stage.clone(),
            later_stages,
            plan.notes().to_vec(),
        ))
    }

    fn get_conversion(&self, schema: &SchemaRef) -> Result<Option<Plan>> {
        if schema.fields() == self.schema.fields() {
            return Ok(None);
        }
        let mut conversions = lock(&self.conversions);
        if let Some(conversion) = conversions.get(schema) {
            return Ok(conversion.clone());
        }
        let mut conversion = None;
        if !diff(schema, &self.schema).is_empty() {
            let recipe = Recipe::new().conform(Conform::new(self.schema.clone()));
            conversion = Some(recipe.plan(schema.clone())?);
        }
        conversions.insert(schema.clone(), conversion.clone());
        Ok(conversion)
    }
}

/// Returns whether `plan` outputs its input unchanged.
pub(crate) fn is_identity(plan: &Plan) -> bool {
    plan.as_reshape().is_some_and(|stage| {
        let mut columns = stage.inputs.children(FieldIndex::ROW).zip(&stage.columns);
        plan.output() == plan.input()
            && columns.all(|(index, node)| node.expr == Expr::Input(index))
    })
}

/// Fails if a field has different extension types in two of `results`, which are pairs of a file
/// and a schema. The merged field could describe the values of only one of them.
fn check_extension_types(results: &[(&String, SchemaRef)]) -> Result<()> {
    let describe = |field: &Field| match field.extension_type_name() {
        Some(name) => name.to_owned(),
        None => format_type(field.data_type()),
    };
    let mut first_types = HashMap::new();
    for (file, schema) in results {
        let inputs = SchemaIndex::new(schema.clone());
        // A list and its element have the same path, but not the same depth.
        let mut pending = Vec::from_iter(inputs.children(FieldIndex::ROW).map(|index| (index, 0)));
        while let Some((index, depth)) = pending.pop() {
            pending.extend(inputs.children(index).map(|child| (child, depth + 1)));
            let field = inputs.field(index);
            if field.data_type().is_null() {
                continue;
            }
            match first_types.entry((inputs.format_path(index), depth)) {
                Entry::Vacant(entry) => {
                    entry.insert((field.clone(), *file));
                }
                Entry::Occupied(entry)
                    if entry.get().0.extension_type_name() != field.extension_type_name() =>
                {
                    return Err(RejectionReason::ConflictingTypes {
                        path: entry.key().0.clone(),
                        expected: describe(&entry.get().0),
                        actual: describe(field),
                        earlier_file: entry.get().1.clone(),
                    })
                    .with_path(file);
                }
                Entry::Occupied(_) => {}
            }
        }
    }
    Ok(())
}
