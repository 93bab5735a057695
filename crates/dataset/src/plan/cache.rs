//! One plan for each distinct schema of a dataset.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_schema::SchemaRef;
use nestwright_io::Control;
use nestwright_io::digest::Digest;
use nestwright_io::scheduler::{IO_THREAD_COUNT, lock, map_parallel};
use nestwright_schema_ops::plan::{Expr, FieldIndex, Node, SchemaIndex, Stage};
use nestwright_schema_ops::{PathMatches, Plan, PositionalBindings, Recipe};

use super::partitions::{KeyTargets, KeyedPlan, PartitionKeys};
use super::removed::{HashHandling, InputUsage};
use crate::derivation::Derivation;
use crate::error::{Error, ErrorKind, Result};
use crate::message::format_name_list;
use crate::read::json_schema::JsonSchema;
use crate::read::reader::InputReader;
use crate::reason::RejectionReason;
use crate::resume::field_digest::{add_field, digest_fields};
use crate::table::data_file::DataFile;

/// Keeps one copy of each distinct schema, so that equal schemas can be compared by address.
pub(crate) struct SchemaInterner {
    schemas: Mutex<HashSet<SchemaRef>>,
    /// The schema of all JSON Lines files. It has the fields of all of them, so hashing it for each
    /// file would take quadratic time.
    json_schema: Option<SchemaRef>,
}

impl SchemaInterner {
    pub(crate) fn new(json_schema: Option<&JsonSchema>) -> Self {
        Self {
            schemas: Mutex::default(),
            json_schema: json_schema.and_then(JsonSchema::get_schema).cloned(),
        }
    }

    /// Returns the copy that equals `schema`.
    pub(crate) fn intern_schema(&self, schema: &SchemaRef) -> SchemaRef {
        if let Some(json_schema) = &self.json_schema
            && Arc::ptr_eq(json_schema, schema)
        {
            return schema.clone();
        }
        let mut schemas = lock(&self.schemas);
        if let Some(interned) = schemas.get(schema) {
            return interned.clone();
        }
        schemas.insert(schema.clone());
        schema.clone()
    }
}

/// Reads the schemas of `files` in parallel, and [interns](SchemaInterner) them.
///
/// JSON Lines files all have `json_schema`.
pub(crate) fn read_file_schemas(
    files: &[&DataFile],
    json_schema: Option<&JsonSchema>,
    control: &Control,
) -> Vec<Result<SchemaRef>> {
    let interner = SchemaInterner::new(json_schema);
    let is_remote = files.iter().any(|file| file.location.as_local().is_none());
    let thread_count = if is_remote {
        IO_THREAD_COUNT
    } else {
        control.jobs
    };
    map_parallel(files, thread_count, |file| {
        control.check_cancelled()?;
        let reader = InputReader::from_file(file, json_schema, control)?;
        Ok(interner.intern_schema(reader.schema()))
    })
}

/// The plan of a recipe for one schema.
pub(crate) struct CachedPlan {
    /// It may have parameters, which [`PlanCache::bind_plan`] sets.
    pub(crate) plan: Plan,
    /// A digest of the input fields.
    pub(crate) input_digest: String,
    /// A digest of the input fields and of the plan's stages. Stamps and journals store it.
    pub(crate) id: String,
    /// Warnings about partition keys.
    pub(crate) warnings: Vec<String>,
    pub(crate) key_targets: KeyTargets,
    /// The plan of the recipe, from which `plan` may be derived.
    recipe_plan: Plan,
    removed_keys: Vec<String>,
    removed_leaves: OnceLock<Vec<String>>,
    result_digest: OnceLock<String>,
}

/// A data file and its [interned](SchemaInterner) schema.
#[derive(Clone, Copy)]
pub(crate) struct FileSchema<'a> {
    pub(crate) file: &'a DataFile,
    pub(crate) schema: &'a SchemaRef,
}

/// The plan of one distinct schema among a list of files.
pub(crate) struct SchemaPlan {
    /// The index of the first file with the schema.
    pub(crate) file_index: usize,
    /// The number of files with the schema.
    pub(crate) file_count: usize,
    pub(crate) cached_plan: Arc<CachedPlan>,
}

/// Plans one recipe on demand, and checks that its plans are consistent with each other.
pub(crate) struct PlanCache {
    recipe: Recipe,
    partition_keys: PartitionKeys,
    derivation: Option<Arc<dyn Derivation>>,
    state: Mutex<CacheState>,
}

#[derive(Default)]
struct CacheState {
    plans: HashMap<SchemaRef, Arc<CachedPlan>>,
    bindings: PositionalBindings,
    matches: PathMatches,
    /// Those of the first plan.
    key_targets: Option<KeyTargets>,
}

impl PlanCache {
    pub(crate) fn new(recipe: &Recipe, partition_keys: PartitionKeys) -> Self {
        Self {
            recipe: recipe.clone(),
            partition_keys,
            derivation: None,
            state: Mutex::default(),
        }
    }

    /// Sets the `derivation` that is applied to each plan of the recipe.
    pub(crate) fn with_derivation(self, derivation: Option<Arc<dyn Derivation>>) -> Self {
        Self { derivation, ..self }
    }

    /// Sets whether a path in a step that removes or masks values may match nothing in a schema,
    /// as in one of several files. [`check_paths_matched`](Self::check_paths_matched) completes the
    /// validation.
    pub(crate) fn allow_missing_paths(mut self, allow_missing_paths: bool) -> Self {
        self.recipe = self.recipe.allow_missing_paths(allow_missing_paths);
        self
    }

    /// Fails if a path that may be missing has matched in no plan. The error names `files`.
    pub(crate) fn check_paths_matched<'a>(
        &self,
        files: impl IntoIterator<Item = &'a DataFile>,
    ) -> Result<()> {
        lock(&self.state)
            .matches
            .check_all_matched()
            .map_err(|error| {
                let locations: Vec<_> = files.into_iter().map(|file| &file.location).collect();
                Error::from(error).with_path(format_name_list(&locations))
            })
    }

    pub(crate) fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub(crate) fn partition_keys(&self) -> &PartitionKeys {
        &self.partition_keys
    }

    /// Returns the plan for `schema`, and creates it on first use.
    pub(crate) fn get_plan(&self, schema: &SchemaRef) -> Result<Arc<CachedPlan>> {
        let mut state = lock(&self.state);
        if let Some(cached_plan) = state.plans.get(schema) {
            return Ok(cached_plan.clone());
        }
        let keys = &self.partition_keys;
        let CacheState {
            bindings,
            matches,
            key_targets,
            ..
        } = &mut *state;
        let keyed_plan = keys.plan_recipe(&self.recipe, schema, &mut |recipe| {
            recipe.plan_with_matches(schema.clone(), bindings, matches)
        })?;
        let first_targets = key_targets.get_or_insert_with(|| keyed_plan.targets.clone());
        for (key, target) in &keyed_plan.targets {
            if first_targets.get(key) != Some(target) {
                return Err(RejectionReason::InconsistentPartitionKey { key: key.clone() }.into());
            }
        }
        let plan = match &self.derivation {
            Some(derivation) => derivation.derive_plan(&keyed_plan.plan)?,
            None => keyed_plan.plan.clone(),
        };
        let cached_plan = Arc::new(CachedPlan::new(plan, keyed_plan));
        state.plans.insert(schema.clone(), cached_plan.clone());
        Ok(cached_plan)
    }

    /// Returns `plan`, which this cache has made, for the input at `relative_path`.
    pub(crate) fn bind_plan(&self, plan: Plan, relative_path: &str) -> Result<Plan> {
        let plan = self.partition_keys.bind_plan(plan, relative_path)?;
        Ok(match &self.derivation {
            Some(derivation) => derivation.bind_plan(plan, relative_path),
            None => plan,
        })
    }

    /// Plans each distinct schema of `files`, and calls `validate` on the result.
    ///
    /// The error covers all schemas that fail, each with its files.
    pub(crate) fn plan_schemas(
        &self,
        files: &[FileSchema],
        validate: impl Fn(&SchemaPlan) -> Result<()>,
    ) -> Result<Vec<SchemaPlan>> {
        let mut schema_plans = Vec::new();
        let mut failures = Vec::new();
        for file_indices in group_by_key(0..files.len(), |&index| Arc::as_ptr(files[index].schema))
        {
            let file_index = file_indices[0];
            let result = self
                .get_plan(files[file_index].schema)
                .and_then(|cached_plan| {
                    let schema_plan = SchemaPlan {
                        file_index,
                        file_count: file_indices.len(),
                        cached_plan,
                    };
                    validate(&schema_plan)?;
                    Ok(schema_plan)
                });
            match result {
                Ok(schema_plan) => schema_plans.push(schema_plan),
                Err(error) => failures.push(SchemaFailure {
                    error,
                    file_indices,
                }),
            }
        }
        if failures.is_empty() {
            Ok(schema_plans)
        } else {
            Err(combine_failures(failures, files))
        }
    }
}

/// The error of one schema, and the indices of the files that have the schema.
struct SchemaFailure {
    error: Error,
    file_indices: Vec<usize>,
}

/// Returns one error for `failures`, whose indices refer to `files`.
///
/// Failures with the same message are merged. Their schemas differ only in unrelated fields or in
/// metadata.
fn combine_failures(failures: Vec<SchemaFailure>, files: &[FileSchema]) -> Error {
    let mut errors = Vec::new();
    for mut group in group_by_key(failures, |failure| failure.error.to_string()) {
        let locations: Vec<_> = group
            .iter()
            .flat_map(|failure| &failure.file_indices)
            .map(|&index| &files[index].file.location)
            .collect();
        let error = group.swap_remove(0).error;
        errors.push(error.with_path(format_name_list(&locations)));
    }
    if errors.len() == 1 {
        errors.remove(0)
    } else {
        ErrorKind::Plans(errors).into()
    }
}

/// Groups `values` by key, in the order in which the keys first occur.
fn group_by_key<K: Eq + Hash, V>(
    values: impl IntoIterator<Item = V>,
    get_key: impl Fn(&V) -> K,
) -> Vec<Vec<V>> {
    let mut group_indices: HashMap<K, usize> = HashMap::new();
    let mut groups: Vec<Vec<V>> = Vec::new();
    for value in values {
        match group_indices.entry(get_key(&value)) {
            Entry::Occupied(entry) => groups[*entry.get()].push(value),
            Entry::Vacant(entry) => {
                entry.insert(groups.len());
                groups.push(vec![value]);
            }
        }
    }
    groups
}

impl CachedPlan {
    /// Creates the entry for `plan`, which is the plan of `keyed_plan` or is derived from it.
    fn new(plan: Plan, keyed_plan: KeyedPlan) -> Self {
        let mut digest = digest_fields(plan.input().fields());
        let input_digest = digest.finish();
        add_stages(&mut digest, &plan, &|digest, _, index| {
            digest.add_value(index.index());
        });
        Self {
            plan,
            input_digest,
            id: digest.finish(),
            warnings: keyed_plan.warnings,
            key_targets: keyed_plan.targets,
            recipe_plan: keyed_plan.plan,
            removed_keys: keyed_plan.removed_keys,
            removed_leaves: OnceLock::new(),
            result_digest: OnceLock::new(),
        }
    }

    /// Returns the paths of the input leaves and partition keys whose values the recipe removes.
    pub(crate) fn get_removed_leaves(&self) -> &[String] {
        self.removed_leaves.get_or_init(|| {
            let mut paths = InputUsage::new(&self.recipe_plan, HashHandling::Use).removed_leaves;
            paths.extend_from_slice(&self.removed_keys);
            paths
        })
    }

    /// Returns a digest of the output fields and of the paths of their sources. Unlike the id, it
    /// does not depend on the input fields that the plan does not read.
    pub(crate) fn get_result_digest(&self) -> &str {
        self.result_digest.get_or_init(|| {
            let mut digest = Digest::new();
            add_stages(&mut digest, &self.plan, &|digest, inputs, index| {
                digest.add_value(inputs.format_path(index));
            });
            digest.finish()
        })
    }
}

/// Adds a reference to a field of a stage's input to a digest.
type AddReference<'a> = dyn Fn(&mut Digest, &SchemaIndex, FieldIndex) + 'a;

fn add_stages(digest: &mut Digest, plan: &Plan, add_reference: &AddReference) {
    for stage in plan.stages() {
        let inputs = stage.inputs();
        match stage {
            Stage::Reshape(reshape) => {
                for node in &reshape.columns {
                    add_node(digest, inputs, node, add_reference);
                }
            }
            Stage::Explode(explode) => {
                for &list in &explode.lists {
                    add_reference(digest, inputs, list);
                }
                digest.add_value(explode.drop_empty);
            }
            Stage::Transform(transform) => {
                for call in &transform.calls {
                    add_reference(digest, inputs, call.argument);
                    add_field(digest, &call.result);
                }
            }
        }
    }
}

/// Adds the anchor and the output field of `node` and of its descendants to `digest`.
fn add_node(digest: &mut Digest, inputs: &SchemaIndex, node: &Node, add_reference: &AddReference) {
    add_reference(digest, inputs, node.anchor());
    digest.add_value(node.children().len());
    if matches!(node.expr, Expr::Struct { .. } | Expr::List { .. }) {
        digest.add_value(node.field.name());
    } else {
        add_field(digest, &node.field);
    }
    for child in node.children() {
        add_node(digest, inputs, child, add_reference);
    }
}
