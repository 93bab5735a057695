//! Derives the plans and the rows of each table from those of the recipe.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use nestwright_exec::relational::Relationalizer;
use nestwright_formats::{BatchReader, Format};
use nestwright_io::scheduler::lock;
use nestwright_io::{Control, Source};
use nestwright_schema_ops::relational::{RelationalPlan, Relationalize, offset_row_ids};
use nestwright_schema_ops::{Plan, Recipe};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::spool::{SpoolFile, TableWriter};
use crate::derivation::Derivation;
use crate::error::{ErrorKind, Result};
use crate::options::RewriteOptions;
use crate::plan::context::RunContext;
use crate::plan::input::OpenInput;
use crate::plan::unification::Unification;

use crate::read::reader::InputReader;
use crate::task::TaskInput;

/// Identifies a table of a [`RelationalPlan`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TableId {
    pub(super) index: usize,
    pub(super) parent_index: Option<usize>,
    pub(super) name: String,
}

/// The position of one input among all inputs of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct InputPosition {
    /// A digest of the paths and versions of all earlier inputs.
    pub(super) digest: String,
    /// For each table with children, the number of its rows in all earlier inputs.
    pub(super) first_row_ids: Vec<u64>,
}

/// The state that the runs of all tables share. Its maps have the relative path of an input as key.
pub(super) struct TableSplitter {
    /// The context of a run that would write the result of the recipe.
    pub(super) context: RunContext,
    pub(super) options: Relationalize,
    /// Present if the results of the recipe differ between inputs.
    pub(super) unification: Option<Unification>,
    pub(super) positions: HashMap<String, InputPosition>,
    /// Whether Parquet is also decoded once for all tables, instead of being read by each.
    pub(super) decodes_parquet: bool,
    /// By input schema.
    plans: Mutex<HashMap<SchemaRef, RelationalPlan>>,
    /// The IPC stream of each table, for the inputs that are decoded and in progress.
    spooled_tables: Mutex<HashMap<String, Vec<Arc<dyn Source>>>>,
}

impl TableSplitter {
    /// Creates a splitter without positions. `options` have a root name.
    pub(super) fn new(
        context: RunContext,
        options: Relationalize,
        unification: Option<Unification>,
    ) -> Self {
        Self {
            context,
            options,
            unification,
            positions: HashMap::new(),
            decodes_parquet: false,
            plans: Mutex::default(),
            spooled_tables: Mutex::default(),
        }
    }

    /// Returns the options of the run that writes `table`.
    pub(super) fn create_table_options(self: &Arc<Self>, table: &TableId) -> RewriteOptions {
        let derivation = TableDerivation {
            splitter: self.clone(),
            table: table.clone(),
        };
        RewriteOptions {
            derivation: Some(Arc::new(derivation)),
            ..self.context.options.clone()
        }
    }

    /// Returns the tables for `plan`, a plan of the recipe whose output was `planned_schema` before
    /// it was adapted to its input.
    fn plan_tables(&self, plan: Plan, planned_schema: &SchemaRef) -> Result<RelationalPlan> {
        let plan = match &self.unification {
            Some(unification) => unification.extend_adapted_plan(plan, planned_schema)?,
            None => plan,
        };
        Ok(self.options.plan(&plan)?)
    }

    /// Returns the tables for `plan`, a plan of the recipe that depends only on its input schema.
    pub(super) fn get_tables(&self, plan: &Plan) -> Result<RelationalPlan> {
        let mut plans = lock(&self.plans);
        if let Some(tables) = plans.get(plan.input()) {
            return Ok(tables.clone());
        }
        let tables = self.plan_tables(plan.clone(), plan.output())?;
        plans.insert(plan.input().clone(), tables.clone());
        Ok(tables)
    }

    /// Opens `input`, which must still have its listed version.
    pub(super) fn open_input<'a>(
        &self,
        input: &'a TaskInput,
        control: &Control,
    ) -> Result<OpenInput<'a>> {
        Ok(OpenInput::open(&self.context, input, control)?.ok_or(ErrorKind::Changed)?)
    }

    /// Returns the batches of `input`, and the tables that they become for `output_format`.
    pub(super) fn read_batches<'a>(
        &self,
        mut input: OpenInput,
        output_format: Option<Format>,
        control: &Control<'a>,
    ) -> Result<(RelationalPlan, BatchReader<'a>)> {
        // A plan for Parquet output could rely on copying pages.
        let output_format = output_format.filter(|&format| format != Format::Parquet);
        let plan = input.prepare_plan(&self.context, output_format, control)?;
        let (plan, batches) = input.reader.read_batches(&plan, usize::MAX, control)?;
        let planned_schema = input.cached_plan.plan.output();
        Ok((self.plan_tables(plan, planned_schema)?, batches))
    }

    /// Decodes `input` once, and stores its tables for `output_format` in `file`. The tasks of the
    /// tables then read those. Returns the number of invalid values that became null.
    pub(super) fn spool_input(
        &self,
        input: &TaskInput,
        output_format: Format,
        file: &Arc<SpoolFile>,
        control: &Control,
    ) -> Result<u64> {
        let (plan, batches) = self.read_batches(
            self.open_input(input, control)?,
            Some(output_format),
            control,
        )?;
        let mut writers = Vec::with_capacity(plan.tables().len());
        for table in plan.tables() {
            writers.push(TableWriter::new(file, table.schema())?);
        }
        let first_row_ids = self.get_first_row_ids(input.relative_path());
        let mut relationalizer = Relationalizer::new(&plan).starting_at_row_ids(first_row_ids);
        for batch in batches {
            relationalizer.split_batch(&batch?, |output| {
                writers[output.table_index].write_batch(output.batch)
            })?;
        }
        let sources = writers
            .into_iter()
            .map(TableWriter::finish)
            .collect::<Result<_>>()?;
        lock(&self.spooled_tables).insert(input.relative_path().to_owned(), sources);
        Ok(relationalizer
            .rows_reshaper()
            .get_invalid_value_counts()
            .values()
            .sum())
    }

    /// Discards the spooled tables of `input`, if it has any.
    pub(super) fn release_input(&self, input: &TaskInput) {
        lock(&self.spooled_tables).remove(input.relative_path());
    }

    fn get_first_row_ids(&self, relative_path: &str) -> &[u64] {
        let position = self.positions.get(relative_path);
        position.map_or(&[], |position| &position.first_row_ids)
    }
}

struct TableDerivation {
    splitter: Arc<TableSplitter>,
    table: TableId,
}

impl Derivation for TableDerivation {
    fn describe_settings(&self) -> Value {
        let options = &self.splitter.options;
        json!({"root": options.get_root_name(), "keys": options.get_keys(), "name": self.table.name})
    }

    fn derive_plan(&self, plan: &Plan) -> Result<Plan> {
        let plan = self.splitter.get_tables(plan)?;
        match plan.tables().get(self.table.index) {
            Some(table) if table.name() == self.table.name => Ok(plan.plan_table(self.table.index)),
            _ => Err(ErrorKind::Changed.into()),
        }
    }

    fn get_input_digest(&self, relative_path: &str) -> &str {
        let position = self.splitter.positions.get(relative_path);
        position.map_or("", |position| &position.digest)
    }

    fn open_rows(&self, relative_path: &str) -> Result<Option<(InputReader, Plan)>> {
        let source = lock(&self.splitter.spooled_tables)
            .get(relative_path)
            .and_then(|sources| sources.get(self.table.index).cloned());
        let Some(source) = source else {
            return Ok(None);
        };
        let control = self.splitter.context.options.create_control();
        let reader = InputReader::from_source(source, Format::IpcStream, None, &control)?;
        let plan = Recipe::new().plan(reader.schema().clone())?;
        Ok(Some((reader, plan)))
    }

    fn bind_plan(&self, plan: Plan, relative_path: &str) -> Plan {
        let first_row_ids = self.splitter.get_first_row_ids(relative_path);
        let get_id = |index: usize| first_row_ids.get(index).copied().unwrap_or(0);
        offset_row_ids(
            &plan,
            get_id(self.table.index),
            self.table.parent_index.map_or(0, get_id),
        )
    }
}
