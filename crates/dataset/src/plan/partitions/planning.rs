//! Plans a recipe whose steps may refer to partition keys, and decides which keys stay directories.

use arrow_schema::{DataType, Field, SchemaRef};
use nestwright_schema_ops::plan::{Note, Scan, Stage};
use nestwright_schema_ops::{Diagnostic, Error as PlanError, Plan, Recipe, Step, quote_name};

use super::keys::{KeyTargets, KeyUsage, PartitionKeys, build_key_field, equals_ignoring_case};
use crate::error::Result;
use crate::plan::removed::{HashHandling, InputUsage};
use crate::reason::RejectionReason;

/// Plans a recipe for the schema of one file, and records the result for the dataset's checks.
type SchemaPlanner<'a> = dyn FnMut(&Recipe) -> Result<Plan, PlanError> + 'a;

/// The plan for the contents of a file, and its effect on the file's partition directories.
pub(crate) struct KeyedPlan {
    pub(crate) plan: Plan,
    pub(crate) targets: KeyTargets,
    /// The keys whose values reach neither the output files nor their paths.
    pub(crate) removed_keys: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl PartitionKeys {
    /// Plans `recipe` for a file with `schema`, and checks the plan against the keys.
    pub(crate) fn plan_recipe(
        &self,
        recipe: &Recipe,
        schema: &SchemaRef,
        plan_schema: &mut SchemaPlanner,
    ) -> Result<KeyedPlan> {
        self.check_filename_column()?;
        self.check_no_fixed_key_is_dropped(recipe)?;
        let keyed_plan = if self.columns.key_usage == KeyUsage::Directories {
            self.plan_with_directories(recipe, schema, plan_schema)?
        } else {
            self.plan_with_columns(recipe, schema, plan_schema)?
        };
        self.check_targets(&keyed_plan.plan, &keyed_plan.targets)?;
        Ok(keyed_plan)
    }

    /// Plans the next scan of `recipe` for a file with `schema`. The plan has parameters.
    pub(crate) fn plan_scan(&self, recipe: &Recipe, schema: &SchemaRef) -> Result<Option<Scan>> {
        let plan_with_keys = |keys: &[&str]| {
            self.add_columns(recipe, keys)
                .plan_next_scan(schema.clone())
        };
        let absent_keys = self.list_absent_keys(schema);
        if self.columns.key_usage != KeyUsage::Directories {
            return Ok(plan_with_keys(&absent_keys)?);
        }
        plan_with_keys(&[]).or_else(|error| plan_with_keys(&absent_keys).map_err(|_| error.into()))
    }

    /// Returns the keys that are not columns of `schema`.
    fn list_absent_keys(&self, schema: &SchemaRef) -> Vec<&str> {
        let is_stored = |key: &str| match self.columns.key_usage {
            KeyUsage::Directories => schema.fields().find(key).is_some(),
            _ => self.find_stored_column(schema, key).is_some(),
        };
        let names = self.names.iter().map(String::as_str);
        names.filter(|key| !is_stored(key)).collect()
    }

    /// Returns the name of the column of `schema` that readers match with `key`. Readers of a table
    /// take its partition columns from the log, even if a file stores them.
    fn find_stored_column<'a>(&self, schema: &'a SchemaRef, key: &str) -> Option<&'a str> {
        if self.input_mapping.is_some() {
            return None;
        }
        let names = schema.fields().iter().map(|field| field.name().as_str());
        names
            .filter(|name| equals_ignoring_case(name, key))
            .min_by_key(|&name| name != key)
    }

    /// Returns `recipe` for an input that also has the columns `keys`, and the file name column.
    fn add_columns(&self, recipe: &Recipe, keys: &[&str]) -> Recipe {
        let filename_field = (self.columns.filename_column.as_ref())
            .map(|name| Field::new(name, DataType::Utf8, true));
        let key_fields = keys.iter().map(|key| build_key_field(key));
        let mut recipe = recipe.clone();
        if self.input_mapping.is_some() {
            recipe = recipe.input_mapping(self.input_mapping.clone());
        }
        recipe.parameter_columns(key_fields.chain(filename_field))
    }

    /// Plans `recipe` with the keys as columns.
    fn plan_with_columns(
        &self,
        recipe: &Recipe,
        schema: &SchemaRef,
        plan_schema: &mut SchemaPlanner,
    ) -> Result<KeyedPlan> {
        let absent_keys = self.list_absent_keys(schema);
        let keyed_recipe = self.add_columns(recipe, &absent_keys);
        let mut plan = plan_schema(&keyed_recipe)?;
        let mut targets = KeyTargets::new();
        let mut removed_keys = Vec::new();
        let mut directory_columns = Vec::new();
        if !self.names.is_empty() {
            let usage = InputUsage::new(&plan, HashHandling::Use);
            let readable = InputUsage::new(&plan, HashHandling::Remove);
            for key in &self.names {
                let stored_column = self.find_stored_column(schema, key);
                let is_readable = match stored_column {
                    Some(name) => !readable.removed_leaves.contains(&quote_name(name).into()),
                    None => readable.parameters.contains(key),
                };
                if !is_readable && self.columns.filename_column.is_some() {
                    return Err(RejectionReason::FilenameRevealsKey { key: key.clone() }.into());
                }
                let column = match stored_column {
                    _ if !is_readable || self.columns.key_usage == KeyUsage::StoredColumns => None,
                    Some(name) => find_unchanged_column(&plan, name)
                        .map(|new_name| if new_name == name { key } else { new_name }),
                    None => find_key_column(&plan, key),
                };
                if stored_column.is_none() {
                    directory_columns.extend(column.cloned());
                    if !usage.parameters.contains(key) {
                        removed_keys.push(quote_name(key).into_owned());
                    }
                }
                targets.insert(key.clone(), column.cloned());
            }
        }
        let output_mapping = &self.columns.output_mapping;
        if output_mapping.is_some() {
            // The table's log has the values of every key that stays, so no file stores one.
            directory_columns = targets.values().flatten().cloned().collect();
        }
        if !directory_columns.is_empty() || output_mapping.is_some() {
            let recipe = drop_columns(keyed_recipe, &directory_columns);
            plan = recipe
                .output_mapping(output_mapping.clone())
                .plan(schema.clone())?;
        }
        Ok(KeyedPlan {
            warnings: self.describe_omitted_keys(recipe, &plan, &[]),
            plan,
            targets,
            removed_keys,
        })
    }

    /// Plans `recipe`, which may rename and list the keys but not use their values.
    fn plan_with_directories(
        &self,
        recipe: &Recipe,
        schema: &SchemaRef,
        plan_schema: &mut SchemaPlanner,
    ) -> Result<KeyedPlan> {
        let targets = self.apply_renames(recipe)?;
        let absent_keys = self.list_absent_keys(schema);
        let find_key = |diagnostic: &Diagnostic| {
            let path = diagnostic.path.as_deref()?;
            absent_keys.iter().copied().find(|&key| {
                let mut names = [key].into_iter().chain(targets[key].as_deref());
                names.any(|name| equals_ignoring_case(path, &quote_name(name)))
            })
        };
        let find_key_in_error = |error: &PlanError| error.mistakes().iter().find_map(find_key);

        let file_recipe = self.add_columns(recipe, &[]);
        let file_error = match plan_schema(&file_recipe) {
            Ok(plan) => return self.remove_filled_keys(file_recipe, plan, targets),
            Err(error) if absent_keys.is_empty() => return Err(error.into()),
            Err(error) => error,
        };
        // With the keys as columns, every path must match. Only the type of a key may be invalid.
        let keyed_recipe = self.add_columns(recipe, &absent_keys);
        let keyed_plan = match keyed_recipe.plan(schema.clone()) {
            Ok(plan) => Some(plan),
            Err(_) if find_key_in_error(&file_error).is_none() => return Err(file_error.into()),
            Err(error)
                if error
                    .mistakes()
                    .iter()
                    .map(find_key)
                    .all(|key| key.is_some()) =>
            {
                None
            }
            Err(error) => return Err(error.into()),
        };
        // After that check, the renames can be optional.
        let optional_recipe =
            recipe.map_steps(|step| step.to_optional_rename().or_else(|| Some(step.clone())));
        let optional_recipe = self.add_columns(&optional_recipe, &[]);
        let error = match plan_schema(&optional_recipe) {
            Ok(plan) => return self.remove_filled_keys(optional_recipe, plan, targets),
            Err(error) => error,
        };
        let reject_key = |key: &str| RejectionReason::PartitionKeyInStep {
            step: error.step(),
            key: key.to_owned(),
        };
        let Some(keyed_plan) = keyed_plan else {
            return Err(find_key_in_error(&error)
                .map_or_else(|| error.clone().into(), |key| reject_key(key).into()));
        };

        // A step lists keys. Each must reach the output unchanged and once, or not be selected.
        let mut targets = targets.clone();
        let mut listed_keys = Vec::new();
        let mut directory_columns = Vec::new();
        for &key in &absent_keys {
            if let Some(column) = find_key_column(&keyed_plan, key) {
                targets.insert(key.to_owned(), Some(column.clone()));
                listed_keys.push(key);
                directory_columns.push(column.clone());
            } else if !recipe.steps().iter().any(Step::selects_columns) {
                return Err(reject_key(key).into());
            }
        }
        let plan = plan_schema(&drop_columns(keyed_recipe, &directory_columns))?;
        let parameters = InputUsage::new(&plan, HashHandling::Use).parameters;
        if let Some(key) = absent_keys.iter().find(|&&key| parameters.contains(key)) {
            return Err(reject_key(key).into());
        }
        Ok(KeyedPlan {
            warnings: self.describe_omitted_keys(recipe, &plan, &listed_keys),
            plan,
            targets,
            removed_keys: Vec::new(),
        })
    }

    /// Returns `plan`, the plan of `recipe`, without the null columns that a `conform` step has
    /// added for the keys in its target schema.
    fn remove_filled_keys(
        &self,
        recipe: Recipe,
        mut plan: Plan,
        targets: KeyTargets,
    ) -> Result<KeyedPlan> {
        let renames = targets
            .iter()
            .filter_map(|(key, name)| Some((key, name.as_ref()?)));
        let enclosing_names = self.enclosing_names.iter().map(|key| (key, key));
        let mut filled_columns = Vec::new();
        let mut filled_notes = Vec::new();
        for (key, new_name) in renames.chain(enclosing_names) {
            let notes = [key, new_name].map(|name| Note::Filled {
                path: quote_name(name).into_owned(),
            });
            if notes.iter().any(|note| plan.notes().contains(note))
                && let Some((index, _)) = plan.output().fields().find(new_name)
                && plan.find_source_column(index).is_none()
                && !filled_columns.contains(new_name)
            {
                filled_columns.push(new_name.clone());
                filled_notes.extend(notes);
            }
        }
        let warnings = self.describe_omitted_keys(&recipe, &plan, &[]);
        if !filled_columns.is_empty() {
            plan = drop_columns(recipe, &filled_columns).plan(plan.input().clone())?;
            plan = remove_notes(plan, &filled_notes);
        }
        Ok(KeyedPlan {
            plan,
            targets,
            removed_keys: Vec::new(),
            warnings,
        })
    }
}

/// Returns the name of an output column of `plan` that has the unchanged values of the parameter
/// `key`.
fn find_key_column<'a>(plan: &'a Plan, key: &str) -> Option<&'a String> {
    find_output_column(plan, key, |index| {
        plan.find_source_parameter(index) == Some(key)
    })
}

/// Returns the name of an output column of `plan` that has the values and the type of the input
/// column `name`.
fn find_unchanged_column<'a>(plan: &'a Plan, name: &str) -> Option<&'a String> {
    let input_type = plan.input().field_with_name(name).ok()?.data_type();
    find_output_column(plan, name, |index| {
        plan.find_source_column(index) == Some(name)
            && plan.output().field(index).data_type() == input_type
    })
}

/// Returns the name of an output column of `plan` whose index satisfies `predicate`. Of several, it
/// returns `preferred_name`, or else the first.
fn find_output_column<'a>(
    plan: &'a Plan,
    preferred_name: &str,
    predicate: impl Fn(usize) -> bool,
) -> Option<&'a String> {
    let fields = plan.output().fields().iter().enumerate();
    fields
        .filter(|(index, _)| predicate(*index))
        .map(|(_, field)| field.name())
        .min_by_key(|&name| name != preferred_name)
}

/// Returns `recipe` with a last step that drops the top-level columns `names`, if there are any.
fn drop_columns(recipe: Recipe, names: &[String]) -> Recipe {
    if names.is_empty() {
        return recipe;
    }
    recipe.drop(names.iter().map(|name| quote_name(name)))
}

fn remove_notes(plan: Plan, notes: &[Note]) -> Plan {
    let [Stage::Reshape(first_stage), later_stages @ ..] = plan.stages() else {
        return plan;
    };
    let other_notes = plan.notes().iter().filter(|note| !notes.contains(note));
    Plan::new(
        first_stage.clone(),
        later_stages.to_vec(),
        other_notes.cloned().collect(),
    )
}
