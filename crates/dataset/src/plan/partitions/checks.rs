//! Checks that a recipe is consistent with the partition directories of its output.

use nestwright_schema_ops::{Plan, Recipe, Step, StepRef};

use super::keys::{KeyTargets, PartitionKeys, build_key_schema, equals_ignoring_case};
use crate::error::Result;
use crate::reason::RejectionReason;
use crate::table::partition_path::is_valid_key_name;

impl PartitionKeys {
    /// Fails if a step of `recipe` drops or masks a key that must stay in the paths, under the name
    /// that earlier steps assigned to it.
    pub(super) fn check_no_fixed_key_is_dropped(&self, recipe: &Recipe) -> Result<()> {
        for (step_index, step) in recipe.steps().iter().enumerate() {
            if step.dropped_paths().is_empty() {
                continue;
            }
            let earlier_renames = extract_renames(recipe, step_index);
            for key in self.iter_fixed_keys() {
                let rename_plan = earlier_renames.plan(build_key_schema([key]))?;
                let matches_key = |path: &&String| {
                    let probe = Recipe::new().drop([*path]).ignore_case(true);
                    probe.plan(rename_plan.output().clone()).is_ok()
                };
                if let Some(path) = step.dropped_paths().iter().find(matches_key) {
                    return Err(RejectionReason::PartitionKeyDropped {
                        step: StepRef {
                            number: step_index + 1,
                            name: step.name(),
                        },
                        path: path.clone(),
                        key: key.clone(),
                    }
                    .into());
                }
            }
        }
        Ok(())
    }

    /// Fails if the file name column has the name of a key.
    pub(super) fn check_filename_column(&self) -> Result<(), RejectionReason> {
        if let Some(column) = &self.columns.filename_column
            && let Some(key) = self
                .names
                .iter()
                .find(|key| equals_ignoring_case(key, column))
        {
            return Err(RejectionReason::ColumnNamedAsPartitionKey {
                column: column.clone(),
                key: key.clone(),
            });
        }
        Ok(())
    }

    /// Fails unless the output of `plan` can be written to directories with `targets`.
    pub(super) fn check_targets(&self, plan: &Plan, targets: &KeyTargets) -> Result<()> {
        for (key, target) in targets {
            self.check_target(key, target.as_deref())?;
            if let Some(new_name) = target {
                check_no_new_column_has_key_name(plan, key, new_name)?;
            }
        }
        for key in &self.enclosing_names {
            check_no_new_column_has_key_name(plan, key, key)?;
        }
        Ok(())
    }

    fn check_target(&self, key: &str, target: Option<&str>) -> Result<(), RejectionReason> {
        let key = key.to_owned();
        match target.map(str::to_owned) {
            Some(new_name) if new_name == key => Ok(()),
            Some(new_name) if !is_valid_key_name(&new_name) => {
                Err(RejectionReason::InvalidPartitionKeyName { key, new_name })
            }
            _ if !self.is_in_place => Ok(()),
            Some(new_name) => Err(RejectionReason::PartitionKeyRenamedInPlace { key, new_name }),
            None => Err(RejectionReason::PartitionKeyRemovedInPlace { key }),
        }
    }

    /// Returns a warning for each key that a `keep` or `select` step of `recipe` omits, although it
    /// stays in the paths. It is neither in the output of `plan` nor one of `listed_keys`.
    pub(super) fn describe_omitted_keys(
        &self,
        recipe: &Recipe,
        plan: &Plan,
        listed_keys: &[&str],
    ) -> Vec<String> {
        if !recipe.steps().iter().any(Step::selects_columns) {
            return Vec::new();
        }
        let kept_columns: Vec<_> = (0..plan.output().fields().len())
            .filter_map(|index| plan.find_source_column(index))
            .chain(listed_keys.iter().copied())
            .collect();
        let is_kept = |key: &str| {
            kept_columns
                .iter()
                .any(|column| equals_ignoring_case(column, key))
        };
        self.iter_fixed_keys()
            .filter(|key| !is_kept(key))
            .map(|key| {
                format!(
                    "partition key {key} is not selected, but its values remain in the directory \
                     names"
                )
            })
            .collect()
    }
}

/// Fails if `plan` outputs a column named `new_name`, the name of `key` in the output's
/// directories, unless the input already had that column under the key's name.
fn check_no_new_column_has_key_name(plan: &Plan, key: &str, new_name: &str) -> Result<()> {
    for (index, field) in plan.output().fields().iter().enumerate() {
        let name = field.name();
        let was_key_column =
            |source: &str| source == key || (name != new_name && equals_ignoring_case(source, key));
        if equals_ignoring_case(name, new_name)
            && !plan.find_source_column(index).is_some_and(was_key_column)
        {
            return Err(RejectionReason::ColumnNamedAsPartitionKey {
                column: name.clone(),
                key: new_name.to_owned(),
            }
            .into());
        }
    }
    Ok(())
}

/// Returns the renames among the first `step_count` steps of `recipe`, with optional paths.
fn extract_renames(recipe: &Recipe, step_count: usize) -> Recipe {
    let mut step_number = 0;
    recipe.map_steps(|step| {
        step_number += 1;
        if step_number <= step_count {
            step.to_optional_rename()
        } else {
            None
        }
    })
}
