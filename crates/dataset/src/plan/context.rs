//! The state that all tasks of a run share.

use std::collections::HashMap;

use nestwright_parquet::merge::MergeLayout;
use serde::{Deserialize, Serialize};

use super::cache::PlanCache;
use super::partitions::PartitionKeys;
use super::prepare::InputAnalysis;
use super::unification::Unification;
use crate::error::Result;
use crate::options::RewriteOptions;
use crate::read::json_schema::JsonSchema;
use crate::resume::stamp::RunStamps;
use crate::scan::Resolutions;

/// The part of a [`RunContext`] that a distributed job sends to other processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunConfig {
    pub(crate) stamps: RunStamps,
    /// Whether an earlier attempt may have completed outputs, which are then skipped.
    pub(crate) skips_completed: bool,
    /// Whether the run has a journal, and therefore writes receipts.
    pub(crate) has_journal: bool,
    /// Whether other attempts of a task may run concurrently. A task then waits for a locked file
    /// instead of failing, and does not remove its parts if it fails.
    pub(crate) is_distributed: bool,
}

/// Everything that a task needs besides its inputs and outputs.
pub(crate) struct RunContext {
    pub(crate) options: RewriteOptions,
    pub(crate) config: RunConfig,
    /// The plans of the recipe with `resolutions`.
    pub(crate) plans: PlanCache,
    pub(crate) resolutions: Resolutions,
    /// The schema to decode JSON with, or the settings to infer each input's.
    pub(crate) json_schema: Option<JsonSchema>,
    /// The schema of all outputs, if the run merges its inputs.
    pub(crate) unification: Option<Unification>,
    /// The layouts that planning has checked, by the relative path of each task's first input.
    pub(crate) merge_layouts: HashMap<String, MergeLayout>,
}

impl RunContext {
    /// Returns a context that can open inputs. Planning them needs [`Self::set_analysis`].
    pub(crate) fn new(
        options: &RewriteOptions,
        config: RunConfig,
        keys: PartitionKeys,
    ) -> Result<Self> {
        Ok(Self {
            options: options.clone(),
            config,
            plans: PlanCache::new(&options.recipe, keys),
            resolutions: Resolutions::default(),
            json_schema: Some(options.create_json_schema()?),
            unification: None,
            merge_layouts: HashMap::new(),
        })
    }

    /// Sets the `analysis` of the inputs. See [`PlanCache::allow_missing_paths`] for the flag.
    pub(crate) fn set_analysis(
        &mut self,
        analysis: InputAnalysis,
        allow_missing_paths: bool,
    ) -> Result<()> {
        let recipe = analysis.resolutions.apply_to(&self.options.recipe)?;
        self.plans = PlanCache::new(&recipe, self.plans.partition_keys().clone())
            .allow_missing_paths(allow_missing_paths)
            .with_derivation(self.options.derivation.clone());
        self.resolutions = analysis.resolutions;
        self.json_schema = analysis.json_schema;
        Ok(())
    }

    /// Returns whether each output replaces its own input.
    pub(crate) fn is_in_place(&self) -> bool {
        self.config.stamps.in_place_stamp().is_some()
    }
}
